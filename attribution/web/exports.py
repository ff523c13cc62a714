import csv
from collections.abc import Iterable, Sequence

from django.http import HttpResponse
from django.utils.http import content_disposition_header

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_response(filename: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> HttpResponse:
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    # Excel takes a file with no byte-order mark for the local code page.
    response.write("\ufeff")
    # Quoting all text keeps a semicolon from starting a new cell where that is the list separator.
    writer = csv.writer(response, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return response


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula. Numbers stay numbers."""
    if isinstance(cell, str) and (cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{cell}"
    return cell
