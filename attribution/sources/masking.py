"""Applies each project's masking rules and erased traces to everything that is kept of its input."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from django.http import HttpRequest

from attribution.projects import audit
from attribution.sources.deleted_traces import REASON, Erased
from attribution.sources.models import Masking
from ingest.compression import sniff_encoding
from ingest.decoded import Decoded
from ingest.masking import Masker
from ingest.masking.masker import MASK

# Bounds how long another process goes by the old rules.
CACHE_SECONDS = 2.0


class _InForce(NamedTuple):
    read_at: float
    masker: Masker
    erased: Erased


_recent: dict[int, _InForce] = {}


@dataclass(frozen=True)
class Trial:
    pieces: list[tuple[str, str]]  # Text that was left, and the mask after it.

    @property
    def masks(self) -> int:
        return len(self.pieces) - 1


def rules_of(project_id: int) -> Masking:
    return Masking.objects.get_or_create(project_id=project_id)[0]


def save(by: HttpRequest, rules: Masking) -> None:
    rules.save()
    _recent.pop(rules.project_id, None)
    audit.record(
        by,
        "changed masking",
        rules.project,
        credentials=rules.credentials,
        ready_patterns=", ".join(rules.ready_patterns),
        patterns=len(rules.patterns),  # A pattern may spell out the very thing that it hides.
        drop_content=rules.drop_content,
    )


def masker(project_id: int) -> Masker:
    return _in_force(project_id).masker


def stored_forms(project_id: int, text: str) -> list[str]:
    """What a text may have become: itself, masked by the rules in force, or masked whole by earlier ones."""
    if not (text := text.strip()):
        return [text]
    in_force = masker(project_id)
    return sorted({text, in_force.text(text), in_force.mask_of(text)})


def erased(project_id: int) -> Erased:
    return _in_force(project_id).erased


def admit(project_id: int, decoded: Decoded) -> None:
    """Drops the records of deleted traces from `decoded`, and masks the rest and the reasons."""
    _, in_force, gone = _in_force(project_id)
    kept = gone.left_of(decoded.records)
    if dropped := len(decoded.records) - len(kept):
        decoded.reject(REASON, count=dropped)
    decoded.records, decoded.reasons = in_force.records(kept), [in_force.reason(text) for text in decoded.reasons]


def reason(project_id: int, text: str) -> str:
    """Masks a reason for rejection, which may quote the input."""
    return masker(project_id).reason(text)


def raw_copy(project_id: int, data: bytes) -> bytes:
    """What may be kept of input that could not be read: nothing, if it cannot be searched for secrets."""
    (_, in_force, gone), text = _in_force(project_id), data.decode(errors="replace")
    # 0x12 is the protobuf tag of an attribute's value, and NUL suggests UTF-16.
    is_binary = b"\x12" in data or b"\0" in data
    opaque = sniff_encoding(data) != "identity" or (is_binary and in_force.may_miss_in(data))
    if in_force.drop_content or opaque or gone.named_in(text):
        return b""
    masked = in_force.text(text)
    return data if masked == text else masked.encode()


def try_out(rules: Masking, sample: str) -> Trial:
    masked = _masker(rules).text(sample)
    return Trial(list(zip(MASK.split(masked), [*MASK.findall(masked), ""], strict=True)))


def _in_force(project_id: int) -> _InForce:
    """Raises the database's error when the rules cannot be read, so that nothing is stored unmasked."""
    now, cached = time.monotonic(), _recent.get(project_id)
    if cached is None or now - cached.read_at > CACHE_SECONDS:
        rules = rules_of(project_id)
        gone = Erased(rules) if cached is None else cached.erased
        gone.catch_up()
        cached = _recent[project_id] = _InForce(now, _masker(rules), gone)
    return cached


def _masker(rules: Masking) -> Masker:
    return Masker(rules.hash_key.encode(), rules.credentials, rules.patterns, rules.drop_content, rules.ready_patterns)
