"""Turns the groups that the OIDC provider reports into memberships."""

from django.db import transaction
from django.http import HttpRequest

from attribution.projects import departures
from attribution.projects.models import ApiKey, GroupRole, Identity, Membership, Project, Role


def roles_for(groups: list[str]) -> dict[int, Role]:
    """The highest role that the groups give, by project id."""
    folded = {group.casefold() for group in groups}
    matching = [rule for rule in GroupRole.objects.all() if rule.group.casefold() in folded]
    return {rule.project_id: Role(rule.role) for rule in sorted(matching, key=lambda rule: Role(rule.role).rank)}


def apply(identity: Identity) -> None:
    """A membership that came by invitation is left as it is."""
    roles = roles_for(identity.groups)
    Membership.objects.filter(user=identity.user, from_groups=True).exclude(project__in=roles).delete()
    for project_id, role in roles.items():
        membership, _ = Membership.objects.get_or_create(
            user=identity.user, project_id=project_id, defaults={"role": role, "from_groups": True}
        )
        Membership.objects.filter(pk=membership.pk, from_groups=True).update(role=role)


@transaction.atomic
def set_role(
    project: Project, group: str, role: Role | None, by: HttpRequest | str = "Backtrail", keep_keys: bool = False
) -> list[ApiKey]:
    """`role=None` withdraws the group's access, at once for known users. Returns the revoked keys."""
    # Not `iexact`, which in SQLite knows only ASCII letters.
    for rule in GroupRole.objects.filter(project=project):
        if rule.group.casefold() == group.casefold():
            rule.delete()
    if role:
        project.group_roles.create(group=group, role=role)
    revoked = []
    for identity in Identity.objects.select_related("user"):
        if group.casefold() in map(str.casefold, identity.groups):
            with departures.reviewing(identity.user, by, keep_keys) as theirs:
                apply(identity)
            revoked += theirs
    return revoked
