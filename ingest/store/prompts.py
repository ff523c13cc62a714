"""Cuts a prompt into passages, which the next call of its conversation will repeat, and joins them again."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from hashlib import sha256
from operator import length_hint
from struct import Struct
from typing import NamedTuple
from zlib import crc32

import msgspec

from ingest.identities import CONVERSATION
from ingest.records import Attributes

KEY_BYTES, THREAD_BYTES = 16, 4
# Shorter text costs more to refer to than to repeat. No filter accepts a value this long, so none misses a prompt.
LEAST_CHARS = 1024
LONG_CHARS = 4096
# Stands for a prompt in the `attributes` column. It holds no word that a search could find.
PLACEHOLDER = "[[[]]]"

_PROMPT_KEY = re.compile(
    r"""gen_ai\.(input\.|prompt|system_instructions|tool\.definitions|task\.input|agent\.tools).*
    |llm\.(input_messages|prompts|tools|request\.functions|invocation_parameters).*|input\.value|ai\.prompt.*
    |langfuse\.(observation|trace)\.input|mlflow\.(spanInputs|chat\.(messages|tools))|traceloop\.entity\.input
    |gcp\.vertex\.agent\.llm_request|pydantic_ai\.all_messages|mastra\.\w+\.input""",
    re.VERBOSE,
)
# Attributes that configure an agent, and so repeat in every conversation.
_AGENT_SETUP_KEY = re.compile("tool|functions|instructions|parameters")
_BETWEEN_OBJECTS = re.compile(r"""\},\s{0,40}\{\s{0,40}["']""")
_END_OF_LIST = "}]"
_OPENING_CHARS = 256
_encode = msgspec.json.Encoder().encode
_placeholder = msgspec.Raw(PLACEHOLDER)


@lru_cache(maxsize=4096)
def _holds_prompt(name: str) -> bool:
    return _PROMPT_KEY.fullmatch(name) is not None


def cut_between_items(text: str) -> list[str]:
    """Cuts a list between items, at points that stay put as it grows. The pieces of any text join back exactly."""
    ending = [_END_OF_LIST] if text.endswith(_END_OF_LIST) else []
    between = _BETWEEN_OBJECTS.search(text)
    return _cut_before(between[0] if between else "", text.removesuffix(_END_OF_LIST)) + ending


def cut_at_lines(passages: list[str]) -> list[str]:
    """Cuts long passages again, since many agents keep their whole history in one growing message."""
    if max(map(len, passages)) < LONG_CHARS:
        return passages
    return [
        piece
        for text in passages
        for piece in _cut_before("" if len(text) < LONG_CHARS else "\\n" if "\\n" in text else "\n", text)
    ]


def _cut_before(separator: str, text: str) -> list[str]:
    pieces, start, end = [], 0, 0
    while separator and (end := text.find(separator, max(start + LEAST_CHARS, end + 1))) >= 0:
        # After a backslash, the separator may be part of a path, which a search must find whole.
        if text[end - 1] != "\\":
            pieces.append(text[start:end])
            start = end
    return [*pieces, text[start:]]


def has_long_value(attributes: Attributes) -> bool:
    return max(map(length_hint, attributes.values()), default=0) >= LEAST_CHARS


class Taken(NamedTuple):
    """What a record keeps of its prompts."""

    keys: bytes = b""  # The passages' keys, concatenated.
    counts: bytes = b""  # JSON: how many passages make up each attribute.
    size: int = 0  # The bytes that the prompts would add to the attributes' JSON.


class Cutter:
    """Takes the prompts out of one request's records."""

    def __init__(self) -> None:
        self.contents: dict[bytes, bytes] = {}  # As JSON, by key.
        self._keys: dict[bytes, dict[str, bytes]] = {}  # By key prefix, then by passage.
        self._latest: dict[str, tuple[str, list[bytes]]] = {}  # Each attribute's last text and keys.

    def take_out(self, attributes: Attributes) -> tuple[Attributes, Taken]:
        keys, counts = list[bytes](), dict[str, int]()
        for name, value in attributes.items():
            if isinstance(value, str) and len(value) >= LEAST_CHARS and _holds_prompt(name):
                own = self._cut(name, value, attributes)
                keys += own
                counts[name] = len(own)
        if not keys:
            return attributes, Taken()
        unquoted = sum(map(len, map(self.contents.__getitem__, keys))) - len('""') * len(keys)
        size = unquoted + (len('""') - len(PLACEHOLDER)) * len(counts)
        return attributes | dict.fromkeys(counts, _placeholder), Taken(b"".join(keys), _encode(counts), size)

    def _cut(self, name: str, text: str, attributes: Attributes) -> list[bytes]:
        last, keys = self._latest.get(name, ("", []))
        if text == last:
            return keys
        items = cut_between_items(text)
        # A history's first message is often the instructions, which all conversations share.
        shared = len(items) if _AGENT_SETUP_KEY.search(name) else 1
        keys = list(self._keys_of(cut_at_lines(items[:shared]), _key_prefix(text[:_OPENING_CHARS])))
        if own := items[shared:]:
            keys += self._keys_of(cut_at_lines(own), _key_prefix(CONVERSATION.first([attributes])))
        else:
            self._latest[name] = text, keys
        return keys

    def _keys_of(self, passages: list[str], thread: bytes) -> Iterator[bytes]:
        known = self._keys.setdefault(thread, {})
        for passage in passages:
            if (key := known.get(passage)) is None:
                content = _encode(passage)
                key = known[passage] = thread + sha256(content).digest()[: KEY_BYTES - THREAD_BYTES]
                self.contents[key] = content
            yield key


def _key_prefix(shared: str) -> bytes:
    """A key prefix. Passages that share one are stored together, so they are read and compressed together."""
    return crc32(shared.encode()).to_bytes(THREAD_BYTES)


def split_keys(joined: bytes) -> tuple[bytes, ...]:
    return _keys_layout(len(joined) // KEY_BYTES).unpack(joined)


@lru_cache(maxsize=256)
def _keys_layout(count: int) -> Struct:
    return Struct(f"{KEY_BYTES}s" * count)


def put_back(attributes: Attributes, keys: bytes, counts: Mapping[str, int], passages: Mapping[bytes, str]) -> bool:
    """Returns False if a passage is missing. That attribute becomes null, since part of a prompt could mislead."""
    start, listed = 0, split_keys(keys)
    for name, count in counts.items():
        try:
            attributes[name] = "".join(map(passages.__getitem__, listed[start : start + count]))
        except KeyError:
            attributes[name] = None
        start += count
    return all(attributes[name] is not None for name in counts)
