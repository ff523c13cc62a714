from datetime import datetime, timedelta

from attribution.incidents.models import Incident
from attribution.incidents.queries.checked_runs import checked_by_bucket, way_of
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.runs import by_bucket
from attribution.web import charts
from attribution.web.formats import count, percent
from attribution.web.timerange import TimeRange

SHORTEST_MARGIN = timedelta(minutes=15)


def span_of(incident: Incident, now: datetime) -> TimeRange:
    """Adds half the incident's length on each side, to show the normal rate for comparison."""
    margin = max((incident.last_seen_at - incident.began_at) / 2, SHORTEST_MARGIN)
    end = min(max(incident.last_seen_at, incident.resolved_at or incident.last_seen_at) + margin, now)
    return TimeRange(incident.began_at - margin, max(end, incident.last_seen_at + timedelta(seconds=1)))


def rate_chart(incident: Incident, chosen: IncidentRows, during: TimeRange, drag_url: str) -> charts.Figure | None:
    faults, totals = by_bucket(chosen, during, "incident"), by_bucket(chosen, during, "population")
    if not any(faults) and not any(totals):
        return None
    unit, way = "turns" if chosen.counts_turns else "runs", way_of(incident, chosen)
    if way.name == "guard":
        unit, totals = "checked runs", checked_by_bucket(chosen, way, during, only=[during])
    elif way.name == "outcome" or incident.fixed_at:
        # Where no run could be checked, 0% would wrongly look healthy.
        faultless = [bucket for bucket, failed in zip(during.buckets, faults, strict=True) if not failed]
        checked = checked_by_bucket(chosen, way, during, only=faultless)
        totals = [total if failed or some else 0 for failed, some, total in zip(faults, checked, totals, strict=True)]
    starts = [bucket.start for bucket in during.buckets]
    pairs = list(zip(faults, totals, strict=True))
    # A report may have no sampled turn, so there can be more faults than turns.
    shares = [failed / total if failed <= total and total else None for failed, total in pairs]
    hover = [
        f"{count(failed)} of {count(total)} {unit} ({percent(share)})" if failed or total else "Nothing was checked"
        for (failed, total), share in zip(pairs, shares, strict=True)
    ]
    change = incident.explanation and incident.explanation.change
    moments = [(change.began_at, change.new)] if change else []
    moments += [(incident.resolved_at, "resolved")] if incident.resolved_at else []
    return charts.figure(
        "The incident's runs and their share over time",
        [
            charts.bars("Runs affected", starts, faults, "neutral", yaxis="y2", opacity=0.35, hover=hover),
            charts.line(f"Share of {unit}", starts, shares, "bad", hover=hover),
        ],
        during=during,
        drag_url=drag_url,
        y_format=".0%" if max(filter(None, shares), default=1) >= 0.05 else ".2%",
        shapes=[charts.marker(at, text) for at, text in moments if during.start <= at <= during.end],
        yaxis={"rangemode": "tozero", "overlaying": "y2", "tickmode": "auto"},
        yaxis2={"side": "right", "showgrid": False, "zeroline": False, "automargin": True, "fixedrange": True}
        | ({"dtick": 1} if max(faults) < 5 else {}),
    )
