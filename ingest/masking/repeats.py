"""Masks a long text once, and each message of a history once, however many model calls repeat it."""

from collections.abc import Callable
from hashlib import sha256

import msgspec

from ingest.records import Event, Span

LONG_CHARS = 1024
MOST_BYTES, _BYTES_AN_ENTRY = 16 * 2**20, 120

_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Repeats:
    """A cache of masked texts by digest, so it holds no secrets. It is emptied when full."""

    def __init__(self) -> None:
        self._masked: dict[bytes, bytes] = {}  # Empty for a text that stays as it is.
        self._size = 0

    def masked(self, text: str, rules: bytes, mask: Callable[[str], str]) -> str:
        """`rules` is a digest of every setting that `mask` depends on."""
        data, parts, copied, end = text.encode(), list[bytes](), 0, 0
        for piece in _objects_in(data) or [data]:
            # Only commas and spaces lie between two objects.
            start = data.index(piece[:1], end)
            end = start + len(piece)
            if masked := self._once(piece, rules, mask):
                parts += data[copied:start], masked
                copied = end
        return b"".join([*parts, data[copied:]]).decode() if parts else text

    def _once(self, piece: bytes, rules: bytes, mask: Callable[[str], str]) -> bytes:
        if (found := self._masked.get(key := sha256(rules + piece).digest())) is None:
            found = b"" if (masked := mask(plain := piece.decode())) == plain else masked.encode()
            self._size += len(found) + _BYTES_AN_ENTRY
            if self._size > MOST_BYTES:
                self._masked, self._size = {}, 0
            else:
                self._masked[key] = found
        return found


def without_repeats(records: list[Span | Event]) -> list[Span | Event]:
    """For the quick scan: the records less the long text that each repeats from the last with the same attribute."""
    latest: dict[str, str] = {}
    thinned = []
    for record in records:
        added = {}
        for name, text in record.attributes.items():
            if type(text) is str and len(text) >= LONG_CHARS:
                added[name], latest[name] = _added(text, latest.get(name, "")), text
        thinned.append(msgspec.structs.replace(record, attributes=record.attributes | added) if added else record)
    return thinned


def _added(text: str, last: str) -> str:
    if text == last:
        return ""
    if last.endswith("}]") and text.startswith(last[:-1]):
        # Only a URL's password can run on past that brace, and it holds no quotation mark.
        return text[max(last.rfind('"'), 0) :]
    return text


def _objects_in(data: bytes) -> list[bytes]:
    """Empty unless `data` is a JSON list of objects."""
    try:
        items = list(map(bytes, _split_list(data)))
    except (msgspec.DecodeError, RecursionError):
        return []
    return items if all(item.startswith(b"{") for item in items) else []
