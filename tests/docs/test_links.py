"""Links and paths in the manual lead somewhere."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/**/*.md")]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = (tokens(page)[i + 1].content for i, token in enumerate(tokens(page)) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each as the file that it names, and its anchor."""
    inline = (child for token in tokens(page) for child in token.children or ())
    addresses = (urlsplit(address) for child in inline if (address := child.attrGet("href") or child.attrGet("src")))
    return [((page.parent / (to.path or page.name)).resolve(), to.fragment) for to in addresses if not to.scheme]


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    manual = {path.resolve() for path in ROOT.glob("docs/**/*.md")}
    assert manual
    assert manual - {target for target, _ in links(ROOT / "README.md")} == set()


def test_every_picture_is_shown():
    pictures = {path.resolve() for path in ROOT.glob("docs/images/*")}
    assert pictures
    assert pictures - {target for page in PAGES for target, _ in links(page)} == set()


def test_pages_that_the_code_names_exist():
    patterns = ("attribution/**/*.py", "ingest/**/*.py", "ingest/**/*.sql", "templates/**/*.html", "*.yml")
    sources = (path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    named = {name for source in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", source)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
