"""Issues, checks and revokes API keys."""

import time
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from attribution.jobs.bookkeeping import save_soon
from attribution.projects import tokens
from attribution.projects.models import ApiKey, Project, Scope

# Bounds how long another process honours a revoked key.
CACHE_SECONDS = 2.0
LAST_USED_PRECISION = timedelta(minutes=1)

_recent: dict[str, tuple[float, ApiKey]] = {}


def issue(
    project: Project, name: str, scope: Scope | str, rate_limit: int | None = None, by: User | None = None
) -> tuple[ApiKey, str]:
    """Returns the key and its secret, which is not stored."""
    secret = f"bt_{tokens.generate()}"
    key = project.keys.create(
        name=name,
        scope=Scope(scope),
        rate_limit=rate_limit,
        prefix=secret[:9],
        digest=tokens.digest(secret),
        created_by=by,
    )
    return key, secret


def authenticate(authorization_header: str) -> ApiKey | None:
    """Raises the database's error when the key cannot be checked: that calls for a 503, never a 401."""
    # OTEL_EXPORTER_OTLP_HEADERS spells the space as %20, and Claude Code sends that as it stands.
    scheme, _, secret = authorization_header.strip().replace("%20", " ", 1).partition(" ")
    if scheme.lower() != "bearer":
        return None
    digest, now, recent = tokens.digest(secret.strip()), time.monotonic(), _recent
    if (cached := recent.get(digest)) and now - cached[0] < CACHE_SECONDS:
        return cached[1]
    key = ApiKey.objects.select_related("project").filter(digest=digest, revoked_at=None).first()
    if key:
        recent[digest] = now, key
        _note_use(key)
    return key


def revoke(key: ApiKey) -> None:
    key.revoked_at = key.revoked_at or timezone.now()
    key.save(update_fields=["revoked_at"])
    forget_cached()


def forget_cached() -> None:
    # Replaced, not cleared: a look-up that began before the change then stores its stale key in the old dict.
    global _recent
    _recent = {}


def _note_use(key: ApiKey) -> None:
    now = timezone.now()
    if key.last_used_at is None or abs(now - key.last_used_at) > LAST_USED_PRECISION:
        save_soon((ApiKey, key.pk), lambda: ApiKey.objects.filter(pk=key.pk).update(last_used_at=now))
