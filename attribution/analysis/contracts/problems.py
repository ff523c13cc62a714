from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from ingest.json_text import NOT_WRITABLE, json_text
from ingest.values import shortened

MAX_PROBLEMS = 50
SHOWN_CHARACTERS = 60

Path = tuple[str | int, ...]
# Where in a document, and what is wrong there.
Fault = tuple[Path, str]


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    field: str = ""
    line: int | None = None
    source: str = ""

    def __str__(self) -> str:
        line = f"{self.source}:{self.line}" if self.source else f"line {self.line}"
        return ": ".join(filter(None, (line if self.line else self.source, self.field, self.message)))


class ContractError(ValueError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)[:MAX_PROBLEMS]
        super().__init__("\n".join(map(str, self.problems)))


def dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(str(word)[:SHOWN_CHARACTERS].lower(), by_lower_case, n=1)
    return f' Did you mean "{by_lower_case[close[0]]}"?' if close else ""


def not_among(value: object, known: Iterable[str]) -> str:
    choices = list(known)
    return f"Must be one of {', '.join(choices)}, not {shown(value)}.{suggestion(value, choices)}"


def shown(value: object) -> str:
    """A value as a short piece of a sentence."""
    try:
        text = json_text(value)
    except NOT_WRITABLE:
        text = "a value too large to show"
    return shortened(text, SHOWN_CHARACTERS)
