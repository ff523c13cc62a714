"""Makes text from traces harmless in a message.

Slack and Teams have no dependable escape for their markup, so its characters become look-alikes.
"""

import re
import unicodedata
from typing import Protocol

from attribution.analysis.excerpts import excerpt

_SCHEME = re.compile(
    r":(?=//)|(?:\b(?:https?|ftp|file|mailto|tel|sms|callto|sips?|xmpp|skype|news|javascript|ms-[\w-]+)):(?=\S)",
    re.IGNORECASE,
)
# Chat clients turn bare host names into links, each by its own list of domains, so every likely dot is replaced.
_HOST_DOT = re.compile(
    r"""(?<=[^\s\])"'.])\.(?=[^\W\d_][^\s.,;:)])       # Before what could be a top-level domain.
    | (?<=[a-z0-9])[。．｡](?=[a-z]{2})                 # Browsers read these as dots too.
    | (?<![\d.])(?:\d{1,3}[.。．｡]){3}(?=\d)            # An IPv4 address.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DOTS = str.maketrans(".。．｡", "····")
_LOOK_ALIKES = str.maketrans("<>*`~\\@_&{:]", "＜＞∗ˋ∼⧵＠＿＆｛꞉］")
_MARKUP = re.compile(
    r"""[<>*`~\\]                                  # Mentions and tags in all the services; emphasis and code.
    | (?<![a-z0-9])@ | @(?![a-z][a-z0-9-]*\.[a-z])  # Mentions by name or phone number, but not e-mail addresses.
    | (?<![a-z0-9])_ | _(?![a-z0-9])               # Emphasis. Inside a name, an underscore is only itself.
    | &(?=\#?\w+;)                                 # Entities.
    | \{(?=\{)                                     # Teams' date functions.
    | :(?=[a-z+-][\w+-]*:)                         # Emoji codes.
    | \](?=\()                                     # Links and images.
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Escape(Protocol):
    """`keep_links` is for what members wrote themselves, such as an owner's e-mail address."""

    def __call__(self, text: str, limit: int, keep_links: bool = False) -> str: ...


def plain(text: str, limit: int, keep_links: bool = False) -> str:
    """One line, with no control or direction characters and no link to click."""
    line = "".join(char for char in excerpt(text, limit) if unicodedata.category(char) not in ("Cc", "Cf", "Cs"))
    if keep_links:
        return line
    line = _HOST_DOT.sub(lambda found: found[0].translate(_DOTS), line)
    # Mail programs also link a Windows share.
    return _SCHEME.sub(lambda found: f"{found[0][:-1]}[:]", line).replace("\\\\", "⧵⧵")


def inert(text: str, limit: int, keep_links: bool = False) -> str:
    """Like `plain`, and also disarms the markup of Slack, Teams, Feishu, DingTalk, WeCom and Markdown."""
    return _MARKUP.sub(lambda found: found[0].translate(_LOOK_ALIKES), plain(text, limit, keep_links))
