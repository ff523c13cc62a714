"""Fits statements, which are written for the embedded engine's version, to an older server."""

import re
from collections.abc import Container

from ingest.store.cluster import COMMENT_LINES

# The oldest tested server. It has every setting that keeps data safe, and lacks only tuning settings.
OLDEST = (26, 7)
# From this version on, statements need no change of syntax.
AS_WRITTEN = (26, 9)
# Before `AS_WRITTEN`, a search of rows not yet indexed skips the index's preprocessor, and so misses words.
UNSAFE_INSERT_SETTINGS = {"materialize_skip_indexes_on_insert"}

SETTINGS_CLAUSE = re.compile(r"(.*)\b(SETTINGS|MODIFY SETTING|RESET SETTING)\s(.*)", re.DOTALL)
SETTING = re.compile(r"(\w+)(?:'[^']*'|[^,'])*")
LATE_COMMENT = re.compile(r"(CODEC\((?:[^()]|\([^()]*\))*\))\s+(COMMENT '[^']*')")
ALIAS = re.compile(r"(\w+) \w+ ALIAS (.+),\n")


def release(version: str | None) -> tuple[int, ...]:
    return tuple(map(int, str(version).split(".")[:2]))


def safe_insert_settings(settings: dict[str, int], version: str | None) -> dict[str, int]:
    if release(version) >= AS_WRITTEN:
        return settings
    return {name: value for name, value in settings.items() if name not in UNSAFE_INSERT_SETTINGS}


def with_known_settings(statement: str, known: Container[str]) -> str:
    """Returns "" if the statement only changes unknown settings."""
    if not (clause := SETTINGS_CLAUSE.fullmatch(COMMENT_LINES.sub("", statement))):
        return statement
    head, keyword, listed = clause.groups()
    if kept := [setting[0].strip() for setting in SETTING.finditer(listed) if setting[1] in known]:
        return f"{head}{keyword} {', '.join(kept)}"
    return head if keyword == "SETTINGS" else ""


def in_older_syntax(statement: str) -> str:
    """A column's comment goes before its codec, and a text index's preprocessor cannot name an alias."""
    head, keyword, rest = LATE_COMMENT.sub(r"\2 \1", statement).partition("preprocessor =")
    for name, expression in ALIAS.findall(head):
        rest = expression.join(re.split(rf"\b{name}\b", rest))
    return head + keyword + rest
