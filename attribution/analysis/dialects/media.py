"""Images, audio and files. Each is read as a marker, so that its bytes are never taken for words."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ingest.records import Span

MARKER = re.compile(r"\[(image|audio|video|file) not shown\]")

_BLOCK_TYPES = re.compile(
    r"(?:input_|output_)?(?:image|audio|video|file|document)(?:[-_](?:url|data|file|id))?"
    r"|blob|uri|binary|media|computer_screenshot|container_upload"
)
# Gemini's and Bedrock's blocks have no type, and are known by their one key.
UNTYPED_KEYS = ("inline_data", "inlineData", "file_data", "fileData", "image", "document", "video", "audio")
_DESCRIPTIONS = ("type", "block_type", "modality", "mime_type", "mimeType", "media_type", "mediaType")
_MODALITY = re.compile(r"image|audio|video")

# How PNG, JPEG, GIF, PDF, RIFF and MP3 files begin in base64.
_SIGNATURES = {
    "iVBORw0KGgo": "image",
    "/9j/4": "image",
    "R0lGOD": "image",
    "JVBERi0": "file",
    "UklGR": "file",
    "SUQzB": "audio",
}
# Each marker must hold one of these rare characters, since one character is much faster to search for.
_HINTS = [(char, [hint for hint in (";base64,", *_SIGNATURES) if char in hint]) for char in ";/GJQ"]
SHORTEST_BASE64 = 64
# Looks only at every 256th character, which no run of 384 can slip past.
_LONG_RUN = re.compile(r"(?:.{256})*?[A-Za-z0-9+/]{128}.", re.S)
_ENCODED = re.compile(
    r"data:(?P<type>[\w.+-]{0,40})[\w/.+;=-]{0,120};base64,[A-Za-z0-9+/]*={0,2}"
    rf"|(?<![A-Za-z0-9+/])(?:(?P<signature>{'|'.join(_SIGNATURES)})[A-Za-z0-9+/]{{40,}}|[A-Za-z0-9+/]{{384,}})={{0,2}}"
)
_MIXED = tuple(map(re.compile, ("[a-z]", "[A-Z]", r"[\d+/]")))
# Only formats that cannot hold a script. Inside JSON, a slash may be escaped.
_IMAGE_TYPES = {"iVBORw0KGgo": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
_IMAGE = re.compile(r"(?<![A-Za-z0-9+/])(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR.{7}RUJQ)[A-Za-z0-9+/]{24,}+")


class Image(NamedTuple):
    media_type: str
    base64: str  # Without its padding.


def images_in(span: Span) -> list[Image]:
    """Each image whose bytes the span holds, once."""
    texts = _strings([span.attributes, *(event.attributes for event in span.events)])
    holding = (text.replace("\\/", "/") for text in texts if any(start.strip("/") in text for start in _IMAGE_TYPES))
    found = dict.fromkeys(encoded for text in holding for encoded in _IMAGE.findall(text))
    return [Image(kind, one) for one in found for start, kind in _IMAGE_TYPES.items() if one.startswith(start)]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def marker_for(block: dict[str, Any]) -> str:
    """Empty unless the block of a message is an image, a recording or a file."""
    kind = block.get("type") or block.get("block_type")
    if isinstance(kind, str):
        key, is_media = kind, kind != "text" and _BLOCK_TYPES.fullmatch(kind) is not None
    else:
        key = next((key for key in UNTYPED_KEYS if isinstance(block.get(key), dict)), "")
        is_media = bool(key)
    if not is_media:
        return ""
    inner = block[key] if isinstance(block.get(key), dict) else {}
    return _marker(" ".join([key, *(str(part.get(name))[:40] for part in (block, inner) for name in _DESCRIPTIONS)]))


def without_base64(text: str) -> str:
    """Replaces base64 with markers.

    A full search is slow, so first look for known prefixes and sample for long runs.
    """
    for char, hints in _HINTS:
        if char in text:
            for hint in hints:
                if hint in text:
                    return _ENCODED.sub(_replacement, text)
    return _ENCODED.sub(_replacement, text) if _LONG_RUN.match(text) else text


def _replacement(match: re.Match[str]) -> str:
    if match["type"] is not None or match["signature"]:
        return _marker(match["type"] or _SIGNATURES.get(match["signature"], ""))
    # Hexadecimal, a gene sequence and a repeated letter are text.
    return _marker("") if all(kind.search(match[0]) for kind in _MIXED) else match[0]


def _marker(description: str) -> str:
    modality = _MODALITY.search(description)
    return f"[{modality[0] if modality else 'file'} not shown]"
