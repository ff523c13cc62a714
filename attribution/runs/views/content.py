"""A span's texts, cut to a size that a page can hold. The rest of each is fetched by its key."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from attribution.analysis.dialects.media import without_base64

MESSAGE_CHARACTERS = 3000
BRIEF_CHARACTERS = 300
# Formatting is slow, so a longer text is shown raw.
FORMATTED_CHARACTERS = 100_000
LINE_CHARACTERS = 72
ATTRIBUTES_SHOWN = 500


@dataclass(frozen=True, slots=True)
class Text:
    key: str
    shown: str
    hidden_characters: int


class Texts:
    """Keys texts by the order of adding. That order is stable, so a later request can fetch one by its key."""

    def __init__(self) -> None:
        self.whole: dict[str, str] = {}

    def add(self, text: str, limit: int = MESSAGE_CHARACTERS) -> Text:
        key = str(len(self.whole))
        self.whole[key] = text
        return Text(key, text[:limit], max(len(text) - limit, 0))

    def attributes(self, attributes: Mapping[str, Any], most: int = ATTRIBUTES_SHOWN) -> list[tuple[str, Text]]:
        return self.pairs(
            [(name, without_base64(as_text(attributes[name]))) for name in sorted(attributes)], most, BRIEF_CHARACTERS
        )

    def pairs(self, pairs: Sequence[tuple[str, str]], most: int, limit: int) -> list[tuple[str, Text]]:
        shown = [(name, self.add(text, limit)) for name, text in pairs[:most]]
        return [*shown, self.rest([f"{name}: {text}" for name, text in pairs[most:]])] if pairs[most:] else shown

    def rest(self, lines: Sequence[str]) -> tuple[str, Text]:
        """The end of a list that is too long for a page, as one folded text with its label."""
        return f"{len(lines):,} more", self.add("\n".join(lines), 0)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def readable(text: str) -> str:
    """Indents JSON that is too long for a line. Numbers keep their spelling, since they may be the evidence."""
    if len(text) <= LINE_CHARACTERS or not text.startswith(("{", "[")):
        return text
    try:
        return msgspec.json.format(text)
    except (msgspec.DecodeError, RecursionError):
        return text


def plain_fields(text: str, separator: str) -> str:
    """A JSON object as `name: value` pairs, so that its texts are shown without escapes."""
    try:
        fields = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return text
    return separator.join(f"{name}: {as_text(value)}" for name, value in fields.items())
