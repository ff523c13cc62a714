"""The words and tones that pages use."""

from attribution.analysis.coordination.flags import Family
from attribution.analysis.coordination.model import Status

FAMILIES = {
    Family.GAP: "Gaps",
    Family.CONFLICT: "Conflicts",
    Family.LIVENESS: "Liveness",
    Family.DELIVERY: "Delivery",
    Family.HANDOFF: "Hand-offs",
    Family.HUMAN: "Waiting",
    Family.OTHER: "Other",
}
# A word, a tone and an icon.
STATUSES = {
    Status.DONE: ("Done", "good", "check"),
    Status.TWICE: ("Done twice", "warn", "copy"),
    Status.DROPPED: ("Dropped", "bad", "unlink"),
    Status.FAILED: ("Failed", "bad", "x"),
    Status.WAITING: ("Waits for a person", "info", "waiting"),
    Status.BLOCKED: ("Blocked", "warn", "pause"),
    Status.OPEN: ("Not finished", "neutral", "clock"),
    Status.SKIPPED: ("Left on purpose", "neutral", "minus"),
    Status.UNKNOWN: ("Unknown", "neutral", "unknown"),
}
STATES = {
    "WAITING_FOR_INPUT": "Input",
    "WAITING_FOR_CONFIRMATION": "Confirmation",
    "HUMAN_REQUIRED": "Takeover",
    "HUMAN_TAKEOVER": "Taken over",
    "RUNNING": "Left running",
}
STATE_MEANINGS = {
    "WAITING_FOR_INPUT": "need an answer",
    "WAITING_FOR_CONFIRMATION": "need an approval",
    "HUMAN_REQUIRED": "need a person to step in",
    "HUMAN_TAKEOVER": "are with a person",
    "RUNNING": "outlasted their run",
}
