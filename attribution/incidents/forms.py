import secrets
from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict

from attribution.analysis.guards.guard import FIELDS, GuardError
from attribution.analysis.lineage.combinations import DIMENSIONS
from attribution.incidents.guards.trials import usable_guard
from attribution.projects.models import Project

MAX_COMMENT = 10_000
MAX_VERSION = 200
SNOOZES = {
    "1 hour": timedelta(hours=1),
    "8 hours": timedelta(hours=8),
    "1 day": timedelta(days=1),
    "1 week": timedelta(weeks=1),
}


class CommentForm(forms.Form):
    text = forms.CharField(label="Comment", max_length=MAX_COMMENT)


class ResolveForm(forms.Form):
    dimension = forms.ChoiceField(
        label="Fixed by a change of",
        choices=[(name, name.replace("_", " ").capitalize()) for name in DIMENSIONS],
        required=False,
    )
    version = forms.CharField(
        label="To version",
        max_length=MAX_VERSION,
        required=False,
        help_text="Runs that still use an older version will not reopen the incident.",
        widget=forms.TextInput({"list": "versions-seen"}),
    )
    upcoming = forms.BooleanField(label="Upcoming: no run has used it yet", required=False)
    note = forms.CharField(max_length=MAX_COMMENT, required=False)

    def clean(self) -> None:
        if self.cleaned_data.get("version") and not self.cleaned_data.get("dimension"):
            self.add_error("dimension", "Say which kind of version holds the fix.")


class FindingForm(forms.Form):
    worker = forms.CharField(required=False, strip=False)
    field = forms.CharField(required=False, strip=False)
    kind = forms.CharField(max_length=100)


class ProfileForm(forms.Form):
    worker = forms.CharField(max_length=500, strip=False, widget=forms.HiddenInput)
    owner = forms.CharField(max_length=200, required=False, help_text="A team or a person. Alert rules route by it.")
    # Not a URLField, which refuses intranet hosts such as http://wiki/.
    runbook = forms.RegexField(
        r"(?i)^https?://\S+\Z",
        label="Runbook link",
        max_length=2000,
        required=False,
        strip=True,
        widget=forms.URLInput,
        error_messages={"invalid": "Give an address that starts with http:// or https://."},
    )


GUARD_FORMS = {
    "invariant": "An invariant on the answer",
    "conduct": "A conduct clause on a call",
    "finding": "The same finding or source",
    "criterion": "A criterion for the model",
}


def _expression(label: str, help_text: str) -> forms.CharField:
    widget = forms.Textarea({"rows": 2, "spellcheck": "false"})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


class GuardForm(forms.Form):
    """The page shows only the fields of the chosen form, and only those are read."""

    form = forms.ChoiceField(label="Kind of guard", choices=list(GUARD_FORMS.items()))
    worker = forms.CharField(label="Agent")
    tool = forms.CharField(required=False)
    when = _expression(
        "When", 'Optional, such as last("get_order").result.status == "closed". Other runs do not count as checked.'
    )
    require = _expression(
        "Must keep",
        "As in a contract: over args for a call, or input and output for an answer, with request, calls and last().",
    )
    says = forms.CharField(
        label="Must not say",
        required=False,
        help_text="A few words. Their order and endings may differ, and a denial does not match.",
    )
    kind = forms.CharField(
        label="Kind of finding",
        required=False,
        help_text="Such as unsupported_statement. Leave it empty to match any use of a document.",
    )
    source = forms.CharField(required=False, help_text="A tool, a field, or a retrieved document's title or id.")
    criterion = _expression("Criterion", "What a good run does, in plain words.")
    description = forms.CharField(required=False, help_text="Optional: the fault in a few words.")

    def __init__(self, data: QueryDict | None = None, *, project: Project, **options: Any) -> None:
        # A page holds several of these forms, so their element ids must differ.
        super().__init__(data, auto_id=f"guard-{secrets.token_hex(4)}-%s", use_required_attribute=False, **options)
        self.project = project
        for name, field in self.fields.items():
            if reading := [form for form, names in FIELDS.items() if name in names]:
                field.widget.attrs["data-forms"] = " ".join(reading)

    def clean(self) -> None:
        if not self.errors:
            names = ("form", "worker", "description", *FIELDS[self.cleaned_data["form"]])
            try:
                self.guard = usable_guard(self.project, {name: self.cleaned_data[name] for name in names})
            except GuardError as error:
                raise forms.ValidationError(str(error)) from None
