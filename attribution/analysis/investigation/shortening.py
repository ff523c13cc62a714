"""Fits texts into a budget of characters, keeping the parts that were used."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence, Set

GAP = "[…]"

_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\u3040-\u9fff][\w.@-]{1,60}\w", re.I)
_PIECE = re.compile(r".{1,200}(?:[\s,;]|\Z)|.{1,200}", re.S)


def words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.lower())}


def fair_share(sizes: Sequence[tuple[int, int]], budget: int) -> int:
    """The largest share for which the sizes fit, when each may take its weight times that share."""
    longest = max((size for size, _ in sizes), default=0)
    shares = range(1, longest + 1)
    return bisect_right(shares, budget, key=lambda share: sum(min(size, share * weight) for size, weight in sizes))


def shorten(text: str, limit: int, used: Set[str]) -> str:
    """Keeps the start, the end, and the pieces that hold the rarest of the `used` words."""
    if len(text) <= limit:
        return text
    if limit < 3 * (200 + len(GAP)):
        return text[: max(limit - len(GAP), 0)] + GAP
    pieces = _PIECE.findall(text)
    held = [used & set(_WORD.findall(piece.lower())) for piece in pieces]
    spread = Counter(word for found in held for word in found)
    worth = [sum(1 / spread[word] for word in sorted(found)) for found in held]
    # A value means little without the keys or the sentence around it.
    padded = [0.0, *worth, 0.0]
    order = sorted(range(len(pieces)), key=lambda at: -worth[at] - (padded[at] + padded[at + 2]) / 4)
    kept, room = set(), limit
    for at in dict.fromkeys((0, len(pieces) - 1, *order)):
        if (room := room - len(pieces[at]) - len(GAP)) < 0:
            break
        kept.add(at)
    return "".join(("" if not at or at - 1 in kept else GAP) + pieces[at] for at in sorted(kept))
