import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec
from rich.console import Console

from attribution.analysis.contracts.book import ContractBook, binds
from attribution.analysis.contracts.contract import Contract
from attribution.commands.addresses import by_name
from attribution.commands.chain_text import plain
from attribution.commands.client import DEFAULT_URL, Client, ServerError
from attribution.commands.contract_files import BAD_INPUT, contracts_in
from attribution.commands.report_text import EXIT_CODES, print_report, write_junit
from attribution.contract_tests.suites.cases import Replay
from attribution.contract_tests.suites.options import Options
from attribution.contract_tests.suites.results import (
    MAX_SEED,
    Report,
    Status,
    Suite,
    clause_names,
    overall,
    tally,
)
from attribution.contract_tests.suites.running import run_suites
from attribution.contract_tests.suites.worker import DEFAULT_TIMEOUT_SECONDS, Worker, connection

SECONDS = click.FloatRange(0, 86_400, min_open=True)

option = partial(click.option, show_default=True, show_envvar=True)


def _headers(_context: click.Context, _option: click.Parameter, lines: tuple[str, ...]) -> dict[str, str]:
    parts = [line.partition(":") for line in lines]
    if not all(line.isascii() and line.isprintable() for line in lines) or not all(
        colon and len(name.split()) == 1 for name, colon, _ in parts
    ):
        raise click.BadParameter("Write each as 'Name: value', in ASCII.")
    return {name.strip(): value.strip() for name, _, value in parts}


@click.command("test")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@option("--worker", "workers", multiple=True, required=True, metavar="NAME=URL", callback=by_name, help="Repeatable.")
@option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", callback=_headers, help="Sent to the workers.")
@option("--suite", "suites", multiple=True, type=click.Choice(Suite, case_sensitive=False), help="Run only these.")
@option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML to this file.")
@option("--strict", is_flag=True, help="Exit with 2 if a selected suite skips anything.")
@option("--allow-side-effects", is_flag=True, help="Send generated and replayed inputs though not idempotent.")
@option("--inputs", default=50, type=click.IntRange(1, 10_000), help="How many inputs to generate.")
@option("--seed", default=0, type=click.IntRange(0, MAX_SEED), help="The same seed gives the same inputs.")
@option("--max-seconds", default=120.0, type=SECONDS, help="For one contract's properties.")
@option("--timeout", type=SECONDS, show_default=f"twice the latency budget, else {DEFAULT_TIMEOUT_SECONDS}")
@option("--max-reply-mb", default=4, type=click.IntRange(1, 32))
@option("--snapshots", type=click.Path(file_okay=False, path_type=Path), show_default="snapshots/ beside the contracts")
@option("--update-snapshots", is_flag=True, help="Record the replies to the examples.")
@option("--ignore", "ignored", multiple=True, metavar="FIELD", help="A volatile field to leave out of snapshots.")
@option("--send", is_flag=True, help="Send the results to the server.")
@option("--label", default="", help="Shown with the results there, such as the commit.")
@option("--cases/--no-cases", default=None, show_default="when there is a key", help="Run the incidents' cases.")
@option("--url", envvar="BACKTRAIL_URL", default=DEFAULT_URL, help="The server.")
@option("--key", envvar="BACKTRAIL_API_KEY", default="", help="A key that may send data.")
@option("--read-key", envvar="BACKTRAIL_READ_KEY", default="", help="One that may read, if it cannot.")
def run_tests(paths: tuple[Path, ...], workers: dict[str, str], **given: Any) -> None:
    """Test HTTP workers against their contracts: interface, properties and snapshots.

    Exits with 1 if a test failed, and otherwise with 2 if one could not run or none did.
    """
    book, options = ContractBook.of(contracts_in(paths)), _options(paths[0], given)
    chosen = [(contract, url) for name, url in workers.items() for contract in _contracts_of(book, name)]
    sender = Client(given["url"].strip(), given["key"].strip()) if given["send"] else None
    console, reports = Console(soft_wrap=True), []
    replays = _saved_cases(console, workers, given) if Suite.INTERFACE in options.suites else []
    for contract, url in chosen:
        # A case runs under the contract that it broke, since a pass under another would replace that result.
        others = {other.id for other, _ in chosen if other.id != contract.id and binds(other, contract.worker)}
        own = [replay for replay in replays if binds(contract, replay.worker) and replay.case.contract not in others]
        with connection(url, given["headers"], given["max_reply_mb"] * 2**20) as send:
            reports.append(report := _run(Worker(book.checker(contract), send, given["timeout"]), own, options))
        clauses = clause_names(book.checker(contract))
        print_report(console, report, [name for name in clauses if name not in report.checked])
    if given["junit"]:
        groups = ((f"{one.contract_id}.{suite}", one.of_suite(suite)) for one in reports for suite in Suite)
        write_junit(given["junit"], groups)
    code = _conclude(console, reports, options, given["strict"])
    if sender:
        _send(console, sender, reports, code)
    raise SystemExit(code)


def _options(first: Path, given: dict[str, Any]) -> Options:
    return Options(
        given["snapshots"] or (first if first.is_dir() else first.parent) / "snapshots",
        given["suites"] or tuple(Suite),
        given["seed"],
        given["inputs"],
        given["max_seconds"],
        given["allow_side_effects"],
        given["update_snapshots"],
        tuple(field.strip() for field in given["ignored"]),
        given["label"][:200],
    )


def _contracts_of(book: ContractBook, worker: str) -> list[Contract]:
    """The highest version of each, which may be one that is about to be released."""
    newest = [book.versions(key)[0] for key in book.current(time.time_ns())]
    if found := [contract for contract in newest if binds(contract, worker)]:
        return found
    others = ", ".join(sorted({contract.worker for contract in newest}))
    raise click.UsageError(plain(f"No contract is for {worker}. The files name these workers: {others}.").plain)


def _saved_cases(console: Console, workers: dict[str, str], given: dict[str, Any]) -> list[Replay]:
    key = given["read_key"].strip() or given["key"].strip()
    if given["cases"] is None and not key:
        console.print("BACKTRAIL_API_KEY is not set, so no case from an incident is run.\n", style="dim")
    if not (key if given["cases"] is None else given["cases"]):
        return []
    found: list[Replay] = []
    with _exiting_on_server_error(
        Client(given["url"].strip(), key), "Pass --no-cases to test without the saved cases."
    ) as client:
        for worker in workers:
            page, start = {"next": True}, len(found)
            while page["next"]:
                query = {"worker": worker, "offset": len(found) - start}
                page = client.request("GET", "/api/v1/contract-test-cases", params=query).json()
                found += msgspec.convert(page["results"], list[Replay])
    return found


def _run(worker: Worker, replays: list[Replay], options: Options) -> Report:
    with Console(stderr=True).status("") as status:
        return run_suites(worker, replays, options, lambda note: status.update(plain(f"{worker.contract} {note}")))


def _conclude(console: Console, reports: list[Report], options: Options, strict: bool) -> int:
    for suite in Suite:
        console.print(
            f"{suite:<10} {tally(one for report in reports for one in report.of_suite(suite))}", highlight=False
        )
    statuses = [result.status for report in reports for result in report.results if result.suite in options.suites]
    status = overall(statuses)
    if status is Status.SKIPPED:
        console.print("No test ran.", style="red")
    elif status is Status.PASSED and strict and Status.SKIPPED in statuses:
        console.print("A test was skipped, which --strict does not allow.", style="red")
        return BAD_INPUT
    return EXIT_CODES[status]


def _send(console: Console, sender: Client, reports: list[Report], code: int) -> None:
    with _exiting_on_server_error(sender, "The results were not all sent.", code or BAD_INPUT):
        for report in reports:
            answer = sender.request("POST", "/api/v1/contract-test-reports", json=msgspec.to_builtins(report))
            console.print(plain(f"Sent {report.contract_id}: {answer.json()['url']}"))


@contextmanager
def _exiting_on_server_error(client: Client, advice: str, code: int = BAD_INPUT) -> Iterator[Client]:
    """A server error must not exit with the status of a failed test."""
    with closing(client):
        try:
            yield client
        except ServerError as error:
            click.echo(f"Error: {error.message} {advice}", err=True)
            raise SystemExit(code) from None
