"""Finds the conversation and the user that a span names, wherever its library keeps them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from ingest.json_text import json_or_text, unquoted
from ingest.records import CONVERSATION_KEYS, USER_KEYS, Attributes


class Identity:
    def __init__(self, keys: tuple[str, ...], metadata_names: tuple[str, ...]) -> None:
        self.keys, self.metadata_names = keys, metadata_names
        self._key_set = frozenset(keys)
        self.sources = self._key_set | {"metadata"}

    def in_keys(self, holders: Sequence[Attributes]) -> set[str]:
        """Every id found in a dedicated attribute, ignoring `metadata`."""
        present = self._key_set.intersection(chain.from_iterable(holders))
        return {_id(held[key]) for key in present for held in holders if key in held} - {""}

    def first(self, holders: Sequence[Attributes]) -> str:
        """The first id in `holders`. `metadata` is searched only if no attribute gives one."""
        for attributes in holders:
            if not self._key_set.isdisjoint(attributes):
                for key in self.keys:
                    if key in attributes and (found := _id(attributes[key])):
                        return found
        return next(filter(None, (self._in_metadata(held["metadata"]) for held in holders if "metadata" in held)), "")

    def _in_metadata(self, metadata: Any) -> str:
        if isinstance(metadata, str) and any(name in metadata for name in self.metadata_names):
            metadata = json_or_text(metadata)
        if not isinstance(metadata, dict):
            return ""
        return next(filter(None, (_id(metadata.get(name)) for name in self.metadata_names)), "")


def _id(value: Any) -> str:
    if isinstance(value, str):
        # MLflow and Langfuse write values as JSON.
        return (str(unquoted(value)) if '"' in value else value).strip()
    return str(value) if isinstance(value, int | float) else ""


CONVERSATION = Identity(CONVERSATION_KEYS, ("session_id", "thread_id", "conversation_id", "sessionId"))
USER = Identity(USER_KEYS, ("user_id", "userId"))
