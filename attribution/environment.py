"""Reads BACKTRAIL_* variables, and names the variable when its value is wrong."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    """Any value may instead be in a file that BACKTRAIL_<NAME>_FILE names, which is how secrets are mounted."""
    value = os.environ.get(f"BACKTRAIL_{name}", "").strip()
    if not value and (file := os.environ.get(f"BACKTRAIL_{name}_FILE")):
        try:
            value = Path(file).read_text().strip()
        except OSError as error:
            raise ImproperlyConfigured(f"BACKTRAIL_{name}_FILE: {file} cannot be read: {error.strerror}.") from error
    return value or default


def choice(name: str, *choices: str) -> str:
    """The first choice is the default."""
    if (value := text(name, choices[0]).lower()) in choices:
        return value
    raise ImproperlyConfigured(f"BACKTRAIL_{name} must be one of {', '.join(choices)}, not {text(name)!r}.")


def url(name: str, *schemes: str, default: str = "") -> str:
    """The message never repeats the value, which may hold a password."""
    value = text(name, default)
    with suppress(ValueError):
        parts = urlsplit(value)
        if not value or (parts.scheme in schemes and value.partition("://")[2] and parts.port != 0):
            return value
    raise ImproperlyConfigured(
        f"BACKTRAIL_{name} must be a URL that starts with {' or '.join(f'{scheme}://' for scheme in schemes)}, "
        "with any special character in its password percent-encoded."
    )


def words(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def number(name: str, default: float, least: float = 0) -> float:
    with suppress(ValueError):
        if least <= (value := float(text(name, str(default)))) < float("inf"):
            return value
    raise ImproperlyConfigured(f"BACKTRAIL_{name} must be a number of at least {least:g}, not {text(name)!r}.")


def data_dir() -> Path:
    folder = Path(text("DATA_DIR", "~/.backtrail")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"The data folder {folder} cannot be created: {error.strerror}.") from error
    return folder


def stored_secret(file: Path) -> str:
    """Generated on first use. Linking a finished file into place lets only one of two first users win."""
    try:
        if not file.exists():
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                os.fsync(draft.fileno())
                file.hardlink_to(draft.name)
        return file.read_text()
    except OSError as error:
        raise ImproperlyConfigured(f"The secret key cannot be kept in {file.parent}: {error.strerror}.") from error
