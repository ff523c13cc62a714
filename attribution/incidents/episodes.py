"""The earlier times that an incident was open, read from its timeline. Its own fields describe only the latest."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from attribution import extensions
from attribution.incidents.models import Change, Entry, Incident
from attribution.incidents.timeline import ENDINGS

RETURNS = (Change.REGRESSED, Change.REOPENED, Change.SEPARATED)
# A deleted channel takes its deliveries with it, and old ones expire, so "nobody was told" could be false.
UNTOLD = "Due to page, with no delivery on record"


@dataclass(slots=True)
class Episode:
    opened_at: datetime
    paged_at: datetime | None = None
    acknowledgement: Entry | None = None
    ending: Entry | None = None  # None if a responder reopened or separated it.

    @property
    def time_to_acknowledge(self) -> timedelta | None:
        return self._time_to(self.acknowledgement)

    @property
    def time_to_resolve(self) -> timedelta | None:
        """None if nobody was paged and nobody closed it, since there was no response to time."""
        return self._time_to(self.ending) if self.ending and (self.ending.actor or self.paged_at) else None

    def _time_to(self, entry: Entry | None) -> timedelta | None:
        return entry.at - (self.paged_at or self.opened_at) if entry else None


def earlier_episodes(incident: Incident) -> list[Episode]:
    found: list[Episode] = []
    for entry in incident.entries.all():
        if not found:
            found.append(Episode(entry.at))
        episode = found[-1]
        if entry.change in RETURNS and episode.ending:
            episode.ending = episode.ending if entry.change == Change.REGRESSED else None
            found.append(Episode(entry.at))
        elif entry.change == Change.PAGED:
            episode.paged_at, episode.acknowledgement = entry.at, None
        elif entry.change == Change.ACKNOWLEDGED:
            episode.acknowledgement = entry
        elif entry.change in ENDINGS:
            episode.ending = entry
    return found[:-1]


def headed_entries(incident: Incident) -> Iterator[tuple[str, Entry]]:
    """The timeline. It says "Paged" only of a page that reached a channel."""
    since, has_ended = None, False
    for entry in incident.entries.all():
        if has_ended and entry.change in RETURNS:
            since, has_ended = entry.at, False
        has_ended = has_ended or entry.change in ENDINGS
        if entry.change == Change.PAGED:
            yield extensions.extension(extensions.PAGE_DELIVERY)(entry, since) or UNTOLD, entry
        else:
            yield entry.get_change_display(), entry
