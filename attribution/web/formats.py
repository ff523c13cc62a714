"""Numbers and times as people read them. An unknown value is a dash, never a zero."""

import math
from datetime import UTC, datetime, timedelta
from typing import TypeGuard

from django.utils import timezone

from ingest.times import TIME_UNITS, duration_text, from_ns

UNKNOWN = "–"


def _known(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def count(value: object) -> str:
    return f"{value:,.0f}" if _known(value) else UNKNOWN


def compact(value: object) -> str:
    """Formats as 1,234 below ten thousand, and as 12.3k or 4.56M above."""
    if not _known(value) or abs(value) < 10_000:
        return count(value)
    rounded = float(f"{value:.3g}")
    suffix, size = next(unit for unit in (("B", 1e9), ("M", 1e6), ("k", 1e3)) if abs(rounded) >= unit[1])
    return f"{rounded / size:g}{suffix}"


def number(value: object) -> str:
    """A measurement of unknown scale, to about three digits."""
    if not _known(value) or abs(value) >= 100:
        return count(value)
    return f"{value:.3g}"


def percent(share: object, digits: int = 1) -> str:
    """Takes a share from 0 to 1, and never rounds a near miss to 0% or 100%."""
    if not _known(share):
        return UNKNOWN
    step = 10.0**-digits
    shown = round(share * 100, digits)
    if shown == 0 and share > 0:
        return f"<{step:g}%"
    if shown == 100 and share < 1:
        return f">{100 - step:g}%"
    return f"{shown + 0.0:,g}%"


def money(dollars: object) -> str:
    if not _known(dollars):
        return UNKNOWN
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:,.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def duration(value: object) -> str:
    """Takes seconds or a timedelta."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return duration_text(seconds) if _known(seconds) else UNKNOWN


def duration_ms(value: object) -> str:
    return duration(value / 1e3) if _known(value) else UNKNOWN


def duration_ns(value: object) -> str:
    return duration(value / 1e9) if _known(value) else UNKNOWN


def local_time(moment: datetime | int) -> datetime:
    """Takes a datetime (UTC if naive) or nanoseconds since the epoch."""
    if isinstance(moment, int):
        moment = from_ns(moment)
    return timezone.localtime(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def relative_time(moment: datetime, now: datetime) -> str:
    seconds = (now - moment).total_seconds()
    if abs(seconds) < 5:
        return "just now"
    if abs(seconds) >= 30 * 86400:
        return f"{moment:%b} {moment.day}, {moment.year}"
    unit, size = next(unit for unit in TIME_UNITS if abs(seconds) >= unit[1])
    amount = f"{abs(seconds) // size:.0f} {unit}"
    return f"{amount} ago" if seconds > 0 else f"in {amount}"
