"""Strict JSON, read from and written to text. `lenient_json` reads what is nearly JSON."""

from typing import Any

import msgspec

NOT_JSON = (msgspec.DecodeError, UnicodeError, RecursionError)
# Half a surrogate pair, a type that JSON lacks, or very deep nesting.
NOT_WRITABLE = (UnicodeError, TypeError, RecursionError)


def _plain(value: Any) -> Any:
    """Libraries hand out subclasses of text, and NumPy's numbers and arrays, which the encoder does not know."""
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"JSON has no form for a {type(value).__name__}")


from_json = msgspec.json.Decoder().decode
json_bytes = msgspec.json.Encoder(enc_hook=_plain).encode


def json_text(value: Any) -> str:
    return json_bytes(value).decode()


def json_or_text(text: str) -> Any:
    try:
        return from_json(text)
    except NOT_JSON:
        return text


def text_or_json(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json_text(value)


def unquoted(value: Any) -> Any:
    """Decodes a JSON string literal, and returns any other value unchanged."""
    return json_or_text(value) if isinstance(value, str) and value.startswith('"') else value
