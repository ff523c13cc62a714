"""Markdown from a trace, as HTML that loads nothing and runs nothing."""

import re
from collections.abc import Callable, Iterator, Sequence

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

ShowText = Callable[[str], str]

MOST_CHARACTERS = 20_000

_SYNTAX = re.compile(r"[*`|]|~~|\]\(|^\s*(?:[#>]|[-+] |\d+[.)] |---)", re.MULTILINE)
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z($])|(?<=\d)\*\*(?=\d)|_+")
_ELSEWHERE = re.compile(r"https?://|mailto:", re.IGNORECASE)
# The parser fills in a table's missing cells, so a short text can yield very many tokens.
_MOST_TOKENS = 30_000


def _literal(state: StateInline, silent: bool) -> bool:
    """2*3*4 and __init__ may be the evidence, so their marks are never taken for emphasis."""
    if not (found := _PRODUCT.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


# A link's definition would vanish from the page, and indented text is seldom meant as code.
_parser = MarkdownIt("js-default").disable(["reference", "code", "lheading"])
_parser.inline.ruler.before("emphasis", "literal", _literal)


def markdown(text: str, show: ShowText = escape) -> SafeString | None:
    """None for a text that is too long or has no formatting. `show` turns each piece of plain text into safe HTML."""
    if len(text) > MOST_CHARACTERS or not _SYNTAX.search(text):
        return None
    tokens = _parser.parse(text)
    kinds = {part.type for token in tokens for part in token.children or [token]}
    is_plain = kinds <= {"paragraph_open", "paragraph_close", "text", "softbreak"}
    return None if is_plain or len(tokens) > _MOST_TOKENS else mark_safe("".join(_html(tokens, show)))


def _html(tokens: Sequence[Token], show: ShowText) -> Iterator[str]:
    closings: list[str] = []
    for position, token in enumerate(tokens):
        if token.nesting > 0:
            opening, closing = _element(token, tokens[position + 1])
            closings.append(closing)
            yield opening
        elif token.nesting < 0:
            yield closings.pop()
        elif token.type == "inline":
            yield from _html(token.children or (), show)
        else:
            yield _leaf(token, show)


def _element(token: Token, following: Token) -> tuple[str, str]:
    match token.type.removesuffix("_open"):
        case "paragraph" if token.hidden:
            return "", ""
        case "heading":  # Not a real heading, to keep it out of the page's outline.
            return '<p class="heading">', "</p>"
        case "table":
            return '<div class="table-wrap" tabindex="0"><table>', "</table></div>"
        case "th" | "td":
            tag = token.tag if following.content else "td"
            return format_html('<{} style="{}">', tag, token.attrs.get("style", "")), f"</{tag}>"
        case "list_item" if token.info:  # It keeps the number that was written.
            return format_html('<li value="{}">', token.info), "</li>"
        case "link":
            return _link(str(token.attrs["href"]))
        case _:
            return f"<{token.tag}>", f"</{token.tag}>"


def _link(address: str) -> tuple[str, str]:
    """A relative address would lead into Backtrail itself, so it is only shown."""
    if not _ELSEWHERE.match(address):
        return "", format_html(" ({})", address)
    return format_html('<a href="{0}" title="{0}" target="_blank" rel="noreferrer nofollow">', address), "</a>"


def _leaf(token: Token, show: ShowText) -> str:
    match token.type:
        case "fence":
            return format_html('<pre data-language="{}">', token.info.strip()[:20]) + mark_safe(
                f"<code>{show(token.content.rstrip())}</code></pre>"
            )
        case "code_inline":
            return f"<code>{show(token.content)}</code>"
        case "image":
            return format_html(
                '<span class="muted">[Image not loaded: {} {}]</span>', token.content, token.attrs["src"]
            )
        case "softbreak" | "hardbreak":
            return "<br>"
        case "hr":
            return "<hr>"
        case _:
            return show(token.content)
