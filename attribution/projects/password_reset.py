"""Recovery of an account by whoever runs the server."""

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from attribution.projects import audit, login_limits
from attribution.projects.models import Identity


def account_to_reset(username: str, as_admin: bool) -> User:
    user = User.objects.filter(username__iexact=username).first()
    if user and Identity.objects.filter(user=user).exists():
        raise ValidationError(f"{user} signs on through the OIDC provider, and has no password here.")
    if user is None and as_admin:
        user = User(username=username)
        user.clean_fields(exclude=["password"])
    if user is None:
        admins = ", ".join(User.objects.filter(is_superuser=True).values_list("username", flat=True)) or "none"
        raise ValidationError(f"There is no account {username!r}. Server admins: {admins}. --admin would create it.")
    return user


def reset(user: User, password: str, as_admin: bool) -> None:
    """Django ties sessions to the password, so this also logs the account out everywhere."""
    validate_password(password, user)
    user.set_password(password)
    user.is_superuser |= as_admin
    user.save()
    login_limits.forgive(user.username)
    audit.record("the command line", "reset the password of", user, server_admin=user.is_superuser)
