"""Tags that show what a trace holds. They need css/content.css and js/content.js."""

import re
from functools import partial

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from attribution.runs.templatetags.run_pages import mark_values
from attribution.runs.views.content import FORMATTED_CHARACTERS, readable
from attribution.web.json_tree import json_tree
from attribution.web.markdown import ShowText, markdown

register = template.Library()

_JSON_OPENING = re.compile(r"""\{\s*["'}]|\[\s*["'{\[\]]""")


@register.simple_tag
def formatted(text: str, doubted: list[str] | None = None) -> SafeString:
    """Renders JSON as a tree or Markdown as HTML, beside the raw text. Values in `doubted` are highlighted."""
    show: ShowText = escape if doubted is None else partial(mark_values, doubted=doubted)
    # Truncated JSON does not parse, but must not be rendered as Markdown.
    rendered, is_json = None, _JSON_OPENING.match(text)
    if len(text) <= FORMATTED_CHARACTERS:
        rendered = json_tree(text, show) or (None if is_json else markdown(text, show))
    if rendered is None:
        return format_html('<div class="prose{}">{}</div>', " mono" if is_json else "", show(text))
    return format_html(
        '<div class="formatted">{}</div><div class="raw prose mono">{}</div>', rendered, show(readable(text))
    )
