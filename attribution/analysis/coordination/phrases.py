"""Parts of the flags' sentences."""

from collections.abc import Iterable

from attribution.analysis.excerpts import excerpt

_MOST_LISTED = 5


def listed(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    if len(distinct) > _MOST_LISTED:
        distinct[_MOST_LISTED - 1 :] = [f"{len(distinct) - _MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(distinct[:-1]), *distinct[-1:])))


def quoted(text: str) -> str:
    return f"“{excerpt(text, 100).rstrip('.。')}”"


def lapse(nanoseconds: int) -> str:
    seconds = nanoseconds / 1e9
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
