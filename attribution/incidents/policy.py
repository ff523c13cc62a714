"""Whether an incident is worth a page, and how severe it is. It is a function of counts alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from attribution.analysis.proportions import chance_of_excess, chance_of_rise
from attribution.health.tallies import Ratio
from attribution.incidents.models import Severity, Source
from attribution.web.formats import count, duration, number, percent

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
BURST_WINDOWS = (MINUTE, 5 * MINUTE)
WINDOWS = (*BURST_WINDOWS, 30 * MINUTE, HOUR, 6 * HOUR, 72 * HOUR)
# Three of an exporter's default batches, yet short enough for a burst to be announced within half a minute.
GRACE = timedelta(seconds=15)

DEFAULT_OBJECTIVE = 0.99
# The rules are tried again and again, so the usual 5% would give many false pages.
CHANCE = 1e-4
MIN_BURN_RUNS = 3
MIN_BURST_RUNS = 5
BURST_FACTOR = 10
RISE_FACTOR = 2
# Keeps a rare cause from paging when another one burns the same budget.
MIN_SHARE_OF_BURN = 0.25
# One user may be mistaken, however often they complain.
MIN_COMPLAINANTS = 2
MIN_GUARDED = 3
CRITICAL_BAD_RESULTS = 10
# With enough traffic even a rare fault reaches that count, so a critical fault must also be common.
CRITICAL_SHARE = 0.05

RECOVERY_QUIET = HOUR
MIN_RECOVERY_RUNS = 30
# Recovery needs enough clean runs that this many would have failed at the former rate.
MIN_MISSED_FAULTS = 10


@dataclass(frozen=True, slots=True)
class Tier:
    """The long window shows that the burn matters, and the short one that it still goes on."""

    burn_rate: float
    long: timedelta
    short: timedelta
    severity: Severity


TIERS = (
    Tier(14.4, HOUR, 5 * MINUTE, Severity.HIGH),
    Tier(6, 6 * HOUR, 30 * MINUTE, Severity.MEDIUM),
    Tier(1, 72 * HOUR, 6 * HOUR, Severity.LOW),
)


@dataclass(frozen=True, slots=True)
class Window:
    """The time up to now. An incident's runs count if they are live, past their grace period and no stragglers."""

    runs: int = 0
    unsampled: int = 0  # Further runs, known only from a report.
    total: int = 0  # All of the worker's turns or, where there is no worker, the workflow's runs.


@dataclass(frozen=True, slots=True)
class Budget:
    contract: str
    objective: float
    ratios: Mapping[timedelta, Ratio]


@dataclass(frozen=True, slots=True)
class Counts:
    """A rule whose windows are missing is skipped."""

    source: Source
    windows: Mapping[timedelta, Window]
    live_runs: int = 0
    live_bad: int = 0
    complainants: int = 0  # The end users who got those bad results, counted up to MIN_COMPLAINANTS.
    live_escalated: int = 0
    bad_lately: int = 0  # In the longest window, imported ones too.
    imported_lately: int = 0  # In the longest window. They are part of what was usual.
    objective: float = DEFAULT_OBJECTIVE
    budgets: Sequence[Budget] = field(default_factory=tuple)
    set_severity: Severity | None = None
    least_severity: Severity = Severity.LOW  # For the harm that it has done.
    guarded: int = 0  # Live runs that a guard matched.
    may_be_chance: bool = False  # A pattern that only its suspect step holds together.
    has_returned: bool = False
    had_bad_results: bool = False  # Ever, so before a fix too.


@dataclass(frozen=True, slots=True)
class Ruling:
    pages: bool
    severity: Severity
    reason: str


def rule(counts: Counts) -> Ruling:
    if counts.guarded >= MIN_GUARDED and counts.source in (Source.OUTCOME, Source.MODEL):
        # A guard has confirmed the fault, so it no longer rests on feedback or on a model's opinion.
        counts = replace(counts, source=Source.GUARD)
    is_one_users_word = counts.source is Source.OUTCOME and counts.complainants < MIN_COMPLAINANTS
    # Complaints start investigations, so a model's findings on one user's complaints must not page either.
    is_one_users_word |= counts.source is Source.MODEL and 0 < counts.complainants < MIN_COMPLAINANTS
    tests = () if is_one_users_word else (_bad_results, _burns, _bursts, _escalations, _rises, _reports, _returns)
    found = [ruling for test in tests for ruling in test(counts)]
    ruling = max(found, key=lambda ruling: ruling.severity.rank, default=None) or _quiet(counts)
    severity = max(ruling.severity, counts.least_severity, key=lambda severity: severity.rank)
    return Ruling(ruling.pages, counts.set_severity or severity, ruling.reason)


def severity_of_harm(source: Source, changes: int, effects: int) -> Severity:
    """Unproven faults rank lower: a model's finding stops at medium, and a catch-all or summary at low."""
    if not changes or source in (Source.OUTCOME, Source.OVERFLOW):
        return Severity.LOW
    return Severity.HIGH if effects and source is not Source.MODEL else Severity.MEDIUM


def severity_of_pattern(is_distinct: bool, changes_things: bool) -> Severity:
    return list(Severity)[is_distinct + changes_things]


def has_recovered(last_seen_at: datetime, now: datetime, before: Ratio, clean_runs_since: int) -> bool:
    """Needs clean runs as well as time, since a quiet hour may only mean no traffic."""
    if now - last_seen_at < RECOVERY_QUIET or clean_runs_since < MIN_RECOVERY_RUNS:
        return False
    return clean_runs_since * before.violated >= MIN_MISSED_FAULTS * max(before.turns, 1)


def _bad_results(counts: Counts) -> Iterator[Ruling]:
    # Bad results with no root page only by their rate, since an evaluator always fails a few.
    if counts.complainants >= MIN_COMPLAINANTS and counts.source is not Source.OUTCOME:
        bad = max(counts.live_bad, counts.bad_lately)
        yield Ruling(True, _by_bad_results(counts), f"It had delivered {count(bad)} bad results.")


def _by_bad_results(counts: Counts) -> Severity:
    is_common = any(
        window.runs >= max(MIN_BURST_RUNS, CRITICAL_SHARE * window.total) for window in counts.windows.values()
    )
    return Severity.CRITICAL if is_common and counts.bad_lately >= CRITICAL_BAD_RESULTS else Severity.HIGH


def _burns(counts: Counts) -> Iterator[Ruling]:
    for budget in counts.budgets:
        for tier in TIERS:
            long, short = budget.ratios[tier.long], budget.ratios[tier.short]
            own, least = counts.windows[tier.long].runs, 1 if budget.objective == 1 else MIN_BURN_RUNS
            if (
                own >= max(least, MIN_SHARE_OF_BURN * long.violated)
                and counts.windows[tier.short].runs
                and min(long.burn_rate(budget.objective), short.burn_rate(budget.objective)) >= tier.burn_rate
                and chance_of_excess(long.violated, long.turns, 1 - budget.objective) < CHANCE
            ):
                yield Ruling(True, tier.severity, _burn_reason(budget, long, tier.long))


def _burn_reason(budget: Budget, ratio: Ratio, window: timedelta) -> str:
    broken = f"{count(ratio.violated)} of {count(ratio.turns)} turns broke {budget.contract} in {duration(window)}"
    if budget.objective == 1:
        return f"{broken}, and its objective allows none."
    return (
        f"{broken}, which burns its error budget at {number(ratio.burn_rate(budget.objective))} times the allowed rate."
    )


def _bursts(counts: Counts) -> Iterator[Ruling]:
    """After a long healthy stretch, an hour's average takes minutes to notice that everything fails."""
    if counts.source is Source.PROVENANCE:
        return
    allowed = 1 - counts.objective
    least_share = min(BURST_FACTOR * allowed, (1 + allowed) / 2)
    for length in reversed(BURST_WINDOWS):
        window = counts.windows[length]
        total = max(window.total, window.runs)
        if (
            window.runs >= max(MIN_BURST_RUNS, least_share * total)
            and chance_of_excess(window.runs, total, allowed) < CHANCE
        ):
            severity = Severity.MEDIUM if counts.source in (Source.FLAG, Source.MODEL) else Severity.HIGH
            yield Ruling(True, severity, f"A burst: {count(window.runs)} of {count(total)} in {duration(length)}.")


def _escalations(counts: Counts) -> Iterator[Ruling]:
    if counts.live_escalated:
        yield Ruling(True, Severity.MEDIUM, "The proxy escalated it, and a task waits for a person.")


def _rises(counts: Counts) -> Iterator[Ruling]:
    """With no contract to set an allowed rate, the recent rate is compared with the earlier one."""
    whole = counts.windows.get(WINDOWS[-1])
    # A model's findings rise with the number of runs it reads, so their rate means nothing.
    if counts.source in (Source.VIOLATION, Source.MODEL) or whole is None or counts.may_be_chance:
        return
    for window in counts.windows.values():
        total, total_before = max(window.total, window.runs), whole.total - window.total
        before = min(whole.runs - window.runs + counts.imported_lately, total_before)
        if (
            window.runs >= MIN_BURST_RUNS
            and total_before > 0
            and window.runs / total >= RISE_FACTOR * before / total_before
            and chance_of_rise(before, total_before, window.runs, total) < CHANCE
        ):
            rates = f"from {percent(before / total_before)} to {percent(window.runs / total)}"
            yield Ruling(True, Severity.MEDIUM, f"Its rate rose {rates}.")


def _reports(counts: Counts) -> Iterator[Ruling]:
    """Violations whose turns were not sampled have no denominator, so they are compared with the hour before."""
    length = BURST_WINDOWS[-1]
    recent, hour = counts.windows[length].unsampled, counts.windows[HOUR].unsampled
    if recent >= MIN_BURST_RUNS and chance_of_excess(recent, hour, min(RISE_FACTOR * length / HOUR, 1)) < 2 * CHANCE:
        reason = f"A burst: {count(recent)} reports in {duration(length)}, of turns that were not sampled."
        yield Ruling(True, Severity.MEDIUM, reason)


def _returns(counts: Counts) -> Iterator[Ruling]:
    if counts.has_returned and counts.guarded >= MIN_GUARDED:
        severity = Severity.HIGH if counts.had_bad_results else Severity.MEDIUM
        yield Ruling(True, severity, f"Its guard has matched {count(counts.guarded)} runs since it was resolved.")


def _quiet(counts: Counts) -> Ruling:
    if not counts.live_runs:
        reason = "All of its runs are imported history."
    elif 0 < counts.complainants < MIN_COMPLAINANTS:
        reason = "Only one user is known to have had a bad result, and that alone never pages."
    elif counts.source is Source.VIOLATION:
        reason = "No bad result is known, and no burst or burn of an error budget shows beyond chance."
    elif counts.source is Source.PROVENANCE:
        reason = "Provenance alone found it: no bad result is known, and its rate is not rising."
    elif counts.source is Source.MODEL:
        reason = "A model alone found it: no bad result is known, and it is no burst."
    else:
        reason = "It is no burst, and its rate is not rising."
    did_harm = counts.bad_lately and counts.source is not Source.OUTCOME
    return Ruling(False, _by_bad_results(counts) if did_harm else Severity.LOW, reason)
