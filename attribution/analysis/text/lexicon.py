"""The wording of each language that is read, from `lexicons/`. `en.toml` describes the format."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from attribution.analysis.remembering import lazy
from attribution.analysis.text.words import UNSPACED, plain_words, words

_LETTER = r"[^\W\d_]"
_SAMPLE_CHARS = 1_500
_LEAST_WORDS = 12  # A shorter text may be a heading or a table row, so its lack of common words says nothing.


class Wording:
    """Words and phrases that mean one thing. Called on a text, it says whether the text has any."""

    def __init__(self, listed: Iterable[str]) -> None:
        self.entries = [entry for text in listed for part in text.split(",") if (entry := " ".join(part.split()))]
        self._exact = frozenset(self.entries)

    def __call__(self, text: str) -> bool:
        return self._pattern.search(text.lower()) is not None

    def __contains__(self, word: str) -> bool:
        return word in self._exact

    def find(self, text: str) -> re.Match[str] | None:
        # Lowering the text is several times faster than a pattern that ignores case.
        return self._pattern.search(text.lower())

    def find_all(self, text: str) -> Iterator[re.Match[str]]:
        return self._pattern.finditer(text.lower())

    def opens(self, text: str) -> re.Match[str] | None:
        return self._pattern.match(text.lower())

    def ends(self, text: str) -> bool:
        return len(text.rstrip(" *")) in map(re.Match.end, self.find_all(text))

    def may_be_in(self, prose: str) -> bool:
        """A quick test with no false negatives. Valid only for a lexicon's list with no `*`."""
        if not self._last_words.isdisjoint(listed_words(prose)):
            return True
        return not prose.isascii() and any(entry in prose for entry in self._unspaced)

    @lazy
    def _unspaced(self) -> list[str]:
        return [entry for entry in self.entries if not (entry[0] == "*" or (entry[0].isalpha() and entry < UNSPACED))]

    @lazy
    def _last_words(self) -> frozenset[str]:
        return frozenset(word for entry in self.entries for word in words(entry)[-1:])

    @lazy
    def _pattern(self) -> re.Pattern[str]:
        spaced = sorted(self._exact.difference(self._unspaced))
        # A search skips to a first letter much faster than it tests each place for the start of a word.
        lead = 0 if any(entry[0] == "*" for entry in spaced) else 1
        choices = [
            rf"{first}(?<!{_LETTER}{first})(?:{'|'.join(_patterns(entry[lead:] for entry in alike))})(?!{_LETTER})"
            for first, alike in groupby(spaced, key=lambda entry: entry[:lead])
        ]
        return re.compile("|".join(choices + _patterns(self._unspaced)) or "(?!)")


def _patterns(entries: Iterable[str]) -> list[str]:
    longest_first = sorted(entries, key=lambda entry: (-len(entry), entry))
    return [re.escape(entry).replace(r"\*", r"\w*").replace("'", "['’]") for entry in longest_first]


class Lexicon:
    """One language's lists, or those of several together."""

    def __init__(self, *tables: dict[str, Any]) -> None:
        self._tables = tables
        self._lists: dict[str, Wording] = {}
        self._sections: dict[str, dict[str, Wording]] = {}
        self.puts_verbs_last = all(table.get("puts_verbs_last") for table in tables)

    def __getitem__(self, name: str) -> Wording:
        """A dot leads into a section, as in `deeds.cancel`."""
        if name not in self._lists:
            self._lists[name] = Wording(self._values(name))
        return self._lists[name]

    def section(self, name: str) -> dict[str, Wording]:
        if name not in self._sections:
            self._sections[name] = {key: self[f"{name}.{key}"] for section in self._values(name) for key in section}
        return self._sections[name]

    def joined(self, name: str) -> Wording:
        """All the lists of a section as one."""
        return Wording(text for section in self._values(name) for text in section.values())

    def numbered(self, name: str, first: int = 0) -> dict[str, int]:
        """Each spelling in a row of months or numbers, with its place in the row."""
        rows = self._values(name)
        return {word: place for row in rows for place, entry in enumerate(row, first) for word in entry.split()}

    def _values(self, name: str) -> list[Any]:
        found: list[Any] = list(self._tables)
        for key in name.split("."):
            found = [table[key] for table in found if key in table]
        return found


_FILES = sorted(files(__package__).joinpath("lexicons").iterdir(), key=lambda file: (file.name != "en.toml", file.name))
_TABLES = {file.name.removesuffix(".toml"): tomllib.loads(file.read_text(encoding="utf-8")) for file in _FILES}
_UNREAD = Lexicon(_TABLES.pop("unread"))
_LANGUAGES = [Lexicon(table) for table in _TABLES.values()]
_CHINESE = _LANGUAGES[list(_TABLES).index("zh")]
_HAN, _OTHER_SCRIPT = re.compile("[一-鿿]"), re.compile(r"[^\W\d_a-zß-ɏ一-鿿]")
EVERY_LANGUAGE = Lexicon(*_TABLES.values())
_VOCABULARY = frozenset(words(str(_TABLES).replace(r"\n", " ")))
_COMMON = {language: frozenset(language["common"].entries) for language in (*_LANGUAGES, _UNREAD)}
_ANY_COMMON = frozenset[str]().union(*_COMMON.values())


@lru_cache(maxsize=32)
def listed_words(prose: str) -> frozenset[str]:
    """Cached, since several detectors ask about the same answer in turn."""
    return _VOCABULARY.intersection(plain_words(prose))


@lru_cache(maxsize=8)
def language_of(text: str, request: str = "") -> Lexicon | None:
    """None if no lexicon covers the text. A text with too few words to tell takes the request's language."""
    sample = text[:_SAMPLE_CHARS].lower()
    said = plain_words(sample) if sample.isascii() else words(sample)
    if not sample.isascii():
        han, other = len(_HAN.findall(sample)), len(_OTHER_SCRIPT.findall(sample))
        if other > max(han // 5, len(said) // 2):
            return None
        if han > len(said) // 2:
            return _CHINESE
    times = Counter(filter(_ANY_COMMON.__contains__, said))
    counts = {language: sum(map(times.__getitem__, common.intersection(times))) for language, common in _COMMON.items()}
    best = max(counts, key=counts.__getitem__)
    if counts[best] > len(said) // 25:
        return None if best is _UNREAD else best
    if request:
        return language_of(request)
    return _LANGUAGES[0] if len(said) < _LEAST_WORDS else None
