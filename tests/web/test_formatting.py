import json
from html.parser import HTMLParser

import pytest
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from attribution.web.json_tree import json_tree
from attribution.web.markdown import MOST_CHARACTERS, markdown

TAGS = {*("p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li", "a", "span", "div")}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "details", "summary"}
ATTRIBUTES = {"class", "href", "title", "target", "rel", "style", "value", "tabindex", "data-language", "open"}
PIECES = [
    *("**", "*", "`", "```", "\n", "\n\n", "# ", "- ", "1. ", "> ", "| a |", "|:-|", "[", "](", ")", "![", '"', "x"),
    *("<script>", "<img src=x onerror=y>", "javascript:1", "https://example.com/", "//example.com", "&lt;b&gt;"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


class Harmless(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        assert dict(attributes).keys() <= ATTRIBUTES
        assert dict(attributes).get("href", "https://").startswith("https://")


@given(hostile)
def test_no_text_becomes_markup_that_loads_or_runs_anything(text):
    Harmless().feed(markdown(f"**a** {text}") or "")
    Harmless().feed(markdown(f"```{text}") or "")
    Harmless().feed(json_tree(json.dumps({text: [text, {text: text}]})))


def test_tables_lists_code_and_links_are_formatted():
    html = markdown(
        "| Part | Price |\n|---|--:|\n| Chain | 38.50 |\n\n3. a\n3. b\n\n```sql\nSELECT <1>\n```\n[Shop](https://example.com)"
    )
    assert '<td style="text-align:right">38.50</td>' in html
    assert html.count('<li value="3">') == 2
    assert '<pre data-language="sql"><code>SELECT &lt;1&gt;</code></pre>' in html
    assert '<a href="https://example.com"' in html


def test_a_remote_image_and_a_relative_link_are_only_named():
    html = markdown("![a chart](https://example.com/?secret=1) [leave](/logout)")
    assert strip_tags(html) == "[Image not loaded: a chart https://example.com/?secret=1] leave (/logout)"
    assert "<a" not in html


@pytest.mark.parametrize("text", ["2*3*4 is 24", "(1+2)*3*(4)", "2**3 + 3**2", "__init__ of a_b_c", "[1]: source"])
def test_formatting_never_changes_a_formula_or_a_name(text):
    assert strip_tags(markdown(f"**So:**\n\n{text}")) == f"So:{text}"


def test_a_text_without_formatting_is_left_alone():
    assert markdown("Plain | words, 2 * 3.") is None


def test_a_text_that_would_be_slow_to_parse_is_left_alone():
    assert markdown("**a** " + "[" * MOST_CHARACTERS) is None


def test_a_tree_keeps_spellings_and_repeated_keys_and_folds_what_is_long():
    html = json_tree(f'{{"a": 1.50, "a": 12345678901234567890123, "b": {{"c": null}}, "long": {list(range(99))}}}')
    assert "a 1.50a 12345678901234567890123" in strip_tags(html)
    assert (html.count("<details open>"), html.count("<details>")) == (1, 1)


@pytest.mark.parametrize(
    "text", ["{}", "[1, 2", "[a link](x)", '["\\ud800"]', "[" * 40 + "1" + "]" * 40, "[" * 5000], ids=len
)
def test_what_makes_no_tree_is_left_as_text(text):
    assert json_tree(text) is None
