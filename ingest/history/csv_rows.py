"""The rows of an export that was saved as CSV, where every value is text."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ingest.decoded import Decoded
from ingest.history.exports import ROW_KINDS, read_object
from ingest.history.fields import number, snake_case
from ingest.history.printed_objects import as_json, storable_unquoted
from ingest.json_text import NOT_JSON, from_json
from ingest.values import clean_json, storable

# pandas writes a list or a dict as Python prints it.
_PYTHON = re.compile(r"\[*\{'|\['")
# Text that merely looks like an object stays as it was written.
_CONTENT = re.compile(r"attributes\.(input|output)\.value|.*\.(arguments|result)")

# Langfuse writes these in camel case, so their word breaks are lost once they are upper-cased.
_RUN_TOGETHER = {
    name.replace("_", ""): name
    for name in (
        *("trace_id", "observation_id", "parent_observation_id", "session_id", "user_id", "start_time", "end_time"),
        *("created_at", "status_message", "prompt_version", "provided_model_name", "html_path", "data_type"),
        *("string_value", "usage_details", "prompt_tokens", "completion_tokens", "input_usage", "output_usage"),
        *("cost_details", "total_cost", "calculated_total_cost"),
    )
}


@lru_cache(1024)
def as_exported(column: str) -> str:
    """Restores a column name that a spreadsheet or warehouse capitalised, such as RUN_TYPE, Run Type or TRACEID."""
    if not column[:1].isupper():
        return column
    [name] = snake_case({column: None})
    return _RUN_TOGETHER.get(name, name)


def is_export_table(columns: list[str]) -> bool:
    keys = snake_case(dict.fromkeys(map(as_exported, columns))).keys()
    return any(matches(keys) for matches, _ in ROW_KINDS)


def read_row(columns: Collection[str], cells: dict[str, str]) -> Decoded:
    row = dict.fromkeys(map(as_exported, columns))
    for column, cell in cells.items():
        name = as_exported(column)
        row[name] = _value(name, storable(cell))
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
