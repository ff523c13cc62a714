"""Makes untrusted values safe to store, index and show. What had to be changed is added to `warnings`."""

import hashlib
import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

MAX_TEXT_CHARS = 8 * 2**20
MAX_NAME_CHARS = 2_000
MAX_QUOTED_CHARS = 100
MAX_DEPTH = 32
MAX_INT = 2**63 - 1

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_sorted_json = msgspec.json.Encoder(order="sorted").encode


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and half a surrogate pair has no UTF-8 form."""
    return _UNSTORABLE.sub("\ufffd", text)


def clean_text(text: str, warnings: list[str], limit: int = MAX_TEXT_CHARS) -> str:
    """For text that was decoded from UTF-8, and so holds no surrogates."""
    if len(text) > limit:
        warnings.append(f"A value of {len(text):,} characters was cut to {limit:,}.")
        mark = f"… [cut from {len(text):,} characters]"
        text = text[: limit - len(mark)] + mark
    return text.replace("\0", "\ufffd") if "\0" in text else text


def clean_float(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def clean_int(number: int) -> int | str:
    return number if -MAX_INT - 1 <= number <= MAX_INT else str(number)


def too_deep(warnings: list[str]) -> str:
    warning = f"A value nested more than {MAX_DEPTH} levels deep was cut."
    if warning not in warnings:
        warnings.append(warning)
    return "[cut: nested too deeply]"


def clean_json(value: Any, warnings: list[str], depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        return too_deep(warnings)
    match value:
        case None | bool():
            return value
        case int():
            return clean_int(value)
        case float():
            return clean_float(value)
        case Mapping():
            return {storable(str(key)): clean_json(item, warnings, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [clean_json(item, warnings, depth + 1) for item in value]
    return clean_text(storable(str(value)), warnings)


def content_id(*parts: Any) -> str:
    """Equal content gives an equal id, whatever the order of its keys."""
    return hashlib.blake2b(_sorted_json(_signed_exponents(parts)), digest_size=16).hexdigest()


def _signed_exponents(value: Any) -> Any:
    """Stored ids were made from 1e+16, which the encoder writes as 1e16."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else _signed_exponents(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else _signed_exponents(item) for item in value]
    if type(value) is float and abs(value) >= 1e16:
        return msgspec.Raw(_sorted_json(value).replace(b"e", b"e+"))
    return value


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def quoted(value: Any) -> str:
    """Quotes bad input for an error message. It is never cut, since masking would not recognise half a secret."""
    text = repr(value)
    return text if len(text) <= MAX_QUOTED_CHARS else f"(a value of {len(str(value)):,} characters)"
