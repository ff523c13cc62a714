"""Keeps the patterns of a catch-all incident in step with its runs."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from attribution.analysis.findings import Analysis
from attribution.analysis.patterns.splitting import Share, split
from attribution.analysis.patterns.traits import Sort, Trait, conversation_traits, written
from attribution.incidents import overflow, timeline
from attribution.incidents.causes import Cause, cause_key
from attribution.incidents.models import Change, Entry, Incident, Pattern, Resolution, Source
from attribution.incidents.queries.conversations import sides_of, traits_still_stored
from attribution.incidents.titles import pattern_title
from ingest.times import EPOCH

# For this long a better pattern may replace an untouched one, so the order in which runs arrive does not matter.
SETTLES_AFTER = timedelta(days=1)


def catch_alls_of(incidents: QuerySet[Incident]) -> QuerySet[Incident]:
    """A catch-all that a responder has merged is treated as a single cause."""
    related = Q(pk__in=incidents) | Q(pk__in=Pattern.objects.filter(incident__in=incidents).values("catch_all"))
    return Incident.objects.filter(related, source=Source.OUTCOME, pattern=None, merged_into=None)


def counting_for(catch_alls: QuerySet[Incident]) -> set[int]:
    """The ids of these catch-alls' patterns, or of the incidents that they were merged into."""
    patterns = Pattern.objects.filter(catch_all__in=catch_alls, place__isnull=False)
    return {target or pk for pk, target in patterns.values_list("incident", "incident__merged_into")}


def incident_of(project_id: int, analysis: Analysis, cause: Cause) -> Incident | None:
    """The one that a run's cause belongs to, before any merge."""
    incident = Incident.objects.filter(project_id=project_id, key=cause.key(analysis.run.environment)).first()
    if incident and cause.source is Source.OUTCOME and (patterns := incident.patterns.exclude(place=None)):
        traits = set(conversation_traits(analysis))
        fitting = (pattern.incident for pattern in patterns.order_by("place") if pattern.trait in traits)
        return next(fitting, incident)
    return incident


def find_patterns(catch_all: Incident, now: datetime) -> None:
    sides = sides_of(catch_all)
    standing = catch_all.patterns.exclude(place=None).order_by("place")
    before, settled = _traits(standing), _traits(standing.filter(_is_settled(catch_all, now)))
    was_telling = standing.filter(trait__in=settled, is_distinct=True).exists()
    shares = split(sides.bad, sides.good, settled, judged=sides.judged, was_telling=was_telling)
    with transaction.atomic():
        catch_all.patterns.update(place=None)
        for place, share in enumerate(shares):
            _keep(catch_all, share, place, sides.judged, now)
        if _traits(standing) != before:
            family = Incident.objects.filter(Q(pk=catch_all.pk) | Q(pattern__catch_all=catch_all))
            counting = {target or pk for pk, target in family.values_list("pk", "merged_into")}
            Incident.objects.filter(pk__in=counting).update(review_at=now, described_at=None)


def forget_quotations(project_id: int, mark: str) -> list[Incident]:
    """Replaces quoted errors and document names of deleted runs with `mark`. Returns the retitled incidents."""
    quoting = [
        (pattern, trait)
        for pattern in Pattern.objects.filter(incident__project=project_id).select_related("incident")
        if (trait := Trait.read(pattern.trait)).sort in (Sort.ERROR, Sort.DOCUMENT) and trait.detail != mark
    ]
    stored = traits_still_stored(project_id, [pattern.trait for pattern, _ in quoting]) if quoting else set()
    retitled = []
    for pattern, trait in quoting:
        if pattern.trait not in stored:
            incident, blank = pattern.incident, trait._replace(detail=mark)
            pattern.trait, pattern.place = written(*blank), None
            # The old key is a hash of the text, and is needed for a new incident if the text comes back.
            incident.key = cause_key(incident.environment, "", mark, incident.kind, str(incident.pk))
            incident.title = pattern_title(blank, incident.subject)
            with transaction.atomic():
                pattern.save()
                incident.save(update_fields=["key", "title"])
            retitled.append(incident)
    return retitled


def _traits(patterns: QuerySet[Pattern]) -> list[str]:
    return list(patterns.values_list("trait", flat=True))


def _is_settled(catch_all: Incident, now: datetime) -> Q:
    touched = Entry.objects.filter(~Q(actor="") | Q(change=Change.PAGED), incident__pattern__isnull=False)
    has_ended = Q(incident__resolution=Resolution.RECOVERED)
    # The runs that it was found in are no longer compared once the catch-all has been resolved.
    is_old = Q(incident__opened_at__lte=max(now - SETTLES_AFTER, catch_all.fixed_at or EPOCH))
    return Q(incident__in=touched.values("incident")) | is_old | has_ended


def _keep(catch_all: Incident, share: Share, place: int, judged: bool, now: datetime) -> None:
    pattern = catch_all.patterns.filter(trait=share.trait).first()
    if not (pattern or overflow.has_room(catch_all.project_id, share.bad, now)):
        return
    pattern = pattern or Pattern(incident=_open(catch_all, share.trait, now), catch_all=catch_all, trait=share.trait)
    pattern.place = place
    # Keep the last figures once its runs have left the comparison, through age, a fix or a guard.
    if share.bad and share.all_good and not (pattern.incident.fixed_at or pattern.incident.saved_guards.exists()):
        pattern.is_distinct, pattern.judged = share.is_distinct, judged
        pattern.bad, pattern.all_bad = share.bad, share.all_bad
        pattern.good, pattern.all_good = share.good, share.all_good
    pattern.save()


def _open(catch_all: Incident, trait: str, now: datetime) -> Incident:
    """Its first review fills in the times and counts."""
    incident = Incident(
        project_id=catch_all.project_id,
        key=cause_key(catch_all.environment, "", trait, catch_all.kind, catch_all.subject),
        environment=catch_all.environment,
        worker=Trait.read(trait).agent,
        kind=catch_all.kind,
        subject=catch_all.subject,
        source=Source.OUTCOME,
        title=pattern_title(Trait.read(trait), catch_all.subject),
        first_seen_at=catch_all.last_seen_at,
        last_seen_at=catch_all.last_seen_at,
        began_at=catch_all.began_at,
        opened_at=now,
    )
    timeline.write(incident, Change.OPENED, now, f"Split from #{catch_all.pk}.")
    return incident
