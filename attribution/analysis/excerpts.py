"""Short quotes and sentences for findings."""

from attribution.analysis.findings import Evidence
from attribution.analysis.model import Run
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.words import sentences

QUOTE_CHARS = 240
_OPENING_CHARS = 300


def excerpt(text: str, limit: int = QUOTE_CHARS) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit and len(text) <= 4 * limit else f"{line[: limit - 1].rstrip()}…"


def sentence(text: str) -> str:
    return text if text.removesuffix("”").endswith((".", "!", "?", "…", "。")) else f"{text}."


def cite(span_id: str, label: str, text: str, start: int = 0, end: int = 0) -> Evidence:
    """Quotes the text around `start:end`, or its beginning."""
    begin = max(start - QUOTE_CHARS // 3, 0)
    return Evidence(span_id, label, ("…" if begin else "") + excerpt(text[begin:]), excerpt(text[start:end], 80))


def request_span_id(run: Run) -> str:
    holders = (turn.span for turn in run.turns if turn.input == run.request)
    return next((span.span_id for span in (*holders, *run.spans[:1])), "")


def objection_in(run: Run, *, to_action: bool = False) -> Evidence | None:
    """The sentence in which the user, as the run begins, objects to what came before."""
    for match in sentences((run.request or "")[:_OPENING_CHARS]):
        regret = EVERY_LANGUAGE["regret"].find(match[0]) if to_action else None
        if said := regret or EVERY_LANGUAGE["objection"].find(match[0]):
            return cite(request_span_id(run), "the user then said", match[0], *said.span())
    return None
