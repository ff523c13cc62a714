from collections.abc import Iterable

from attribution.analysis.excerpts import excerpt
from ingest.times import duration_text

_MOST_LISTED = 5


def listed(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    if len(distinct) > _MOST_LISTED:
        distinct[_MOST_LISTED - 1 :] = [f"{len(distinct) - _MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(distinct[:-1]), *distinct[-1:])))


def quoted(text: str) -> str:
    return f"“{excerpt(text, 100).rstrip('.。')}”"


def lapse(nanoseconds: int) -> str:
    return duration_text(nanoseconds / 1e9)
