"""Whether a sentence asserts what it says."""

from attribution.analysis.text.lexicon import Lexicon


def is_asserted(sentence: str, until: int, language: Lexicon) -> bool:
    """False for a question, and where a denial or a condition comes before `until`. A quotation asserts nothing."""
    opening = sentence[:until]
    is_quoted = opening.lstrip().startswith(">") or opening.count('"') % 2 or opening.count("“") > opening.count("”")
    is_json = opening.lstrip().startswith("{")
    if (is_quoted and not is_json) or sentence.rstrip("* ").endswith(("?", "？")):
        return False
    return not (language["denial"](opening) or language["condition"](opening) or language["supposing"](opening))


def without_adverbs(opening: str, language: Lexicon) -> str:
    """Takes "successfully" and the like off the end of the words before a verb."""
    opening = opening.rstrip(" *")
    while last := next((found for found in language["adverb"].find_all(opening) if found.end() == len(opening)), None):
        opening = opening[: last.start()].rstrip(" *")
    return opening
