"""What a guard would have caught among past conversations."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from attribution.analysis.calls import RECENT_RUNS
from attribution.analysis.findings import Analysis
from attribution.analysis.guards.guard import Guard
from attribution.analysis.guards.matching import GuardState, check_guard

EXAMPLES_A_GROUP = 3


class Group(StrEnum):
    INCIDENT = "incident"
    UNJUDGED = "unjudged"
    OTHER_BAD = "other_bad"
    GOOD = "good"


@dataclass(frozen=True, slots=True)
class Past:
    """A conversation, or a run that has none."""

    last: Analysis
    group: Group

    @property
    def analyses(self) -> list[Analysis]:
        """Latest first."""
        found = [self.last]
        while found[-1].previous and len(found) < RECENT_RUNS:
            found.append(found[-1].previous)
        return found


@dataclass(frozen=True, slots=True)
class Match:
    run_id: str
    reason: str


@dataclass(slots=True)
class Catch:
    """The results for one group."""

    tried: int = 0
    matched: int = 0
    unchecked: int = 0
    examples: list[Match] = field(default_factory=list)

    @property
    def share(self) -> float | None:
        return self.matched / self.tried if self.tried else None


@dataclass(frozen=True, slots=True)
class Backtest:
    guard: Guard
    groups: dict[Group, Catch]
    why_unchecked: str  # The commonest reason.

    @property
    def merit(self) -> float:
        return merit({group: catch.share or 0 for group, catch in self.groups.items()})


def merit(shares: dict[Group, float]) -> float:
    """A match in a good conversation is a false alarm. One in an unjudged conversation may be the very fault."""
    return shares[Group.INCIDENT] - 2 * shares[Group.GOOD] - shares[Group.UNJUDGED] / 2


def backtest(guard: Guard, history: Iterable[Past]) -> Backtest:
    groups, reasons = {group: Catch() for group in Group}, Counter[str]()
    for past in history:
        catch, checks = groups[past.group], [(one, check_guard(guard, one)) for one in past.analyses]
        catch.tried += 1
        if matches := [Match(one.run.run_id, check.finding.reason) for one, check in checks if check.finding]:
            catch.matched += 1
            catch.examples = [*catch.examples, matches[0]][:EXAMPLES_A_GROUP]
        elif all(check.state is not GuardState.CLEAR for _, check in checks):
            why = [check.why for _, check in checks if check.state is GuardState.UNCHECKED][:1]
            catch.unchecked += len(why)
            reasons.update(why)
    return Backtest(guard, groups, max(sorted(reasons), key=reasons.__getitem__, default=""))
