"""Checks one trajectory, and gives its records. Equal content gives the same trace, so a second import adds nothing."""

import time
from collections.abc import Collection
from typing import Any

import msgspec

from ingest.decoded import Decoded, UndecodableError
from ingest.json_text import json_text
from ingest.records import Records
from ingest.trajectories.annotations import annotate
from ingest.trajectories.names import DOCUMENT_KEY
from ingest.trajectories.shape import Annotations, Trajectory
from ingest.trajectories.spans import Script
from ingest.values import MAX_TEXT_CHARS, clean_json, content_id

MAX_STEPS = 20_000


def is_trajectory(keys: Collection[str]) -> bool:
    return any(key in keys for key in ("trajectory_id", "global_goal", "coordination_annotations", "agents"))


def decode_trajectory(document: Any) -> Decoded:
    """Raises UndecodableError with the path of the field at fault."""
    if not isinstance(document, dict):
        raise UndecodableError("A trajectory must be a JSON object")
    warnings: list[str] = []
    document = clean_json(document, warnings)
    try:
        trajectory = msgspec.convert(document, Trajectory, strict=False)
    except msgspec.ValidationError as error:
        raise UndecodableError(f"Not a valid trajectory: {error}") from None
    if not trajectory.agents:
        raise UndecodableError("Not a valid trajectory: `agents` is empty")
    text = json_text(document)
    if len(text) > MAX_TEXT_CHARS or sum(len(agent.steps or ()) + 1 for agent in trajectory.agents) > MAX_STEPS:
        raise UndecodableError(f"A trajectory may have up to {MAX_STEPS:,} steps and {MAX_TEXT_CHARS:,} characters")
    script = Script(trajectory, content_id("trajectory", document), time.time_ns())
    root = script.write()
    root.attributes[DOCUMENT_KEY] = text
    events = annotate(root, script.turns, trajectory.coordination_annotations or Annotations())
    return Decoded(Records(script.spans, events), reasons=warnings)
