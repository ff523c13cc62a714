from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.db import models, transaction
from django.utils import timezone

DEFAULT_SLUG = "default"


class Role(models.TextChoices):
    """Listed from the least to the most trusted."""

    VIEWER = "viewer"
    RESPONDER = "responder"
    ADMIN = "admin"

    @property
    def rank(self) -> int:
        return list(Role).index(self)

    def includes(self, other: "Role") -> bool:
        return self.rank >= other.rank


class Scope(models.TextChoices):
    INGEST = "ingest"
    READ = "read"
    ADMIN = "admin"


class ProjectQuerySet(models.QuerySet["Project"]):
    def visible_to(self, user: User | AnonymousUser) -> "ProjectQuerySet":
        if not user.is_authenticated:
            return self.none()
        return self.all() if user.is_superuser else self.filter(memberships__user=user)


class Project(models.Model):
    # Rows in ClickHouse carry this id, so it is small and never reused.
    id = models.AutoField(primary_key=True)
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=100)
    simulated = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        ordering = ["simulated", "name", "id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/p/{self.slug}/"

    @transaction.atomic
    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        remains, _ = DeletedProject.objects.get_or_create(slug=self.slug)
        self.audit_entries.update(project=None, deleted_project=remains)
        return super().delete(*args, **kwargs)

    def role_of(self, user: User) -> Role | None:
        if user.is_superuser:
            return Role.ADMIN
        membership = self.memberships.filter(user=user).first()
        return Role(membership.role) if membership else None


class DeletedProject(models.Model):
    """Reserves a deleted project's slug, which its watched folder and the links in its alerts still use."""

    slug = models.SlugField(primary_key=True)

    def __str__(self) -> str:
        return self.slug


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)
    # Granted by a group of the identity provider, and so reviewed at every sign-on.
    from_groups = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership_a_project")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"


class ApiKey(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="keys")
    name = models.CharField(max_length=100)
    scope = models.CharField(max_length=10, choices=Scope)
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    from_environment = models.BooleanField(default=False)
    # A key made with another key has that one's author. Empty for the keys that the server made.
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="api_keys")
    # Requests a second. Empty means the server's default.
    rate_limit = models.PositiveIntegerField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    def allows(self, scope: Scope | str) -> bool:
        return self.scope in (scope, Scope.ADMIN)


class OneTimeLink(models.Model):
    """A secret address that sets up the first account, or invites someone to a project."""

    class Purpose(models.TextChoices):
        SETUP = "setup"
        INVITATION = "invitation"

    purpose = models.CharField(max_length=10, choices=Purpose)
    digest = models.CharField(max_length=64, unique=True)
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role, blank=True)
    note = models.CharField(max_length=100, blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.note or self.purpose


class Identity(models.Model):
    """Ties an account to a subject of the OIDC provider. Names and addresses change hands; subjects don't."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    # As of the last sign-on.
    groups = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_a_subject")]

    def __str__(self) -> str:
        return self.subject


class GroupRole(models.Model):
    """Gives a role in a project to everyone in a group of the OIDC provider."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="group_roles")
    group = models.CharField(max_length=255)
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        ordering = ["group"]
        constraints = [models.UniqueConstraint(fields=["project", "group"], name="one_role_a_group")]

    def __str__(self) -> str:
        return self.group


class LoginAttempt(models.Model):
    """A password that was tried and has not proved right. Stored, so that all web processes share the count."""

    username_digest = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.address} at {self.at}"


class AuditEntry(models.Model):
    """Names are kept as text, so that an entry outlives its actor and its target."""

    # Empty for what concerns the whole server, such as a login, and once the project is deleted.
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="audit_entries")
    deleted_project = models.ForeignKey(DeletedProject, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=200)
    address = models.CharField(max_length=64, blank=True)
    action = models.CharField(max_length=200)
    target = models.CharField(max_length=200, blank=True)
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.target}"
