"""`backtrail explain`: the chains in trace files, or those of a server's runs."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import click
from rich.console import Console
from rich.progress import track

from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.documents import chain_document
from attribution.analysis.findings import Analysis, Verdict
from attribution.analysis.rules import Rules
from attribution.analysis.runs.membership import is_run, split_runs
from attribution.commands.chain_text import plain, print_chain, print_chains, tally
from attribution.commands.client import Client, ServerError, server_options
from attribution.commands.contract_files import contracts_in
from attribution.commands.explain_gate import Gate
from attribution.commands.listing import print_json
from ingest.files import Batch, Problem, SpanScores, find_files, last_batch, read_records
from ingest.ids import TRACE_ID_BYTES, typed_id
from ingest.json_text import json_bytes
from ingest.records import Event, Records, Span

ATTRIBUTED, BAD_INPUT = 1, 2
_MOST_PROBLEMS = 20

_Item = TypeVar("_Item")


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="PATH... | TRACE_ID...")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list with one chain for each run.")
@click.option(
    "--contracts", type=click.Path(exists=True, path_type=Path), help="Check turns against this folder or file."
)
@click.option("--only", metavar="ID", help="Print only this conversation, or the run with this trace id.")
@click.option("--all", "in_full", is_flag=True, help="Print every chain, however many there are.")
@click.option("--investigate", is_flag=True, help="Also have the model at BACKTRAIL_MODEL_URL read each conversation.")
@click.option("--most", type=click.IntRange(1), default=20, show_default=True, help="Investigate at most this many.")
@click.option("--cases", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Judge a regression set.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML to this file.")
@click.option("--strict", is_flag=True, help="Exit with 2 if a run is undetermined, or a clause or contract unchecked.")
@server_options
def command(
    targets: tuple[str, ...],
    as_json: bool,
    contracts: Path | None,
    only: str | None,
    in_full: bool,
    investigate: bool,
    most: int,
    cases: Path | None,
    junit: Path | None,
    strict: bool,
    url: str,
    key: str,
) -> None:
    """Print the chains in files and folders, with no server. It reads whatever `backtrail import` reads.
    Given trace ids instead, it asks the server for their chains.

    Exits with 1 if a run is attributed, and with 2 if some input could not be read or the model gave no answer.
    With --cases, --junit or --strict it is a gate for CI, which a broken contract or a failed case also fails.
    """
    paths, trace_ids = _paths_and_trace_ids(targets)
    if trace_ids:
        if any((paths, contracts, only, investigate, cases, junit, strict)):
            raise click.UsageError("A trace id asks the server, so it takes no path, and no option that is for files.")
        with closing(Client(url.strip(), key.strip())) as client:
            raise SystemExit(_ask_server(client, trace_ids, as_json))
    # Records and analyses live until exit, so normal garbage collection would waste a fifth of the time.
    gc.set_threshold(100_000)
    errors = Console(stderr=True, soft_wrap=True)
    terms = contracts_in([contracts] if contracts else [])
    rules = Rules(contracts=ContractBook.of(terms))
    gate = Gate(terms, cases, junit, strict) if cases or junit or strict else None
    reader = import_module("attribution.commands.explain_with_model").Reader(errors) if investigate else None
    records, problems = _read(paths, errors)
    analyses = _analysed(records, rules, only, errors)
    if reader and analyses and (findings := list(reader.findings(analyses, most))):
        analyses = _analysed(Records(records.spans, [*records.events, *findings]), rules, only, errors)
    if as_json:
        print_json([*map(chain_document, analyses)])
        if len(analyses) > 1:
            errors.print(tally(analyses))
    elif analyses and (in_full or not gate):
        print_chains(Console(), analyses, in_full or bool(only))
    _print_problems(problems, errors)
    obstacles = [str(problem) for problem in problems if problem.rejected]
    if reader and reader.failed:
        obstacles.append("The model gave no answer for some run.")
    if not analyses:
        advice = "None has that id." if only and records else "Give traces, chat logs or exports, or folders of them."
        obstacles.append(f"No runs were found. {advice}")
        errors.print(obstacles[-1])
    if gate:
        raise SystemExit(gate.conclude(errors if as_json else Console(soft_wrap=True), analyses, obstacles))
    is_attributed = any(analysis.chain.verdict is Verdict.ATTRIBUTED for analysis in analyses)
    raise SystemExit(BAD_INPUT if obstacles else ATTRIBUTED if is_attributed else 0)


def _paths_and_trace_ids(targets: tuple[str, ...]) -> tuple[list[Path], list[str]]:
    """An existing file is a path, even if named like a trace id."""
    paths, trace_ids = [], []
    for target in targets:
        if (trace_id := typed_id(target, TRACE_ID_BYTES)) and not Path(target).exists():
            trace_ids.append(trace_id)
            continue
        try:
            paths.append(Path(str(click.Path(exists=True).convert(target, None, None))))
        except click.BadParameter as error:
            raise click.UsageError(f"{error.message} Give a file, a folder or a trace id of 32 hex digits.") from None
    return paths, trace_ids


def _ask_server(client: Client, trace_ids: list[str], as_json: bool) -> int:
    """Returns the exit status."""
    chains, status = {}, 0
    for trace_id in trace_ids:
        try:
            chain = client.read(f"/api/v1/runs/{trace_id}/chain")
            chains[chain["run_id"]] = chain
        except ServerError as error:
            click.echo(plain(f"{trace_id}: {error.message}").plain, err=True)
            status = BAD_INPUT
    if as_json:
        print_json([*chains.values()])
    else:
        for chain in chains.values():
            print_chain(Console(), chain)
    return status or (ATTRIBUTED if any(chain["verdict"] == Verdict.ATTRIBUTED for chain in chains.values()) else 0)


def _print_problems(problems: list[Problem], console: Console) -> None:
    for problem in problems[:_MOST_PROBLEMS]:
        console.print(plain(str(problem), "yellow"))
    if len(problems) > _MOST_PROBLEMS:
        console.print(f"{len(problems) - _MOST_PROBLEMS:,} more problems are not shown.")


def _analysed(records: Records, rules: Rules, only: str | None, console: Console) -> list[Analysis]:
    runs = [run for run in split_runs(records) if is_run(run)]
    analyses = _tracked(analyse_conversations(runs, rules), len(runs), "Analysing", console)
    trace_id = typed_id(only or "", TRACE_ID_BYTES)
    return [
        found for found in analyses if not only or only == found.run.conversation_id or trace_id in found.run.trace_ids
    ]


def _read(paths: list[Path], console: Console) -> tuple[Records, list[Problem]]:
    """Each span and event once, however many of the files hold it."""
    files = dict.fromkeys(file for path in paths for file in (find_files(path) if path.is_dir() else [path]))
    spans: dict[tuple[str, str], Span] = {}
    events: dict[tuple[str, str], Event] = {}
    problems = []
    for batch in _batches(_tracked(files, len(files), "Reading", console)):
        for span in batch.records.spans:
            _keep_fuller(spans, (span.trace_id, span.span_id), span)
        for event in batch.records.events:
            _keep_fuller(events, (event.trace_id, event.event_id), event)
        problems += batch.problems
    return Records(list(spans.values()), list(events.values())), problems


def _keep_fuller(kept: dict[tuple[str, str], _Item], key: tuple[str, str], record: _Item) -> None:
    """As the store does, so that the order of the files does not matter."""
    if (earlier := kept.setdefault(key, record)) is not record:
        kept[key] = max(earlier, record, key=lambda copy: (len(text := json_bytes(copy)), text))


def _batches(files: Iterable[Path]) -> Iterator[Batch]:
    scores = SpanScores()
    for file in files:
        yield from read_records(file, scores)
    yield last_batch(scores)


def _tracked(items: Iterable[_Item], total: int, doing: str, console: Console) -> Iterable[_Item]:
    return track(items, doing, total, console=console, transient=True) if console.is_terminal else items
