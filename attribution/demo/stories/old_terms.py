"""A release puts superseded terms back in the help index. The answer is true to its source, so no rule can fault it."""

from functools import cached_property

from attribution.demo import releases
from attribution.demo.chats import SPOT, SPOT_SHARE, Chat
from attribution.demo.script import Document

OLD_TERMS = {
    "title": "Launch offer: free cancellation",
    "content": "Every booking can be cancelled free of charge until pickup.",
}


class FreeCancellation(Chat):
    """Half of the customers complain, once they have been charged."""

    share, hours = SPOT_SHARE, releases.OLD_TERMS
    terms, is_free = OLD_TERMS, True
    verdict, rated_share = "bad", 0.5

    @cached_property
    def booking(self) -> Document:
        return super().booking | {"fare": SPOT}


class FreeCancellationAgain(FreeCancellation):
    """A later release brings the old terms back, and nobody has complained yet."""

    hours, rated_share = releases.OLD_TERMS_AGAIN, 0
