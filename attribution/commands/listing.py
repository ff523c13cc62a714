"""What the commands that list a server's runs and incidents share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click
import msgspec
from rich.console import Console
from rich.text import Text

from ingest.json_text import json_bytes

_AGO = re.compile(r"(\d{1,5})([mhd])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}

json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON list, in the API's format.")
limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**6), default=20, show_default=True, help="Print at most this many."
)


def moment(text: str) -> str:
    """A click type for "24h" ago, or for a date or time, which is local unless it has an offset."""
    if ago := _AGO.fullmatch(text.strip()):
        return (datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
    try:
        return datetime.fromisoformat(text.strip()).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise ValueError("Give an age such as 15m, 24h or 7d, or a time such as 2026-11-03T14:00.") from None


def local_time(timestamp: str) -> Text:
    return Text(f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}")


def print_json(value: Any) -> None:
    click.echo(msgspec.json.format(json_bytes(value)))


def print_list(found: list[Any], limit: int, as_json: bool, noun: str, lines: Callable[[Any], list[Text]]) -> None:
    """`found` is newest first, and longer than `limit` if there are more."""
    if as_json:
        print_json(found[:limit])
    else:
        console = Console()
        for row in found[:limit]:
            for line in lines(row):
                # A terminal shows what fits. A pipe gets it all, so that grep finds it.
                console.print(line, no_wrap=True, overflow="ellipsis" if console.is_terminal else "ignore", crop=False)
    if not found:
        click.echo(f"No {noun} match.", err=True)
    elif len(found) > limit:
        click.echo(f"These are the latest {limit:,}. --limit shows more.", err=True)
