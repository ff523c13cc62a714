import math
from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.models import User
from django.utils import timezone
from django.utils.text import slugify

from attribution.projects import audit, login_limits
from attribution.projects.addresses import client_address
from attribution.projects.models import DeletedProject, Project, Role, Scope

PASSWORD_HELP = "At least 10 characters, and not a common one."
MAX_RATE_LIMIT = 1_000_000


class LoginForm(auth_forms.AuthenticationForm):
    error_messages = {**auth_forms.AuthenticationForm.error_messages, "invalid_login": "Wrong username or password."}
    retry_after = 0

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        typed = self.cleaned_data["username"]
        self.retry_after = login_limits.retry_after(typed, client_address(self.request), timezone.now())
        if self.retry_after:
            raise forms.ValidationError(f"Too many tries. Try again in {math.ceil(self.retry_after / 60)} min.")
        account = User.objects.filter(username__iexact=typed).first()
        if account:
            self.cleaned_data["username"] = account.username
        try:
            cleaned = super().clean()
        except forms.ValidationError:
            if account:
                audit.record(self.request, "gave a wrong password for", account)
            raise
        login_limits.forgive(typed)
        return cleaned


class AccountForm(auth_forms.UserCreationForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = "A name or an email address, without spaces."
        self.fields["password1"].help_text = PASSWORD_HELP
        self.fields["password2"].label, self.fields["password2"].help_text = "Password again", ""


class PasswordForm(auth_forms.PasswordChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = PASSWORD_HELP
        self.fields["new_password2"].label, self.fields["new_password2"].help_text = "New password again", ""


class ProjectForm(forms.Form):
    name = forms.CharField(max_length=100)

    def free_slug(self) -> str:
        wanted = slugify(self.cleaned_data["name"])[:40] or "project"
        # `--demo` fills the project at "demo", and must never find real data there.
        taken = {
            "demo",
            *Project.objects.values_list("slug", flat=True),
            *DeletedProject.objects.values_list("slug", flat=True),
        }
        candidates = [wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 2))]
        return next(slug for slug in candidates if slug not in taken)


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=Role, initial=Role.VIEWER)


class InvitationForm(RoleForm):
    note = forms.CharField(label="Who it is for", max_length=100, required=False)
    field_order = ["note", "role"]


class GroupRoleForm(RoleForm):
    group = forms.CharField(max_length=255)
    field_order = ["group", "role"]


class KeyForm(forms.Form):
    name = forms.CharField(max_length=100, widget=forms.TextInput({"placeholder": "Where it will be used"}))
    scope = forms.ChoiceField(
        choices=[(Scope.INGEST, "Ingest: send data"), (Scope.READ, "Read: query the API"), (Scope.ADMIN, "Admin: all")]
    )
    rate_limit = forms.IntegerField(
        label="Requests per second",
        min_value=1,
        max_value=MAX_RATE_LIMIT,
        required=False,
        widget=forms.NumberInput({"placeholder": "Server default"}),
    )
