"""Splits a table of violation reports, or another tool's export, into rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from threading import Lock
from typing import NamedTuple

from ingest.decoded import Decoded, UndecodableError
from ingest.files.documents import decode_violation
from ingest.files.pieces import Line, Lines, Piece, refusal
from ingest.history.csv_rows import NULLS, is_export_table, read_row
from ingest.history.fields import snake_name
from ingest.times import LOST_DIGITS, ROUNDED
from ingest.values import MAX_TEXT_CHARS, quoted
from ingest.violations import REQUIRED_FIELDS, field_name

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_ID_COLUMN = re.compile(r"(.*[_.]|trace|span|session|user)?id")

_reading = Lock()


class Header(NamedTuple):
    line: int
    separator: str
    columns: list[str]
    is_export: bool = False


def find_header(head: bytes) -> Header | None:
    """The first line that names the fields of an export, or two of a violation. Notes may stand above it."""
    for number, line in enumerate(head.splitlines()[:_HEADER_WITHIN_LINES], 1):
        for separator in _SEPARATORS:
            columns = _trimmed(_cells([_text(line)], separator, strict=False))
            if is_export_table(columns):
                return Header(number, separator, columns, is_export=True)
            if len({field_name(column) for column in columns} - {None}) >= 2:
                return Header(number, separator, columns)
    return None


def csv_pieces(lines: Lines, header: Header) -> Iterator[Piece]:
    missing = [name for name in REQUIRED_FIELDS if name not in map(field_name, header.columns)]
    if missing and not header.is_export:
        raise UndecodableError(f"The header on line {header.line} has no {' or '.join(missing)} column")
    for first in lines:
        if first.end.line > header.line:
            yield _row(first, lines, header)


def _row(first: Line, lines: Lines, header: Header) -> Piece:
    taken = [first]

    def texts() -> Iterator[str]:
        yield _text(first.data)
        for line in lines:
            taken.append(line)
            yield _text(line.data)

    try:
        cells = _cells(texts(), header.separator, strict=True)
    except csv.Error as error:
        lines.put_back(taken[1:])
        piece = first.piece(refusal(f"The row has a misplaced quotation mark or an overlong cell ({error})"))
        return piece._replace(end=None) if "end of data" in str(error) else piece
    piece = taken[-1].piece(partial(_decode_row, header, _trimmed(cells)))
    return piece._replace(data=b"".join(line.data for line in taken), line=first.end.line)


def _decode_row(header: Header, cells: list[str], data: bytes) -> Decoded:
    if (
        not cells
        or cells == header.columns
        or (cells[0].startswith(("#", "```")) and len(cells) < len(REQUIRED_FIELDS))
    ):
        return Decoded()
    try:
        data.decode()
    except UnicodeDecodeError:
        raise UndecodableError("The row is not UTF-8; save the file as CSV UTF-8") from None
    if len(cells) > len(header.columns):
        raise UndecodableError(
            f"The row has {len(cells)} cells and the header {len(header.columns)}; "
            f"put quotation marks around a cell that holds {header.separator!r}"
        )
    fields: dict[str, str] = {}
    for column, cell in zip(header.columns, cells, strict=False):
        if column and cell and fields.setdefault(column, cell) != cell:
            raise UndecodableError(f"Two columns are named {column}, and their values differ")
        # A rounded id would join rows that do not belong together.
        if ROUNDED.fullmatch(cell) and _ID_COLUMN.fullmatch(snake_name(column)):
            raise UndecodableError(f"{column} {quoted(cell)} {LOST_DIGITS}")
    if header.is_export:
        return read_row(header.columns, fields)
    return decode_violation({column: cell for column, cell in fields.items() if cell not in NULLS})


def _cells(lines: Iterable[str], separator: str, strict: bool) -> list[str]:
    """Raises the csv module's global field limit while reading, since an export holds a whole prompt in one cell."""
    with _reading:
        usual = csv.field_size_limit(MAX_TEXT_CHARS)
        try:
            return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), [])
        finally:
            csv.field_size_limit(usual)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
