"""Revokes keys and invitations, and tells other apps, when a person loses a role."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest

from attribution import extensions
from attribution.projects import audit, keys
from attribution.projects.models import ApiKey, Project, Role, Scope


@contextmanager
def reviewing(user: User, by: HttpRequest | str, keep_keys: bool = False) -> Iterator[list[ApiKey]]:
    """Wraps any change to a person's roles. After the block, the yielded list holds the revoked keys."""
    revoked: list[ApiKey] = []
    with transaction.atomic():
        before = _roles(user)
        yield revoked
        after = _roles(user)
        for project, former in before.items():
            if (role := after.get(project)) and role.includes(former):
                continue
            project.invitations.filter(created_by=user).delete()
            if not keep_keys:
                revoked += _revoke_keys(project, user, role, former, by)
            extensions.extension(extensions.ROLE_LOWERED)(project, user, role)
    if revoked:
        # A request may have cached one again before the revocation was committed.
        transaction.on_commit(keys.forget_cached)


def _roles(user: User) -> dict[Project, Role]:
    if User.objects.filter(pk=user.pk, is_superuser=True).exists():
        return dict.fromkeys(Project.objects.all(), Role.ADMIN)
    return {held.project: Role(held.role) for held in user.memberships.select_related("project")}


def _revoke_keys(project: Project, user: User, role: Role | None, former: Role, by: HttpRequest | str) -> list[ApiKey]:
    """Someone who stays as a member loses only the keys that would let them go on acting as an admin."""
    if role and former is not Role.ADMIN:
        return []
    own = project.keys.filter(created_by=user, revoked_at=None)
    found = list((own.filter(scope=Scope.ADMIN) if role else own).order_by("name", "id"))
    for key in found:
        keys.revoke(key)
        audit.record(by, "revoked key", key, project=project, because=f"{user} lost the {former} role")
    return found
