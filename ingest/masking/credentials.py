"""Finds credentials: by their own shape, or by the name that they are given. RE2 keeps every search linear."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import re2

Stretch = tuple[int, int]

# Each must also hold a digit or mixed case, which words joined by dashes do not.
_KEY_SHAPES = (
    r"sk-[A-Za-z0-9]{20}[\w-]*",  # OpenAI, and the many that copy its form
    r"sk-(?:proj|svcacct|admin|ant|or|lf)-[\w-]{20,}",
    r"(?:[sr]k_live|[sr]k_test|whsec|gsk|hf|r8|npm|gh[pousr])_[A-Za-z0-9]{24,}",
    r"(?:github_pat|lsv2_pt|lsv2_sk|pcsk)_\w{24,}",
    r"(?:xai|pplx|tvly|tvly-dev|tvly-prod)-[A-Za-z0-9]{24,}",
    r"(?:glpat|nvapi|xox[abeprs]|xapp|GOCSPX)-[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z2-7]{16}",
    r"(?:AIza|ya29\.|pypi-AgE)[\w-]{30,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}",
    r"bt_[0-9a-f]{40}",  # Backtrail's own
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # JSON Web Tokens
    r"hooks\.slack\.com/services/[\w/]{20,}",
)
_SHAPES = "|".join(_KEY_SHAPES)
_PRIVATE_KEY_START = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
_NAMES = (
    r"(?i:authorization|cookies?|passw(?:or)?d|passphrase|secret"
    r"|(?:api|secret|secret[-_.]?access|private|account|subscription)[-_.]?key"
    r"|(?:access|refresh|id|auth|session|security|bearer|api|private)[-_]?token)"
)
_QUOTE = r"""\\*["']"""
# The second form matches an attribute in a line of OTLP/JSON that could not be parsed.
_ASSIGNMENT = rf'(?:(?:{_QUOTE})?[ \t]*(?:=>|[:=])[ \t]*|",\s*"value":\s*\{{\s*"stringValue":\s*)'
_URL_USER = r"""://[^\s:/@"'\\]*:"""
_URL_PASSWORD = r"""[^\s/?#"'\\]+"""
_BEARER = r"(?i:bearer)(?: +|%20)"
_TOKEN = r"[\w.~+/=-]"

# In escaped text, a word may start right after the letter of an escape such as \n.
_WORD_START = r"(?:\b|\\[nrt])"
# Each alternative has one group: the secret.
_SHAPED = (
    rf"{_WORD_START}({_SHAPES})\b=*",
    rf"{_WORD_START}{_BEARER}({_TOKEN}{{15,}}[\w=])",
    rf"({_PRIVATE_KEY_START}(?:[\w\s+/=:,\\]|-\w)*(?:-----END [A-Z ]*-----)?)",
    rf"{_URL_USER}({_URL_PASSWORD})@",
)
_NAMED = (
    rf"(?P<name>[\w.-]*{_NAMES})(?P<sign>{_ASSIGNMENT})(?:\[?b?(?:"
    r""""(?P<double>(?:[^"\\\n]|\\.)*)|'(?P<single>(?:[^'\\\n]|\\.)*)|\\+["'](?P<escaped>[^"'\\\n]*))"""
    r"""|(?P<bare>(?:(?i:bearer|basic|token|apikey) +)?[^\s"'\\,;&)\]}]+(?:; ?[\w.-]+=[^\s"'\\,;]*)*))"""
)
# Three ASCII bytes have their top bits clear, which limits the first three of their four base64 characters.
BASE64_OF_ASCII = r"(?:[CDI-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/])"
# The base64 must start a word or a MessagePack string, since any image has such a run somewhere inside.
_BASE64_OF_TEXT = rf"(?:^|[^A-Za-z0-9+/]|\\[nrt]|(?s:\xd9.|\xda..)){BASE64_OF_ASCII}{{5}}"
# A quick test for any sign of a credential. In MessagePack, a byte with its top bit set follows each key.
_ANY_SIGN = (
    rf"{_SHAPES}|{_PRIVATE_KEY_START}|{_URL_USER}{_URL_PASSWORD}@|{_BEARER}{_TOKEN}{{16}}|{_BASE64_OF_TEXT}"
    rf"|{_NAMES}(?:[\x80-\xff]|{_ASSIGNMENT}|{_QUOTE},(?:\s|\\+n)*{_QUOTE}value)"
)

_NAME = re.compile(rf"{_NAMES}$")
_SCHEME = re.compile(r"(?:bearer|basic|token|apikey|digest|negotiate|ntlm|aws4-hmac-sha256)(?: +|%20)(?=\S{4})", re.I)
_HEADER = re.compile(r"(?:^|proxy[-_]|http_|header.*)authorization$")
_PLACEHOLDER = re.compile(r"[*x.•]*|none|null|true|false|\W*redacted\W*|<[^>]*>|\$?\{[^}]*}?", re.I)
_DIGIT = re.compile(r"\d")


@cache
def _compiled(pattern: str | bytes) -> Any:
    options = re2.Options()
    if isinstance(pattern, bytes):
        options.encoding = re2.Options.Encoding.LATIN1  # type: ignore[attr-defined]
        options.never_capture = True
    return re2.compile(pattern, options)


def may_hold_any(data: bytes) -> bool:
    """Takes UTF-8 or MessagePack. It reads about 1 GB a second, and errs towards yes."""
    return _compiled(_ANY_SIGN.encode()).search(data) is not None


def in_text(text: str) -> Iterator[Stretch]:
    if not may_hold_any(text.encode()):
        return
    for found in _compiled("|".join(_SHAPED)).finditer(text):
        if found.lastindex > 2 or _looks_random(found[found.lastindex]):
            yield found.span(found.lastindex)
    for found in _compiled(_NAMED).finditer(text):
        position, end = found.span(found.lastindex)
        in_prose = found["bare"] is not None and "=" not in found["sign"]
        if (start := start_in_named(found["name"], text[position:end], in_prose)) is not None:
            yield position + start, end


def names_one(name: str) -> bool:
    return _NAME.search(name[-20:]) is not None


def start_in_named(name: str, value: str, in_prose: bool = False) -> int | None:
    """Where the credential starts in the value of a field or header, if it is one.

    These names have everyday meanings too: a payment has an authorization, and a bakery has cookies.
    """
    if not names_one(name):
        return None
    name, scheme = name[-100:].lower(), _SCHEME.match(value)
    start = scheme.end() if scheme else 0
    if _PLACEHOLDER.fullmatch(value, start):
        return None
    secret = value[start:]
    if name.endswith("authorization"):
        is_header = "header" in name or (_HEADER.search(name) and len(value) >= 32 and _looks_random(value))
        found = (not in_prose or _looks_random(secret)) if scheme else is_header
    elif name.endswith(("cookie", "cookies")):
        found = "=" in value
    elif name.endswith(("password", "passwd", "passphrase")):
        found = not in_prose or (len(value) >= 6 and not value.rstrip(".").isalpha())
    else:
        found = "header" in name or (len(secret) >= 8 and _looks_random(secret))
    return start if found else None


def _looks_random(value: str) -> bool:
    if " " in value or "(" in value:
        return False
    return bool(_DIGIT.search(value)) or (len(value) >= 12 and not value[1:].islower() and "_" not in value[:4])
