"""Brings one incident up to date with its runs."""

from datetime import datetime, timedelta

from attribution.incidents import details, fixes, from_drift, policy, timeline
from attribution.incidents.models import Change, Incident, Resolution, Severity, Source
from attribution.incidents.owners import refresh_owner
from attribution.incidents.policy import Ruling
from attribution.incidents.policy_counts import Round
from attribution.incidents.queries.counts import Tally, runs_since, tally
from attribution.incidents.queries.incident_rows import IncidentRows

AFTER_GRACE = timedelta(seconds=3)
# An incident with no new runs is still reviewed this often, since good runs can show that it has recovered.
LONGEST_GAP = timedelta(minutes=10)
TAKEN_BACK = "Later records took back all of its findings."
WITHDRAWN: dict[str, str] = {
    Source.OVERFLOW: "Each of its causes has an incident of its own now, or was taken back.",
    Source.OUTCOME: "Each of its runs counts towards another incident now, or its outcome was taken back.",
}


def review(incident: Incident, this: Round) -> None:
    """ClickHouse is read before the lock is taken, so a responder never waits for it."""
    seen = _responder_state(incident)
    chosen = IncidentRows.of(incident, this.workers)
    counted = tally(chosen, this.now)
    ruling = policy.rule(this.counts(incident, chosen, counted))
    recovery = this.recovery(incident, chosen, counted) if incident.is_active else ""
    is_unfixed = this.thorough and fixes.never_arrived(incident, chosen, counted.last_at)
    will_page = ruling.pages and not (incident.is_active and incident.paged_at)
    if (
        will_page
        or (counted.runs and not incident.cause)
        or (this.thorough and details.is_outdated(incident, counted, this.now))
    ):
        details.describe(incident, chosen, counted, this.now)
    since_began = _runs_since_began(incident, chosen, counted)
    with timeline.changing(incident):
        if _responder_state(incident) != seen:
            return
        _record_counts(incident, counted)
        refresh_owner(incident)
        if is_unfixed:
            _give_up_on_fix(incident, this.now)
            return
        if not incident.is_active:
            _reopen_if_back(incident, counted, this.now)
        if incident.is_active and counted.current:
            incident.runs_since_began = since_began
        if incident.is_active and not counted.current and not incident.expired_before:
            timeline.close(incident, Resolution.WITHDRAWN, this.now, WITHDRAWN.get(incident.source, TAKEN_BACK))
        elif recovery:
            timeline.close(incident, Resolution.RECOVERED, this.now, recovery)
        if incident.is_active and counted.current:
            _apply(incident, ruling, this)
        incident.review_at = _next_review(incident, counted, this)


def _responder_state(incident: Incident) -> tuple[object, ...]:
    return incident.state, incident.fixed_at, incident.merged_into_id, incident.review_at


def _runs_since_began(incident: Incident, chosen: IncidentRows, counted: Tally) -> int | None:
    """None where these are all of its runs."""
    if counted.current and incident.began_at > counted.current_since:
        return runs_since(chosen, incident.began_at)
    return counted.current if incident.fixed_at else None


def _record_counts(incident: Incident, counted: Tally) -> None:
    days, expired_before = dict(counted.days), incident.expired_before
    if expired_before:
        # Expired runs were real faults, so their days keep the saved counts.
        first_kept = expired_before.date().isoformat()
        days |= {day: max(kept, days.get(day, kept)) for day, kept in incident.days.items() if day < first_kept}
    incident.days = days
    incident.run_count, incident.bad_count = (sum(pair[index] for pair in days.values()) for index in (0, 1))
    if counted.days:
        incident.last_seen_at = counted.last_at
        incident.first_seen_at = incident.first_seen_at if expired_before else counted.first_at


def _reopen_if_back(incident: Incident, counted: Tally, now: datetime) -> None:
    if incident.has_ended:
        if counted.live <= counted.waiting:
            return
    elif not counted.current:
        return
    incident.severity, incident.explained = Severity.LOW, None
    incident.began_at = max(incident.began_at, counted.current_since)
    if incident.fixed_at:
        timeline.reopen(incident, Change.REGRESSED, now, "The fault came back after it was resolved.")
    else:
        timeline.reopen(incident, Change.REOPENED, now, "It has runs again.")


def _give_up_on_fix(incident: Incident, now: datetime) -> None:
    fix = fixes.named(*incident.fixed_in.split("=", 1))
    incident.fixed_in, incident.replaced_versions = "", []
    timeline.reopen(incident, Change.REGRESSED, now, f"The fault goes on, and no run has used {fix}.")
    incident.ask_for_review(now)


def _apply(incident: Incident, ruling: Ruling, this: Round) -> None:
    now = this.now
    if incident.paged_at is None:
        if this.thorough or ruling.pages or not incident.paging_reason:
            incident.severity, incident.paging_reason = ruling.severity, ruling.reason
        if ruling.pages and not incident.is_snoozed_at(now):
            from_drift.page_fault(incident, now, ruling.reason)
    elif ruling.severity.rank > Severity(incident.severity).rank and not incident.is_snoozed_at(now):
        incident.severity = ruling.severity
        timeline.write(incident, Change.SEVERITY_RAISED, now, ruling.reason)


def _next_review(incident: Incident, counted: Tally, this: Round) -> datetime | None:
    if counted.waiting:
        return this.now + AFTER_GRACE
    if not incident.is_active and this.thorough:
        return None
    if not this.thorough:
        return this.resting_until
    return this.now + min(max(this.now - incident.opened_at, details.SHORTEST_WAIT), LONGEST_GAP)
