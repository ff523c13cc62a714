"""Scores each hand-off, and flags what it dropped."""

from attribution.analysis.coordination.constraints import PERMITS, Constraint
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.model import Handoff
from attribution.analysis.coordination.phrases import quoted
from attribution.analysis.coordination.sameness import MOST_SCANNED, Passage
from attribution.analysis.coordination.summaries import Summary, marked_findings, seen_by
from attribution.analysis.coordination.terms import conveys, gist, identifiers
from attribution.analysis.excerpts import excerpt
from attribution.analysis.model import TOOL_STEP, Turn
from attribution.analysis.text.values import Value, extract_values

_MOST_VALUES = _MOST_INHERITED = 20
# A statement repeats the earlier ones when they already hold this share of its terms.
_REPEATED_SHARE = 0.9


def score_handoffs(
    summaries: list[Summary], requested: list[Constraint], ignored: dict[str, Flag], unknown: set[str]
) -> tuple[list[Handoff], list[Flag]]:
    """`ignored` has the flag of each constraint that a call broke, by its text. `unknown` are undecided."""
    handoffs, flags = [], []
    given: dict[Turn | None, list[Constraint]] = {}
    for summary in summaries:
        findings = marked_findings(summary)
        dropped = [finding for finding in findings if not conveys(summary.passage, finding)]
        values = [value for value in _key_values(summary.turn) if not any(value.text in said for said in findings)]
        task = Passage(summary.receiver.input if summary.receiver else None)
        unsaid = [value.text for value in values if not summary.passage.has(value) and not task.has(value)]
        inherited = given.get(summary.turn) or _known_to(summary.turn, requested)
        missing = [constraint for constraint in inherited if not _is_passed_on(constraint, summary, len(inherited))]
        # What reached the receiver by another way was not lost.
        seen = seen_by(summary.receiver) if summary.receiver and (dropped or missing) else Passage()
        lost = [constraint.text for constraint in missing if not conveys(seen, constraint.text)]
        # A request's constraint that the receiver broke counts as unkept, even if the sender never knew of it.
        unheeded = [c for c in requested if c.text in ignored and ignored[c.text].turn is summary.receiver]
        due = dict.fromkeys(constraint.text for constraint in (*missing, *summary.constraints, *unheeded))
        broken = [c.text for c in (*summary.constraints, *unheeded) if c.text in ignored]
        unkept = list(dict.fromkeys([*lost, *broken]))
        undecided = unknown.intersection(due).difference(unkept)
        kept = None if undecided and not unkept else _share_left(len(unkept), len(due) - len(undecided))
        repeated = _repeated(summary.statements)
        given[summary.receiver] = [*given.get(summary.receiver, ()), *summary.constraints][-_MOST_INHERITED:]
        handoffs.append(
            Handoff(
                summary.turn.agent,
                summary.receiver_name,
                summary.note.span_id,
                completeness=_share_left(len(dropped) + len(unsaid), len(findings) + len(values)),
                redundancy=len(repeated) / len(summary.statements) if summary.statements else None,
                constraints_kept=kept,
                dropped=[excerpt(said) for said in (*dropped, *unsaid)],
                repeated=[excerpt(said) for said in repeated],
                unkept=[excerpt(said) for said in unkept],
            )
        )
        if unseen := [finding for finding in dropped if not conveys(seen, finding)]:
            evidence = {findings[finding]: excerpt(finding) for finding in reversed(unseen)}
            flags.append(_flag(FlagKind.DROPPED_FINDING, summary, "the finding", unseen, evidence))
        if lost and summary.receiver:
            flags.append(_flag(FlagKind.CONSTRAINT_LOST, summary, "the constraint", lost, {}))
    return handoffs, flags


def _share_left(missed: int, total: int) -> float | None:
    return (total - missed) / total if total else None


def _key_values(turn: Turn) -> list[Value]:
    """Values from its tools that its answer repeats or, if it gave no answer, those of its last result."""
    results = [step.output for step in turn.steps if step.kind is TOOL_STEP and step.output and not step.error]
    if not results:
        return []
    found, task = Passage(*results), Passage(turn.input)
    stated = extract_values((turn.output or results[-1])[:MOST_SCANNED])
    distinct = list({value.text: value for value in stated}.values())[:_MOST_VALUES]
    return [value for value in distinct if found.has(value) and not task.has(value)]


def _known_to(turn: Turn, requested: list[Constraint]) -> list[Constraint]:
    """The request's constraints that a turn was told of: it cannot lose the others."""
    seen = seen_by(turn) if requested else Passage()
    return [constraint for constraint in requested if conveys(seen, constraint.text)]


def _is_passed_on(constraint: Constraint, summary: Summary, inherited: int) -> bool:
    # With no identifier to look for, a rewording or a translation cannot be told from another constraint.
    if not identifiers(constraint.text) and len(summary.constraints) >= inherited:
        return True
    forbidding = Passage(*(said for said in summary.statements if not PERMITS.match(said)))
    return conveys(forbidding, constraint.clause or constraint.text)


def _repeated(statements: list[str]) -> list[str]:
    repeated: list[str] = []
    known: set[str] = set()
    for statement in statements:
        exact = {*identifiers(statement), *(value.text for value in extract_values(statement[:MOST_SCANNED]))}
        words = set(gist(statement))
        if (words or exact) and exact <= known and len(words & known) >= _REPEATED_SHARE * len(words):
            repeated.append(statement)
        known |= words | exact
    return repeated


def _flag(kind: FlagKind, summary: Summary, noun: str, missed: list[str], evidence: dict[str, str]) -> Flag:
    sender, receiver = summary.turn.agent, summary.receiver_name
    more = f", and {len(missed) - 1} more" if len(missed) > 1 else ""
    return Flag(
        kind,
        f"{sender}'s hand-off{f' to {receiver}' if receiver else ''} left out {noun} {quoted(missed[0])}{more}.",
        [sender, *filter(None, [receiver])],
        {summary.note.span_id: excerpt(summary.passage.text)} | evidence,
        summary.turn,
    )
