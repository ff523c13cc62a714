import io
import re

import pytest
from pypdf import PdfReader

from tests.support.spans import records
from tests.support.traffic import QUOTE, priced

CONTRACTS = 48


@pytest.fixture(scope="module", autouse=True)
def contracts(server):
    """Each has a worker of its own and half have an owner of their own. The first sixteen are below their objective."""
    names = [f"{'abcdefgh'[number // 6]}{'uvwxyz'[number % 6]}" for number in range(CONTRACTS)]
    documents = [
        QUOTE
        | {"id": f"terms-{name}", "worker": f"clerk-{name}", "owner": f"team-{names[number // 2]}", "objective": 1}
        for number, name in enumerate(names)
    ]
    server.post("/api/v1/contracts", documents)
    runs = (priced(-1 if number < 16 else 12, worker=f"clerk-{name}") for number, name in enumerate(names))
    server.send(records(*(span for run in runs for span in run)))
    server.settle()


@pytest.mark.parametrize(("paper", "landscape"), [("A4", False), ("Letter", True)])
def test_no_page_break_parts_a_row_or_leaves_a_heading_behind(page, paper, landscape):
    page.goto("/p/default/health/weekly")
    page.evaluate("document.fonts.ready")
    printed = PdfReader(io.BytesIO(page.pdf(format=paper, landscape=landscape)))
    sheets = ["".join(sheet.extract_text().split()) for sheet in printed.pages]
    rows = [re.findall(r"clerk-(\w\w)", sheet) for sheet in sheets]
    assert sum(map(len, rows)) == CONTRACTS
    assert len([names for names in rows if names]) > 1
    for sheet, names in zip(sheets, rows, strict=True):
        assert sheet
        assert sheet.count("isbelowitsobjective") == sheet.count("Brokenin") == sheet.count("Ownedby")
        assert not re.search(r"(?<!Ownedby)team-\w\w$", sheet)
        if names:
            assert "compliance" in sheet.lower()
            assert re.findall(r"terms-(\w\w)clerk-", sheet) == names
            assert sheet.count("needs100%") == len(names)
    assert not any("Weekbefore" in sheet or "Settings" in sheet for sheet in sheets)
