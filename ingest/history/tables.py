"""The rows of an export that was saved as CSV, where every value is text."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ingest.decoded import Decoded
from ingest.history.exports import ROW_KINDS, read_object
from ingest.history.fields import number, snake_case
from ingest.history.literals import as_json, storable_unquoted
from ingest.json_text import NOT_JSON, from_json
from ingest.values import clean_json, storable

# pandas writes a list or a dict as Python prints it.
_PYTHON = re.compile(r"\[*\{'|\['")
# Text that merely looks like an object stays as it was written.
_CONTENT = re.compile(r"attributes\.(input|output)\.value|.*\.(arguments|result)")


def is_export_table(columns: list[str]) -> bool:
    keys = snake_case(dict.fromkeys(columns)).keys()
    return any(matches(keys) for matches, _ in ROW_KINDS)


def read_row(columns: Collection[str], cells: dict[str, str]) -> Decoded:
    row = dict.fromkeys(columns) | {column: _value(column, storable(cell)) for column, cell in cells.items()}
    return read_object(row)


def _value(column: str, cell: str) -> Any:
    if cell in ("null", "\\N"):
        return None
    if _CONTENT.fullmatch(column):
        return cell
    with suppress(*NOT_JSON):
        if _PYTHON.match(cell) and column not in ("input", "output"):
            return clean_json(from_json(as_json(cell)), [])
    if column.startswith("attributes.") and "token" in column and cell[0].isdecimal():
        return number({column: cell}, column)
    return storable_unquoted(cell)
