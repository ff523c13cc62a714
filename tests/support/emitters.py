"""Runs recorded from tracing libraries. See tests/fixtures/emitters/README.md."""

from functools import cache
from pathlib import Path

import msgspec
import zstandard

from ingest.records import Records

FOLDER = Path(__file__).parent.parent / "fixtures" / "emitters"
EMITTERS = sorted(path.name.removesuffix(".json.zst") for path in FOLDER.glob("*.json.zst"))


class Emitted(msgspec.Struct):
    """Shared between tests: never change one in place."""

    name: str
    records: Records
    result: str
    answers: dict[str, str]  # By worker.
    input_tokens: int
    output_tokens: int
    cached_tokens: int


class _File(msgspec.Struct):
    runs: list[Emitted]


@cache
def emitted(emitter):
    """The runs of one file, by name."""
    packed = zstandard.decompress((FOLDER / f"{emitter}.json.zst").read_bytes())
    return {run.name: run for run in msgspec.json.decode(packed, type=_File).runs}
