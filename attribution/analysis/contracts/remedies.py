"""What a contract's remedies are in words, and how the one that ran turned out."""

import re
from dataclasses import dataclass

from attribution.analysis.contracts.contract import Discard, Escalate, Fallback, LastGood, Remedy, Retry
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Violation

OBSERVE, REFUSE = "observe", "refuse"

_NO_REMEDY = ("", "none")
_BETWEEN_STEPS = re.compile(r"-?>|[,→]")
# How each remedy is spelled in a `remedy_path`, by this proxy and by others.
_SPELLINGS = {
    "retry": re.compile(r"retr[yi]", re.IGNORECASE),
    "fallback": re.compile(r"fall.?back|fail.?over|backup|switch", re.IGNORECASE),
    "last_good": re.compile(r"last.?good|stale|roll.?back", re.IGNORECASE),
    "discard": re.compile(r"discard|compensat", re.IGNORECASE),
    "escalate": re.compile(r"escalat", re.IGNORECASE),
}
_FAILED = {
    "retry": "A retry did not work.",
    "fallback": "The fallback did not work.",
    "last_good": "There was no last good result to serve.",
    "discard": "The compensation hook failed.",
}
_CARRIED_THROUGH = {
    "retry": "A retry worked.",
    "fallback": "The fallback worked.",
    "last_good": "The last good result was served, marked as stale.",
    "discard": "The result was discarded, as the contract asks.",
    "escalate": "It was escalated, and a person dealt with it.",
}


@dataclass(frozen=True, slots=True)
class RemedyResult:
    worked: bool | None  # None where none ran, or the traces do not say.
    summary: str


def describe(remedy: Remedy) -> str:
    match remedy:
        case Retry(attempts=attempts, backoff_ms=backoff_ms):
            return f"Retry {'once' if attempts == 1 else f'up to {attempts} times'}, backing off from {backoff_ms:g} ms"
        case Fallback(worker=worker):
            return f"Fall back to {worker}"
        case LastGood(max_age_seconds=seconds):
            return f"Return the last good result for the same input, if under {seconds:,} s old"
        case Discard(compensation=hook):
            return f"Discard the result and call {hook}" if hook else "Discard the result"
        case Escalate(to=person):
            return f"Escalate to {person or 'a person'}"


def join_path(actions: list[str]) -> str:
    return " > ".join(actions)


def actions_in(path: str) -> list[str]:
    """The remedies that a `remedy_path` names, in the order they ran."""
    actions = []
    for step in _BETWEEN_STEPS.split(path):
        found = [(match.start(), action) for action, word in _SPELLINGS.items() if (match := word.search(step))]
        # What follows the first word is a name, as in "escalate:backup-team".
        actions += [min(found)[1]] if found else []
    return actions


def mentions(path: str, action: str) -> bool:
    return _SPELLINGS[action].search(path) is not None


def remedy_result(violation: Violation) -> RemedyResult:
    """Every remedy in the path but the last is taken to have failed."""
    *earlier, last = actions_in(violation.remedy_path) or [""]
    failures = [_FAILED[action] for action in dict.fromkeys(earlier) if action in _FAILED and action != last]
    ending = _last_result(violation, last)
    worked = False if failures and ending.worked is None and last == "escalate" else ending.worked
    return RemedyResult(worked, " ".join([*failures, ending.summary]))


def _last_result(violation: Violation, action: str) -> RemedyResult:
    path, repairer, failed = excerpt(violation.remedy_path, 100), violation.repaired_by, violation.failed_attempt
    if repairer:
        how = "A retry" if repairer.agent == violation.worker else f"The fallback to {repairer.agent}"
        return RemedyResult(True, f"{how} worked.")
    if violation.settled and action:
        return RemedyResult(True, _CARRIED_THROUGH[action])
    if action == "escalate":
        return RemedyResult(None, "It was escalated, and waits for a person.")
    if failed and action in ("", "retry", "fallback"):
        how = "A retry" if failed.agent == violation.worker else f"The fallback to {failed.agent}"
        return RemedyResult(False, f"{how} ran and did not work.")
    if path.lower() == OBSERVE:
        return RemedyResult(None, "The proxy only observes, so it let this through.")
    if path.lower() == REFUSE:
        return RemedyResult(True, "The proxy refused the call before it ran.")
    if path.lower() in _NO_REMEDY:
        return RemedyResult(None, "No remedy was seen to run.")
    return RemedyResult(None, f"The remedy was {path}; the traces do not show how it turned out.")
