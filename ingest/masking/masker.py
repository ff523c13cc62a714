"""Replaces secrets with masks. Equal secrets get equal masks, and JSON inside a text stays valid."""

import ast
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ingest.masking import credentials, encodings
from ingest.masking.content import COUNTED, MAX_COUNT, QUOTATION, is_count, without_content, without_quotations
from ingest.masking.credentials import Stretch
from ingest.masking.patterns import BEFORE_A_CUT, READY, Pattern, compile_pattern
from ingest.masking.repeats import LONG_CHARS, Repeats, without_repeats
from ingest.records import (
    OUTCOME_EVENT,
    REVIEW_EVENT,
    UPSTREAM_TRACE_KEY,
    VIOLATION_EVENT,
    Event,
    Link,
    Records,
    Span,
    SpanEvent,
)
from ingest.values import storable
from ingest.violations import VIOLATION_TYPES

# Lower-case letters only, since provenance would take digits or capitals for a value that an agent invented.
MASK = re.compile(r"\[masked:[a-z]{12}]")

# Attributes that join records or give them meaning are never masked, even by an overbroad pattern. Listed by record
# name and attribute, each with the only form that is exempt.
_TRACE_ID = re.compile("[0-9a-fA-F]{32}")
_VERDICT = re.compile("good|bad|withdrawn", re.I)
_OF_ANY_RECORD = {UPSTREAM_TRACE_KEY: _TRACE_ID}
_OWN_FIELDS = {
    VIOLATION_EVENT: {
        **_OF_ANY_RECORD,
        "trace_id": _TRACE_ID,
        "span_id": re.compile("[0-9a-f]{16}"),
        "timestamp": re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{6})?(Z|[+-]\d\d:\d\d)"),
        "violation_type": re.compile("|".join(VIOLATION_TYPES)),
    },
    OUTCOME_EVENT: {**_OF_ANY_RECORD, "verdict": _VERDICT, "scope": re.compile("conversation")},
    REVIEW_EVENT: {**_OF_ANY_RECORD, "verdict": _VERDICT},
}
_TEXT_FIELDS: dict[type, tuple[str, ...]] = {
    Span: ("name", "attributes", "events", "links", "status_message", "resource", "scope", "warnings"),
    Event: ("name", "attributes", "body", "resource"),
    SpanEvent: ("name", "attributes"),
    Link: ("attributes",),
}
_RECORDS_A_SCAN = 512
_MAX_JSON_LAYERS = 8
_ESCAPE_CHARS = len("u0040")
_LISTED_VALUE = ("value", "stringValue", "arrayValue", "values")
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|(-?\d[\d.eE+-]*)|[]}]')
_is_json = msgspec.json.Decoder(msgspec.Raw).decode
_pack = msgspec.msgpack.Encoder().encode
_repeats = Repeats()


class Masker:
    def __init__(
        self,
        key: bytes,
        credentials: bool = True,
        patterns: Sequence[str] = (),
        drop_content: bool = False,
        ready_patterns: Sequence[str] = (),
    ) -> None:
        self._key, self._credentials, self.drop_content = key, credentials, drop_content
        chosen = [*(Pattern(compile_pattern(text)) for text in patterns), *(READY[name] for name in ready_patterns)]
        self._patterns = [*chosen, BEFORE_A_CUT] if chosen else []
        self._rules = hashlib.sha256(_pack([key, credentials, patterns, ready_patterns])).digest()

    def records(self, records: Records) -> Records:
        """Leaves the originals unchanged."""
        records = without_content(records) if self.drop_content else records
        return Records(self._all(records.spans), self._all(records.events))

    def text(self, text: str, name: str = "", layers: int = 0) -> str:
        """`name` is the key whose value this is."""
        if len(text) >= LONG_CHARS and not layers and not credentials.names_one(name):
            return _repeats.masked(text, self._rules, self._text)
        return self._text(text, name, layers)

    def _text(self, text: str, name: str = "", layers: int = 0) -> str:
        if layers < _MAX_JSON_LAYERS and _spells_json(text):
            return self._json(text, name, layers + 1) if credentials.names_one(name) or self._suspects(text) else text
        found = self._secrets(text, name, layers)
        return _replaced(text, self._masks(text, found)) if found else text

    def reason(self, text: str) -> str:
        """Masks a message that cites bad input through `quoted`. A quotation gets the same mask as the value itself."""

        def masked(quotation: re.Match[str]) -> str:
            with suppress(SyntaxError, ValueError):
                value = storable(ast.literal_eval(quotation[0]))
                if (hidden := self.text(value)) != value:
                    return repr(hidden)
            return quotation[0]

        text = storable(text)
        return self.text(without_quotations(text) if self.drop_content else QUOTATION.sub(masked, text))

    def may_miss_in(self, data: bytes) -> bool:
        """Whether a secret could be in this binary data, where no mask would find it."""
        return bool(self._patterns) or (self._credentials and credentials.may_hold_any(data.replace(b"\0", b"")))

    def mask_of(self, secret: str) -> str:
        digest = hashlib.blake2b(secret.encode(), key=self._key, digest_size=12).digest()
        return f"[masked:{bytes(97 + byte % 26 for byte in digest).decode()}]"

    def revealing(self, secret: str) -> Callable[[str], str]:
        """Returns a function that unmasks any part of `secret`, whichever pattern masked it."""
        stretches = ((start, end) for end in range(len(secret) + 1) for start in range(end))
        parts = {self.mask_of(secret[start:end]): (start, end) for start, end in stretches}
        return lambda text: MASK.sub(lambda mask: secret[slice(*parts[mask[0]])] if mask[0] in parts else mask[0], text)

    def _all(self, records: list[Any]) -> list[Any]:
        """Scans records in groups, since nearly all are clean."""
        masked, known = [], dict[tuple[str, str], str]()
        for start in range(0, len(records), _RECORDS_A_SCAN):
            group = records[start : start + _RECORDS_A_SCAN]
            if self._suspects(group):
                group = [self._value(record, known) if self._suspects(record) else record for record in group]
            masked += group
        return masked

    def _suspects(self, value: Any) -> bool:
        """Takes a text, a record or a list of records."""
        if not self._credentials and not self._patterns:
            return False
        # This scan also finds base64, which may hide a match for a pattern.
        if credentials.may_hold_any(_pack(without_repeats(value) if isinstance(value, list) else value)):
            return True
        if not self._patterns:
            return False
        texts: set[str] = set()
        _gather_texts(value, texts)
        long = set() if isinstance(value, str) else {text for text in texts if len(text) >= LONG_CHARS}
        if any(self.text(text) != text for text in long):
            return True
        encoded = (joined := "\n".join(_readings(texts - long))).encode()
        return any(pattern.is_in(joined, encoded) for pattern in self._patterns)

    def _value(self, value: Any, known: dict[tuple[str, str], str], name: str = "") -> Any:
        """`known` remembers the texts of one batch, where keys, resources and prompts recur."""
        if isinstance(value, str):
            if (name, value) not in known:
                known[name, value] = self.text(value, name)
            return known[name, value]
        if isinstance(value, dict):
            return self._fields(value, known)
        if isinstance(value, list):
            return [self._value(item, known, name) for item in value]
        if isinstance(value, msgspec.Struct):
            return self._record(value, known)
        if type(value) in (int, float) and not is_count(name, value):
            masked = self._value(digits := _digits(value), known, name)
            return value if masked == digits else masked
        return value

    def _fields(self, fields: dict[str, Any], known: dict[tuple[str, str], str]) -> dict[str, Any]:
        """Headers are often listed as {"name": ..., "value": ...}."""
        listed = fields.get("name", fields.get("key")) if "value" in fields else None
        names = {"value": listed} if isinstance(listed, str) and credentials.names_one(listed) else {}
        return {self._value(key, known): self._value(item, known, names.get(key, key)) for key, item in fields.items()}

    def _record(self, record: Any, known: dict[tuple[str, str], str]) -> Any:
        changes = {field: self._value(getattr(record, field), known) for field in _TEXT_FIELDS[type(record)]}
        for key, form in _OWN_FIELDS.get(getattr(record, "name", ""), _OF_ANY_RECORD).items():
            if isinstance(sent := record.attributes.get(key), str) and form.fullmatch(sent):
                changes["attributes"][key] = sent
        if isinstance(record, Span):
            changes["warnings"] = [self.reason(warning) for warning in record.warnings]
        # Any other event's id is one that Backtrail made.
        if isinstance(record, Event) and record.event_id == record.attributes.get("event_id"):
            changes["event_id"] = self._value(record.event_id, known, "event_id")
        return msgspec.structs.replace(record, **changes)

    def _json(self, text: str, name: str, layers: int) -> str:
        """Masks each string as it reads once decoded, and leaves every other character where it was."""
        listed_name = ""  # The name in {"name": ..., "value": ...}, as headers and OTLP attributes are listed.
        holds_counts = name in COUNTED

        def token(found: re.Match[str]) -> str:
            nonlocal name, listed_name
            string, colon, number = found.groups()
            if not string and not number:
                name = ""
                return found[0]
            if number and holds_counts and abs(float(number)) < MAX_COUNT:
                return found[0]
            plain = storable(json.loads(string, strict=False)) if string else number
            masked = self.text(plain, "" if colon else name, layers)
            if colon:
                listed_name = listed_name if plain in _LISTED_VALUE else ""
                name = listed_name or plain
            elif name in ("key", "name"):
                listed_name = plain
            return found[0] if masked == plain else json.dumps(masked, ensure_ascii=False) + (colon or "")

        return _JSON_TOKEN.sub(token, text)

    def _secrets(self, text: str, name: str, layers: int) -> list[Stretch]:
        found = self._found_patterns(text)
        if self._credentials and name and (start := credentials.start_in_named(name, text)) is not None:
            found.append((start, len(text)))
        if credentials.may_hold_any(text.encode()):
            found += credentials.in_text(text) if self._credentials else ()
            for stretch, plain in encodings.base64_texts(text) if layers < _MAX_JSON_LAYERS else ():
                if self.text(plain, layers=layers + 1) != plain:
                    found.append(stretch)
        return found

    def _found_patterns(self, text: str) -> list[Stretch]:
        """Searches the unescaped text, and also the raw text in case a pattern matches an escape."""
        if not self._patterns:
            return []
        found = [stretch for pattern in self._patterns for stretch in pattern.find(text)]
        if (plain := encodings.unescaped(text)) == text:
            return found
        meant = encodings.as_escaped(text, [stretch for pattern in self._patterns for stretch in pattern.find(plain)])
        # Drop raw matches that only add part of an escape: they would break it, and give the secret a second mask.
        starts = {end: start for start, end in meant}
        return meant + [(start, end) for start, end in found if not 0 <= starts.get(end, -1) - start <= _ESCAPE_CHARS]

    def _masks(self, text: str, found: Iterable[Stretch]) -> Iterator[tuple[int, int, str]]:
        """Overlapping stretches are masked as one secret. Existing masks are left alone."""
        merged: list[list[int]] = []
        for start, end in sorted([*found, *(mask.span() for mask in MASK.finditer(text))]):
            if merged and start < merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        for start, end in merged:
            if not MASK.fullmatch(text, start, end):
                yield start, end, self.mask_of(text[start:end])


def _replaced(text: str, masks: Iterable[tuple[int, int, str]]) -> str:
    parts: list[str] = []
    position = 0
    for start, end, mask in masks:
        parts += text[position:start], mask
        position = end
    return "".join(parts) + text[position:]


def _digits(number: float) -> str:
    """JavaScript sends a long whole number as a double."""
    return str(int(number) if number % 1 == 0 and abs(number) < 1e21 else number)


def _spells_json(text: str) -> bool:
    if text.lstrip()[:1] not in ("{", "[", '"'):
        return False
    try:
        _is_json(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _gather_texts(value: Any, texts: set[str]) -> None:
    if isinstance(value, str):
        texts.add(value)
    elif type(value) in (int, float):
        texts.add(_digits(value))
    elif isinstance(value, dict):
        texts.update(value)
        _gather_texts(list(value.values()), texts)
    elif isinstance(value, list):
        for item in value:
            _gather_texts(item, texts)
    elif isinstance(value, msgspec.Struct):
        _gather_texts([getattr(value, field) for field in _TEXT_FIELDS[type(value)]], texts)
        for warning in getattr(value, "warnings", ()):
            texts.update(quotation[1:-1] for quotation in QUOTATION.findall(warning))


def _readings(texts: set[str]) -> set[str]:
    """All that a pattern could match: the texts, and how they read once their JSON or their escapes are undone."""
    found, newest = set(texts), texts
    for layers in range(_MAX_JSON_LAYERS + 1):
        inner: set[str] = set()
        for text in newest:
            if layers < _MAX_JSON_LAYERS and _spells_json(text):
                inner.update(
                    storable(json.loads(string, strict=False)) if "\\" in string else string[1:-1] or number
                    for string, _, number in set(_JSON_TOKEN.findall(text))
                )
            else:
                inner.add(encodings.unescaped(text))
        found |= (newest := inner - found)
    return found
