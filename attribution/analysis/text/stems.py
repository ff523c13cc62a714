"""Word stems, by which a reworded statement is recognised."""

from functools import lru_cache

from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.units import UNITS
from attribution.analysis.text.words import UNSPACED, words

FILLER = EVERY_LANGUAGE["filler"]
_LETTERS = 5
# Accented letters, as field names spell them.
_SPELT_OUT = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"} | dict(zip("áàâçéèêíîñóôú", "aaaceeeiinoou", strict=True))
)


def stems(text: str) -> list[str]:
    return [stem for word in words(text) for stem in _stems(word)]


@lru_cache(maxsize=8192)
def _stems(word: str) -> tuple[str, ...]:
    """Where a script has no spaces, each pair of characters stands for a word."""
    if word >= UNSPACED:
        return tuple(word[index : index + 2] for index in range(max(len(word) - 1, 1)))
    if len(word) < 3 or word in FILLER or (word in UNITS and not word.startswith("night")):
        return ()
    plain = word.translate(_SPELT_OUT)
    return ((plain.removesuffix("s").removesuffix("ly") if len(plain) > 3 else plain)[:_LETTERS],)
