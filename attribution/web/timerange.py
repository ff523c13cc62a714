"""The time range that a page shows, read from its URL: `range=24h`, or `from` and `to`."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.http import HttpRequest
from django.utils import timezone

from ingest.times import EPOCH, timestamp, to_ns

PRESETS = {
    "15m": ("Last 15 minutes", timedelta(minutes=15)),
    "1h": ("Last hour", timedelta(hours=1)),
    "6h": ("Last 6 hours", timedelta(hours=6)),
    "24h": ("Last 24 hours", timedelta(hours=24)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
    "90d": ("Last 90 days", timedelta(days=90)),
}
DEFAULT_PRESET = "24h"
# Nanosecond timestamps end in 2262.
_LATEST = datetime(2200, 1, 1, tzinfo=UTC)
_BUCKET_SECONDS = (1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400, 7 * 86400)
_MAX_BUCKETS = 64


@dataclass(frozen=True, slots=True)
class TimeRange:
    start: datetime
    end: datetime
    preset: str = ""  # Empty for a custom range.
    problem: str = ""  # Why the range in the URL was not used.

    @classmethod
    def last(cls, preset: str, problem: str = "") -> "TimeRange":
        now = timezone.now()
        return cls(now - PRESETS[preset][1], now, preset, problem)

    @classmethod
    def around(cls, moment: datetime, margin: timedelta) -> "TimeRange":
        middle = min(moment, _LATEST - margin)
        return cls(max(middle - margin, EPOCH), middle + margin)

    @classmethod
    def holding(cls, moment: datetime) -> "TimeRange":
        """The shortest preset that reaches back to `moment`, or else the days around it."""
        age = timezone.now() - moment
        preset = next((key for key, (_, length) in PRESETS.items() if timedelta() <= age < length), None)
        return cls.last(preset) if preset else cls.around(moment, timedelta(days=1))

    @classmethod
    def from_request(cls, request: HttpRequest, default: str = DEFAULT_PRESET) -> "TimeRange":
        start, end = request.GET.get("from", ""), request.GET.get("to", "")
        if start or end:
            try:
                return cls._between(start, end)
            except ValueError as error:
                return cls.last(default, str(error))
        preset = request.GET.get("range", "").lower() or default
        if preset not in PRESETS:
            return cls.last(default, f"The range must be one of {', '.join(PRESETS)}.")
        return cls.last(preset)

    @classmethod
    def _between(cls, start: str, end: str) -> "TimeRange":
        if not start:
            raise ValueError("The range needs a start.")
        chosen = cls(_parse_time(start), _parse_time(end) if end else timezone.now())
        if chosen.start >= chosen.end:
            raise ValueError("The range must start before it ends.")
        return chosen

    @property
    def duration(self) -> timedelta:
        return self.end - self.start

    @property
    def start_ns(self) -> int:
        return to_ns(self.start)

    @property
    def end_ns(self) -> int:
        return to_ns(self.end)

    @property
    def previous(self) -> "TimeRange":
        """The period of the same length that ends where this one starts."""
        return TimeRange(max(self.start - self.duration, EPOCH), self.start)

    @property
    def bucket_seconds(self) -> int:
        """A round width that cuts the range into a chart's worth of buckets."""
        least = self.duration.total_seconds() / _MAX_BUCKETS
        week = _BUCKET_SECONDS[-1]
        return next((width for width in _BUCKET_SECONDS if width >= least), (int(least) // week + 1) * week)

    @property
    def buckets(self) -> list["TimeRange"]:
        """Aligned to the epoch, as `intDiv(seconds, width) * width` is in a query."""
        width = timedelta(seconds=self.bucket_seconds)
        indexes = range((self.start - EPOCH) // width, -((EPOCH - self.end) // width))
        return [TimeRange(EPOCH + index * width, EPOCH + (index + 1) * width) for index in indexes]

    @property
    def clipped_buckets(self) -> list["TimeRange"]:
        """The buckets cut to the range, for links, since the first and the last reach past it."""
        return [TimeRange(max(bucket.start, self.start), min(bucket.end, self.end)) for bucket in self.buckets]

    @property
    def params(self) -> dict[str, str]:
        """The query parameters that select this range."""
        if self.preset:
            return {"range": self.preset}
        return {"from": timestamp(self.start_ns), "to": timestamp(self.end_ns)}

    @property
    def label(self) -> str:
        if self.preset:
            return PRESETS[self.preset][0]
        start, end = timezone.localtime(self.start), timezone.localtime(self.end)
        year = "" if start.year == end.year == timezone.localtime().year else ", %Y"
        full = f"%b %-d{year}, %H:%M"
        return f"{start:{full}} – {end:{'%H:%M' if start.date() == end.date() else full}}"


ALL_TIME = TimeRange(EPOCH, _LATEST)


def pinned_times(request: HttpRequest) -> dict[str, str]:
    """Each of `from` and `to` that names no offset, rewritten in UTC."""
    pinned = {}
    for name in ("from", "to"):
        text = request.GET.get(name, "").strip().upper()
        with suppress(ValueError):
            if timezone.is_naive(datetime.fromisoformat(text)):
                pinned[name] = timestamp(to_ns(_parse_time(text)))
    return pinned


def _parse_time(text: str) -> datetime:
    """A time with no offset is in the reader's own zone, as the picker and the charts write it."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f"“{text[:40]}” is not a time such as 2027-01-31T14:00.") from None
    if timezone.is_naive(moment):
        moment = timezone.make_aware(moment)
    if not EPOCH <= moment < _LATEST:
        raise ValueError(f"The range must lie between {EPOCH.year} and {_LATEST.year}.")
    return moment.astimezone(UTC)
