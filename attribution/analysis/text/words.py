"""Splits text into words and sentences, and says when two names are the same."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ingest.values import MAX_NAME_CHARS

UNSPACED = "\u3040"  # Scripts from this code point up put no spaces between words.

_WORD = re.compile(r"[A-ZÀ-Þ]?[a-zß-ÿ]+|[A-Z]+(?![a-z])|[\u3040-\u9fff]+|[^\W\d_A-Za-zÀ-ÿ\u3040-\u9fff]+")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_IDLE_ZEROS = re.compile(r"\.00?$|(?<=\.\d)0$")
_LETTERS_ONLY = bytes(code if chr(code).isalpha() or code > 127 else 32 for code in range(256)).lower()
_WIDE_PUNCTUATION = re.compile(r"[^\w\x00-\x7f]")
_NO_STOP = r"[^\n。！？.!?]*"
_SENTENCE = re.compile(rf"[^\n。！？]{_NO_STOP}(?:[.!?](?![*\"')\]]*(?:\s|$)){_NO_STOP})*[.!?。！？]?")
_SEPARATORS = re.compile(r"[\s_.-]+")
_ID = re.compile(
    r"[-_ ./:#]?(?P<bracket>[(\[])?(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|(?<![a-z\d])"
    # A ULID, a short hash, a date or a counter. A year is part of a name.
    r"(?:0[0-9a-hjkmnp-tv-z]{25}|(?=[a-f]*\d)[0-9a-f]{6,}|\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?|(?!(?:19|20)\d\d(?!\d))\d{4,})"
    r"(?![a-z\d]))(?(bracket)[)\]]?)",
    re.I,
)


def words(text: str) -> list[str]:
    """Lower-case words, in order. `unitPrice` and `unit_price` both give two."""
    return list(map(str.lower, _WORD.findall(text)))


def plain_words(prose: str) -> list[str]:
    """Ten times as fast as `words`, for ruling a text out. It does not split `unitPrice`."""
    plain = prose if prose.isascii() else _WIDE_PUNCTUATION.sub(" ", prose).lower()
    return plain.encode().translate(_LETTERS_ONLY).decode().split()


def find_word(word: str, text: str) -> tuple[int, int] | None:
    """The first position of a lower-case word, other than inside a longer word."""
    lowered, size = text.lower(), len(word)
    at = lowered.find(word)
    while (
        at >= 0 and word < UNSPACED and (lowered[at - 1 : at].isalpha() or lowered[at + size : at + size + 1].isalpha())
    ):
        at = lowered.find(word, at + 1)
    return (at, at + size) if at >= 0 else None


def terms(text: str | None, most_chars: int = 4_000) -> frozenset[str]:
    """The words and figures at the start of a text, with 7.30 equal to 7.3 and 1,200 to 1200."""
    text = (text or "")[:most_chars]
    figures = (_IDLE_ZEROS.sub("", _THOUSANDS.sub("", figure)) for figure in _FIGURE.findall(text))
    return frozenset((*figures, *(part for word in words(text) for part in (word if word >= UNSPACED else (word,)))))


def sentences(text: str) -> Iterator[re.Match[str]]:
    """A line ends a sentence too, as in a list."""
    return _SENTENCE.finditer(text)


def name_key(name: str) -> str:
    """Equal for "Fraud Agent", "fraud-agent" and "fraud_agent_48213"."""
    return _SEPARATORS.sub("", without_ids(name) if len(name) <= MAX_NAME_CHARS else name).casefold()


def spellings_among(known: Iterable[str], *names: str) -> list[str]:
    keys = {name_key(name) for name in names}
    return [name for name in known if name_key(name) in keys]


def without_ids(name: str) -> str:
    return stable_name(name) or name


def stable_name(name: str) -> str:
    """A name without the ids that would make it new in every run. Empty if it is nothing else."""
    return _folded(name[:MAX_NAME_CHARS])


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    folded = _ID.sub("", name)
    return name.strip() if folded == name else folded.strip(" -_.:")
