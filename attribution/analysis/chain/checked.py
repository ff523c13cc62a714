"""What was and was not checked in a run. "No fault found" says no more than this."""

from dataclasses import dataclass, field

from attribution.analysis.calls import calls_of, is_action
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Analysis, ClauseState, once_an_analysis
from attribution.analysis.provenance.ledger import Ledger
from attribution.analysis.provenance.trail import untraced_values
from attribution.analysis.text.lexicon import language_of

_MOST_NAMED, _MOST_VALUES = 5, 40


@dataclass(slots=True)
class Checked:
    done: list[str] = field(default_factory=list)
    not_done: list[str] = field(default_factory=list)


@once_an_analysis
def what_was_checked(analysis: Analysis) -> Checked:
    checked, run = Checked(), analysis.run
    if run.result:
        _values(analysis, checked)
    calls = calls_of(run)
    if calls:
        failed = sum(call.error is not None for call in calls)
        checked.done.append(f"{_counted(len(calls), 'tool call')}, of which {failed or 'none'} failed")
    if run.result and language_of(run.result, run.request or "") is None:
        checked.not_done.append("The wording of the answer, since its language is not one that Backtrail reads")
    elif run.result and run.steps:
        checked.done.append("What the answer says was done, against the calls that were made")
    _clauses(analysis, checked)
    governed = any(clause.name.startswith("conduct") for check in analysis.checks for clause in check.clauses)
    if actions := [] if governed else list(dict.fromkeys(call.name for call in calls if is_action(call))):
        checked.not_done.append(f"Whether {_listed(actions)} was allowed here, since no conduct clause says")
    if analysis.outcome is None:
        checked.not_done.append("Whether the answer is right and complete, since nobody has judged it")
    return checked


def _values(analysis: Analysis, checked: Checked) -> None:
    ledger = Ledger(analysis.run)
    values = list({value.text: value for value in ledger.result.values}.values())
    untraced = [value.text for value in untraced_values(ledger, values[:_MOST_VALUES])]
    if traced := min(len(values), _MOST_VALUES) - len(untraced):
        checked.done.append(f"{_counted(traced, 'value')} in the result, traced to a source or a calculation")
    if untraced:
        checked.not_done.append(f"{_listed(untraced)}, which no recorded source holds")
    if len(values) > _MOST_VALUES:
        checked.not_done.append(f"Where {_counted(len(values) - _MOST_VALUES, 'further value')} came from")


def _clauses(analysis: Analysis, checked: Checked) -> None:
    judged = [(check.contract.id, clause) for check in analysis.checks for clause in check.clauses]
    open_clauses = {
        (name, clause.name): clause.message for name, clause in judged if clause.state is ClauseState.UNCHECKED
    }
    if decided := [name for name, clause in judged if clause.state in (ClauseState.KEPT, ClauseState.BROKEN)]:
        checked.done.append(f"{_counted(len(decided), 'clause')} of {_listed(list(dict.fromkeys(decided)))}")
    for (contract, clause), why in list(open_clauses.items())[:_MOST_NAMED]:
        checked.not_done.append(f"{clause} of {contract}{why and ': '}{excerpt(why)}")
    if len(open_clauses) > _MOST_NAMED:
        checked.not_done.append(_counted(len(open_clauses) - _MOST_NAMED, "further clause"))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(excerpt(name, 40) for name in names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
