"""JSON as real programs write it: with a byte order mark, bare NaN, invalid UTF-8 or half a surrogate pair."""

import json
import re
from collections.abc import Callable
from typing import Any

from ingest.decoded import TooLargeError, UndecodableError

# More than the largest real request has. The limit matters because `{}` takes 40 times its size once decoded.
MAX_CONTAINERS, MAX_ITEMS = 4_000_000, 8_000_000
_MOST_TEXTS_SKIPPED = 1_000_000
_TEXTS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)

# The value that starts at a position in a text, and where it ends. Models put real line breaks inside strings.
value_at = json.JSONDecoder(strict=False).raw_decode


class InvalidJSONError(UndecodableError):
    def __init__(self, problem: str, line: int = 1) -> None:
        self.problem = f"Invalid JSON: {problem}"
        super().__init__(self.problem if line == 1 else f"{self.problem} of line {line}")
        self.line = line


def refuse_crowded(data: bytes) -> None:
    """Raises TooLargeError for JSON that would take too much memory once decoded."""
    # Brackets and commas inside strings do not count. Skipping them is slow, so try without that first.
    if _is_crowded(data) and _is_crowded(_TEXTS.sub(b"0", data, count=_MOST_TEXTS_SKIPPED)):
        raise TooLargeError(
            f"The JSON holds more than {MAX_CONTAINERS:,} objects or {MAX_ITEMS:,} values; send smaller batches"
        )


def _is_crowded(data: bytes) -> bool:
    return len(data) > MAX_CONTAINERS and (
        data.count(b"{") + data.count(b"[") > MAX_CONTAINERS or data.count(b",") > MAX_ITEMS
    )


def parse_json(data: bytes, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """Text in the result may still hold NUL and lone surrogates: pass it through `storable`."""
    refuse_crowded(data)
    try:
        return json.loads(
            data.decode("utf-8-sig", "replace"), strict=False, parse_constant=str, object_hook=object_hook
        )
    except json.JSONDecodeError as error:
        raise InvalidJSONError(f"{error.msg.removesuffix(' at')} at column {error.colno}", error.lineno) from None
    except RecursionError:
        raise InvalidJSONError("it is nested too deeply") from None
    except ValueError:
        raise InvalidJSONError("a number has too many digits") from None
