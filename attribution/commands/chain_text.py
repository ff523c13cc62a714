import re
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from attribution.analysis.documents import ChainDocument, ViolationDocument, chain_document
from attribution.analysis.documents.chains import EvidenceDocument, SuspectDocument
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Analysis, Verdict

_COLOURS = {Verdict.ATTRIBUTED: "red", Verdict.UNDETERMINED: "yellow", Verdict.CLEAN: "white"}
# Escape codes, and the marks that reverse the direction of text.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDEST = 120
_MOST_VIOLATIONS = 5
# With more runs than this, only the worst are listed, and only the last few in full.
_MOST_RUNS, _MOST_CHAINS = 20, 3


def plain(text: str, style: str = "") -> Text:
    """Text from a trace, which the terminal must neither obey nor read as markup."""
    return Text(_CONTROLS.sub("\ufffd", " ".join(text.split())), style)


def print_chains(console: Console, analyses: list[Analysis], in_full: bool = False) -> None:
    """Clean runs come first, so that those worth reading end up nearest the prompt."""
    order = list(reversed(_COLOURS))
    ranked = sorted(analyses, key=lambda analysis: order.index(analysis.chain.verdict))
    abridged = not in_full and len(ranked) > _MOST_RUNS
    if abridged:
        ranked = [analysis for analysis in ranked if analysis.chain.verdict is not Verdict.CLEAN][-_MOST_RUNS:]
    for left, analysis in zip(range(len(ranked), 0, -1), ranked, strict=True):
        if analysis.chain.verdict is Verdict.CLEAN and len(analyses) > 1:
            console.print(_title(analysis))
        elif abridged and left > _MOST_CHAINS:
            console.print(_title(analysis))
            console.print(Text("  ") + plain(analysis.chain.conclusion), no_wrap=True, overflow="ellipsis")
        else:
            print_chain(console, chain_document(analysis))
    if len(analyses) > 1:
        console.print(tally(analyses))
    if abridged:
        shown = f"The worst {len(ranked)} are shown. " if ranked else ""
        console.print(Text(f"{shown}Add --only ID to see one conversation or run, or --all to see all.", "dim"))


def tally(analyses: list[Analysis]) -> Text:
    counts = Counter(analysis.chain.verdict for analysis in analyses)
    verdicts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _COLOURS if counts[verdict])
    runs = [analysis.run for analysis in analyses]
    conversations = len({(run.environment, run.conversation_id) for run in runs if run.conversation_id})
    within = f" in {conversations:,} conversation{'' if conversations == 1 else 's'}"
    return Text(f"{len(runs):,} runs{within if conversations else ''}: {verdicts}", "bold")


def heading(verdict: str, run_id: str, workflow: str, conversation_id: str) -> Text:
    parts = [Text(verdict, f"bold {_COLOURS[Verdict(verdict)]}"), plain(run_id, "dim"), plain(excerpt(workflow, 60))]
    return Text("  ").join(filter(None, [*parts, plain(excerpt(conversation_id, 40), "dim")]))


def _title(analysis: Analysis) -> Text:
    run = analysis.run
    return heading(analysis.chain.verdict, run.run_id, run.workflow, run.conversation_id)


def print_chain(console: Console, chain: ChainDocument) -> None:
    """Takes the API's format, so that chains from a server and from a file look alike."""
    links = Table.grid(padding=(0, 2))
    links.add_column(style="cyan", no_wrap=True)
    links.add_column(overflow="fold")
    for name, content in _links(chain):
        links.add_row(name, content)
    body = Group(plain(chain["conclusion"], "bold"), "", links)
    title = heading(chain["verdict"], chain["run_id"], chain["workflow"], chain["conversation_id"])
    colour, width = _COLOURS[Verdict(chain["verdict"])], min(console.width, _WIDEST)
    console.print(Panel(body, title=title, title_align="left", border_style=colour, width=width, padding=(1, 2)))


def _links(chain: ChainDocument) -> Iterator[tuple[str | Text, Text]]:
    suspects, violations = chain["suspects"], chain["violations"]
    result = Text("not recorded", "dim") if chain["result"] is None else plain(excerpt(chain["result"]))
    if suspects:
        result.highlight_words([one["value"] for one in suspects[0]["evidence"] if one["value"]], "bold underline")
    yield "result", result
    if outcome := chain["outcome"]:
        said = (outcome["verdict"], outcome["source"], outcome["value"], outcome["note"])
        yield "outcome", plain(excerpt(" · ".join(filter(None, said))))
    for violation in violations[:_MOST_VIOLATIONS]:
        yield from _violation(violation)
    if (more := len(violations) - _MOST_VIOLATIONS) > 0:
        yield "", Text(f"and {more:,} more", "dim")
    for rank, suspect in enumerate(suspects, 1):
        root = "← step" if suspect["step_span_id"] else "← turn"
        yield root if rank == 1 and suspect["proven"] else f"suspect {rank}", _suspect(suspect, with_reason=rank > 1)
        if rank == 1 and (decision := chain["decision"]):
            lines = [_at_span(plain(decision["agent"], "bold"), decision["span_id"]), plain(decision["quote"])]
            yield "← decision", Text("\n").join(filter(None, lines))
    for mismatch in dict.fromkeys(found for check in chain["checks"] for found in check["version_mismatches"]):
        yield "versions", plain(mismatch, "yellow")
    for gap in chain["missing"]:
        yield "missing", plain(gap, "yellow")
    for line in chain["unchecked"] if chain["verdict"] == Verdict.CLEAN else ():
        yield "not checked", plain(line, "dim")


def _violation(violation: ViolationDocument) -> Iterator[tuple[str | Text, Text]]:
    version = violation["contract_version"]
    name = plain(violation["contract_id"] + (f" v{version}" if isinstance(version, int) else ""), "bold")
    said = plain(f"{violation['violation_type']} for {violation['worker_id']} ({violation['standing']})")
    yield "← violation", Text(" ").join([name, said, plain(excerpt(violation["message"]))])
    if violation["clause"]:
        yield "  clause", plain(violation["clause"])
    for layer in violation["intent_stack"]:
        yield Text("  ") + plain(layer["layer"]), plain(excerpt(str(layer.get("value", ""))))
    if violation["checked"] or violation["intent_stack"] or violation["remedy_path"]:
        yield "  remedy", plain(violation["remedy"])


def _suspect(suspect: SuspectDocument, *, with_reason: bool) -> Text:
    chance = "" if suspect["proven"] else f" {suspect['confidence']:.0%} likely"
    lines = [_at_span(plain(suspect["agent"], "bold") + Text(chance), suspect["step_span_id"] or suspect["span_id"])]
    if with_reason:
        lines.append(plain(suspect["reason"]))
    return Text("\n").join([*lines, *map(_evidence, suspect["evidence"])])


def _evidence(evidence: EvidenceDocument) -> Text:
    quote = plain(evidence["quote"])
    if evidence["value"]:
        quote.highlight_words([evidence["value"]], "bold underline")
    return _at_span(Text.assemble("• ", plain(evidence["label"], "italic"), " ", quote), evidence["span_id"])


def _at_span(text: Text, span_id: str) -> Text:
    return Text("  ").join(filter(None, [text, plain(span_id, "dim")]))
