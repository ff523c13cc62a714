"""Where a model is reached. The settings and `explain` read this before Django is set up."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from attribution import environment

OPENAI, ANTHROPIC = "openai", "anthropic"
MAX_MODEL_CHARS = 200


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str = field(repr=False)
    model: str
    key: str = field(default="", repr=False)
    protocol: str = OPENAI
    # The operator's address may be private. One that was typed on a page must pass the outbound guard.
    from_operator: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""


def operators_endpoint() -> Endpoint | None:
    url, model, key = (
        environment.url("MODEL_URL", "http", "https"),
        environment.text("MODEL"),
        environment.text("MODEL_KEY"),
    )
    if bool(url) != bool(model) or len(model) > MAX_MODEL_CHARS:
        raise ImproperlyConfigured("BACKTRAIL_MODEL_URL and BACKTRAIL_MODEL go together: set both, or neither.")
    if not is_sendable(key):
        raise ImproperlyConfigured("BACKTRAIL_MODEL_KEY holds a character that no key has. Copy it again.")
    protocol = environment.choice("MODEL_PROTOCOL", OPENAI, ANTHROPIC)
    return Endpoint(url, model, key, protocol, from_operator=True) if url else None


def is_sendable(key: str) -> bool:
    return key.isascii() and key.isprintable()
