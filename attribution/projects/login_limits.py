"""Slows password guessing. The tightest limit is on a name and address together, so a stranger can't use it to lock
the owner out."""

import math
from datetime import datetime, timedelta

from django.db.models import Q

from attribution.projects import tokens
from attribution.projects.models import LoginAttempt

WINDOW = timedelta(minutes=5)
TRIES_FOR_NAME_AT_ADDRESS = 5
TRIES_FOR_NAME = 30
TRIES_FOR_ADDRESS = 50


def retry_after(username: str, address: str, now: datetime) -> int:
    """Counts one try. Returns 0 if the password may be checked, else the seconds to wait."""
    LoginAttempt.objects.filter(at__lte=now - WINDOW).delete()
    # Stored before it is judged, so that parallel guesses see each other.
    attempt = LoginAttempt.objects.create(username_digest=_digest(username), address=address, at=now)
    others = LoginAttempt.objects.exclude(pk=attempt.pk).order_by("-at").values_list("at", flat=True)
    same_name, same_address = Q(username_digest=attempt.username_digest), Q(address=address)
    limits = (
        (same_name & same_address, TRIES_FOR_NAME_AT_ADDRESS),
        (same_name, TRIES_FOR_NAME),
        (same_address, TRIES_FOR_ADDRESS),
    )
    blocking = [at for alike, limit in limits for at in others.filter(alike)[limit - 1 : limit]]
    if not blocking:
        return 0
    attempt.delete()
    return math.ceil((max(blocking) + WINDOW - now).total_seconds())


def forgive(username: str) -> None:
    LoginAttempt.objects.filter(username_digest=_digest(username)).delete()


def _digest(username: str) -> str:
    # Hashed, because people sometimes type their password as the username.
    return tokens.digest(username.casefold())
