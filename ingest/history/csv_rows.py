"""The rows of an export that was saved as CSV, where every value is text."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ingest.decoded import Decoded, UndecodableError
from ingest.history.exports import ROW_KINDS, read_object
from ingest.history.fields import number, snake_case, snake_name
from ingest.history.printed_objects import as_json, storable_unquoted
from ingest.json_text import NOT_JSON, from_json
from ingest.values import clean_json, quoted, storable

# How databases write an empty cell.
NULLS = ("null", "NULL", "\\N")
# How Python prints one. These are also words, so they count only in columns that hold no prose.
_PRINTED_NULLS = ("None", "nan", "NaN", "NaT")
_NO_PROSE = re.compile(r"error|.*(_id|Id|_time|Time)")
_COUNT = re.compile(r".*(tokens|token_count\..*|_usage)")
_AMOUNT = re.compile(r"(result\.)?score|value|latency|.*cost(\.\w+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_WHOLE = re.compile(r"(\d+|[1-9]\d{0,2}(?:[,.'\s]\d{3})+)(?:[.,]00?)?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+(E-\d+)?")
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
    name = snake_name(column)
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
    if cell in NULLS or (cell in _PRINTED_NULLS and _NO_PROSE.fullmatch(column)):
        return None
    if _CONTENT.fullmatch(column):
        return cell
    with suppress(*NOT_JSON):
        if _PYTHON.match(cell) and column not in ("input", "output"):
            return clean_json(from_json(as_json(cell)), [])
    if column in ("score", "result.score") and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    cell = _without_commas(column, cell)
    if column.startswith("attributes.") and "token" in column and (count := number({column: cell}, column)) is not None:
        return count
    return storable_unquoted(cell)


def _without_commas(column: str, cell: str) -> str:
    """A spreadsheet writes numbers in the way of its user's country."""
    if (count := _WHOLE.fullmatch(cell)) and _COUNT.fullmatch(snake_name(column)):
        return re.sub(r"\D", "", count[1])
    if _THOUSANDS.fullmatch(cell) and _AMOUNT.fullmatch(snake_name(column)):
        raise UndecodableError(f"{column} {quoted(cell)} has a comma that could mark decimals or thousands")
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) and _AMOUNT.fullmatch(snake_name(column)) else cell
