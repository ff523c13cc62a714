"""Draws chains in a terminal."""

import re
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from attribution.analysis.chain.checked import what_was_checked
from attribution.analysis.contracts.remedies import remedy_result
from attribution.analysis.detectors.violations import contract_name
from attribution.analysis.findings import Analysis, Evidence, Suspect, Verdict, Violation
from attribution.analysis.model import Run
from attribution.analysis.wording import excerpt

_COLOURS = {Verdict.ATTRIBUTED: "red", Verdict.UNDETERMINED: "yellow", Verdict.CLEAN: "white"}
# Escape codes, and the marks that reverse the direction of text.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDEST = 120
_MOST_VIOLATIONS = 5
# Of more runs than this, only the worst are listed, and only the last few of those in full.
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
            console.print(_panel(analysis, min(console.width, _WIDEST)))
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


def _title(analysis: Analysis) -> Text:
    verdict, run = analysis.chain.verdict, analysis.run
    parts = [Text(verdict, f"bold {_COLOURS[verdict]}"), Text(run.run_id, "dim"), plain(excerpt(run.workflow, 60))]
    return Text("  ").join(filter(None, [*parts, plain(excerpt(run.conversation_id, 40), "dim")]))


def _panel(analysis: Analysis, width: int) -> Panel:
    links = Table.grid(padding=(0, 2))
    links.add_column(style="cyan", no_wrap=True)
    links.add_column(overflow="fold")
    for name, content in _links(analysis):
        links.add_row(name, content)
    body = Group(plain(analysis.chain.conclusion, "bold"), "", links)
    colour = _COLOURS[analysis.chain.verdict]
    return Panel(body, title=_title(analysis), title_align="left", border_style=colour, width=width, padding=(1, 2))


def _links(analysis: Analysis) -> Iterator[tuple[str, Text]]:
    run, chain = analysis.run, analysis.chain
    result = Text("not recorded", "dim") if run.result is None else plain(excerpt(run.result))
    if chain.suspects:
        result.highlight_words([found.value for found in chain.suspects[0].evidence if found.value], "bold underline")
    yield "result", result
    if outcome := analysis.outcome:
        said = ("bad" if outcome.bad else "good", outcome.source, outcome.value, outcome.note)
        yield "outcome", plain(excerpt(" · ".join(filter(None, said))))
    for violation in analysis.violations[:_MOST_VIOLATIONS]:
        yield "← violation", _violation(violation)
        yield from _terms(violation)
    if (more := len(analysis.violations) - _MOST_VIOLATIONS) > 0:
        yield "", Text(f"and {more:,} more", "dim")
    for rank, suspect in enumerate(chain.suspects, 1):
        is_root = rank == 1 and suspect.proven
        yield (
            ("← step" if suspect.step else "← turn") if is_root else f"suspect {rank}",
            _suspect(suspect, with_reason=rank > 1),
        )
        if rank == 1 and suspect.decision_span_id:
            yield "← decision", _decision(run, suspect.decision_span_id)
    for mismatch in dict.fromkeys(found for check in analysis.checks for found in check.mismatches):
        yield "versions", plain(mismatch, "yellow")
    for gap in chain.missing:
        yield "missing", plain(gap, "yellow")
    for line in what_was_checked(analysis).not_done if chain.verdict is Verdict.CLEAN else ():
        yield "not checked", plain(line, "dim")


def _violation(violation: Violation) -> Text:
    said = f" {violation.type} for {violation.worker} ({violation.standing})"
    return Text(" ").join([plain(contract_name(violation), "bold"), plain(said), plain(excerpt(violation.message))])


def _terms(violation: Violation) -> Iterator[tuple[str, Text]]:
    if violation.clause:
        yield "  clause", plain(violation.clause)
    for layer in violation.contract.intent_stack if violation.contract else ():
        yield f"  {layer['layer']}", plain(excerpt(str(layer.get("value", ""))))
    if violation.contract or violation.remedy_path:
        yield "  remedy", plain(remedy_result(violation).summary)


def _suspect(suspect: Suspect, *, with_reason: bool) -> Text:
    chance = "" if suspect.proven else f" {suspect.confidence:.0%} likely"
    lines = [_at_span(plain(suspect.turn.agent, "bold") + Text(chance), suspect.span.span_id)]
    if with_reason:
        lines.append(plain(suspect.reason))
    return Text("\n").join([*lines, *map(_evidence, suspect.evidence)])


def _evidence(evidence: Evidence) -> Text:
    quote = plain(evidence.quote)
    if evidence.value:
        quote.highlight_words([evidence.value], "bold underline")
    return _at_span(Text.assemble("• ", plain(evidence.label, "italic"), " ", quote), evidence.span_id)


def _decision(run: Run, span_id: str) -> Text:
    for turn in (turn for each in run.conversation for turn in each.turns):
        for step in turn.steps:
            if step.span.span_id == span_id:
                calls = " ".join(f"{request.name}({request.arguments})" for request in step.requests)
                heading = _at_span(plain(turn.agent, "bold"), span_id)
                said = excerpt(calls or step.output or "")
                return Text("\n").join([heading, plain(said)]) if said else heading
    return Text(span_id, "dim")


def _at_span(text: Text, span_id: str) -> Text:
    return Text.assemble(text, "  ", (span_id, "dim"))
