from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from attribution.projects import departures, groups, links
from attribution.projects.models import ApiKey, Membership, OneTimeLink, Project, Role
from attribution.projects.pages import ProjectRequest


def invite(project: Project, role: Role, note: str, by: User) -> str:
    """Returns the path of a link that works once."""
    token = links.create(OneTimeLink.Purpose.INVITATION, project=project, role=role, note=note, created_by=by)
    return f"/join/{token}"


def find_invitation(token: str) -> OneTimeLink | None:
    """An invitation lapses when its author stops being an admin, so that nobody keeps a way back in."""
    link = links.find(OneTimeLink.Purpose.INVITATION, token)
    if link and link.project and link.created_by and link.project.role_of(link.created_by) is Role.ADMIN:
        return link
    return None


@transaction.atomic
def accept(invitation: OneTimeLink, user: User) -> bool:
    """Saves a new account, and never lowers a role. False if somebody else used the link first."""
    if not links.claim(invitation):
        return False
    if user.pk is None:
        user.save()
    membership, _ = Membership.objects.get_or_create(
        project=invitation.project, user=user, defaults={"role": invitation.role}
    )
    if not Role(membership.role).includes(Role(invitation.role)):
        membership.role, membership.from_groups = invitation.role, False
        membership.save()
    return True


@transaction.atomic
def change_role(membership: Membership, role: Role | None, by: ProjectRequest, keep_keys: bool) -> list[ApiKey]:
    """`role=None` removes the member. Returns the keys that were revoked."""
    # The lock keeps two admins from removing each other at the same moment.
    project = Project.objects.select_for_update().get(pk=membership.project_id)
    if membership.from_groups:
        raise ValidationError(f"{membership.user} has this role through a group. Change the group's role instead.")
    other_admins = project.memberships.filter(role=Role.ADMIN, user__is_active=True).exclude(pk=membership.pk)
    if membership.role == Role.ADMIN and role is not Role.ADMIN and not (by.user.is_superuser or other_admins.exists()):
        raise ValidationError(f"{membership.user} is the project's last admin. Make someone else an admin first.")
    with departures.reviewing(membership.user, by, keep_keys) as revoked:
        if role is None:
            membership.delete()
        else:
            membership.role = role
            membership.save(update_fields=["role"])
    return revoked


@transaction.atomic
def change_group_role(group: str, role: Role | None, by: ProjectRequest, keep_keys: bool) -> list[ApiKey]:
    """As `change_role`, for everyone in a group of the OIDC provider."""
    project = Project.objects.select_for_update().get(pk=by.project.pk)
    revoked = groups.set_role(project, group, role, by, keep_keys)
    if not (by.user.is_superuser or project.memberships.filter(role=Role.ADMIN, user__is_active=True).exists()):
        raise ValidationError(f"The project's last admin has that role through {group}. Make someone else one first.")
    return revoked
