"""What a server needs before its first visitor."""

import logging
import re
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from attribution.projects import keys, links, tokens
from attribution.projects.models import DEFAULT_SLUG, ApiKey, OneTimeLink, Project, Scope

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FirstStart:
    project: Project
    # Given while no admin account exists.
    setup_path: str | None
    # Given once, by the start that created the project.
    ingest_key: str | None


def prepare(bootstrap_key: str) -> FirstStart:
    """Safe to call at every start, and from several processes at once."""
    bootstrap_key = bootstrap_key.strip()
    if bootstrap_key and not re.fullmatch(r"[!-~]{16,}", bootstrap_key):
        raise ImproperlyConfigured(
            "BACKTRAIL_BOOTSTRAP_KEY needs at least 16 ASCII characters and no spaces. Try: openssl rand -hex 20"
        )
    with transaction.atomic():
        # The row lock makes concurrent starts take turns.
        project, created = Project.objects.select_for_update().get_or_create(
            slug=DEFAULT_SLUG, defaults={"name": "Default"}
        )
        if bootstrap_key:
            _register(project, bootstrap_key)
        ingest_key = keys.issue(project, "First ingest key", Scope.INGEST)[1] if created else None
        setup_path = None if has_admin() else f"/setup/{links.create(OneTimeLink.Purpose.SETUP)}"
    keys.forget_cached()
    return FirstStart(project, setup_path, ingest_key)


@transaction.atomic
def create_admin(user: User) -> bool:
    """Saves the account as the server's first admin. False if somebody else was first."""
    # Links from several starts can be in use at once, so they share one lock.
    Project.objects.select_for_update().get(slug=DEFAULT_SLUG)
    if has_admin():
        return False
    user.is_superuser = True
    user.save()
    OneTimeLink.objects.filter(purpose=OneTimeLink.Purpose.SETUP).delete()
    return True


def has_admin() -> bool:
    return User.objects.filter(is_superuser=True, is_active=True).exists()


def _register(project: Project, secret: str) -> None:
    """A revoked bootstrap key stays revoked, so that a restart cannot bring back a leaked one."""
    digest = tokens.digest(secret)
    project.keys.filter(from_environment=True, revoked_at=None).exclude(digest=digest).delete()
    key, _ = ApiKey.objects.get_or_create(
        digest=digest,
        defaults={
            "project": project,
            "name": "BACKTRAIL_BOOTSTRAP_KEY",
            "scope": Scope.ADMIN,
            "prefix": secret[:3],
            "from_environment": True,
        },
    )
    if key.revoked_at:
        logger.warning("BACKTRAIL_BOOTSTRAP_KEY holds a key that was revoked, and stays so. Give it a new value.")
