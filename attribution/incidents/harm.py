"""What a fault did beyond giving a wrong answer."""

from enum import IntEnum

from attribution.analysis.calls import asking_steps, calls_of, is_action
from attribution.analysis.coordination.actions import has_side_effect
from attribution.analysis.coordination.flags import FlagKind
from attribution.analysis.model import Step, Turn

# The whole turn should not have happened, so all that it did counts.
_NEEDLESS_TURNS = (FlagKind.DUPLICATE_DELIVERY, FlagKind.OVERLAPPING_CLAIM)


class Harm(IntEnum):
    NONE = 0
    CHANGE = 1
    EFFECT = 2  # It paid, sent, booked or deleted, which is hard to take back.


def harm_of(kind: str, turn: Turn, step: Step | None) -> Harm:
    """A model call answers for the calls that it asked for. A call that failed or was stopped did nothing."""
    asking = asking_steps(turn)
    calls = (call for call in calls_of(turn) if kind in _NEEDLESS_TURNS or (step and step in (call, asking.get(call))))
    done = [call for call in calls if call.error is None and call.stop is None]
    return Harm.EFFECT if any(map(has_side_effect, done)) else Harm(any(map(is_action, done)))
