from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from attribution.alerts.channels import SECRET_CHARS, URL_CHARS
from attribution.alerts.delivery_log import ID_RANGE
from attribution.alerts.models import SELECTOR_FIELDS, Channel, Rule, Silence, Status

SILENCE_HOURS = {1: "1 hour", 4: "4 hours", 12: "12 hours", 24: "1 day", 72: "3 days", 168: "1 week", 720: "30 days"}
SELECTOR_WIDGETS = {
    field: forms.TextInput({"placeholder": "Any", "list": f"known-{field}"}) for field in SELECTOR_FIELDS
}


class WriteOnlyInput(forms.TextInput):
    """Readable while it is typed, and never sent back, even with an error."""

    def __init__(self) -> None:
        super().__init__({"autocomplete": "off", "spellcheck": "false"})

    def format_value(self, value: Any) -> None:
        return None


class ChannelForm(forms.ModelForm):  # type: ignore[type-arg]
    url = forms.CharField(label="URL", max_length=URL_CHARS, widget=WriteOnlyInput)
    secret = forms.CharField(
        required=False,
        max_length=SECRET_CHARS,
        widget=WriteOnlyInput,
        help_text="Optional: a mail password, or the signing secret of a Feishu bot, a DingTalk robot or a webhook.",
    )

    class Meta:
        model = Channel
        fields = ["name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        url = self.fields["url"]
        url.required = not self.instance.pk
        url.help_text = "Leave it empty to keep it." if self.instance.pk else "Stored encrypted, and never shown again."


class RuleForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Rule
        fields = ["name", *SELECTOR_FIELDS, "min_severity", "channels", "escalate_to", "escalate_after_minutes"]
        labels = {
            "worker": "Agent",
            "min_severity": "Severity at least",
            "channels": "Send to",
            "escalate_to": "If unacknowledged, escalate to",
            "escalate_after_minutes": "Minutes before escalating",
        }
        widgets = SELECTOR_WIDGETS | dict.fromkeys(["channels", "escalate_to"], forms.CheckboxSelectMultiple)

    def __init__(self, *args: Any, is_preview: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["name"].required = self.fields["channels"].required = not is_preview
        for field in self.fields.values():
            if isinstance(field, forms.ModelMultipleChoiceField):
                field.queryset = self.instance.project.channels.all()


class SilenceForm(forms.ModelForm):  # type: ignore[type-arg]
    hours = forms.TypedChoiceField(label="For", choices=list(SILENCE_HOURS.items()), coerce=int)
    start = forms.DateTimeField(
        label="From",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        help_text="Leave it empty to start now.",
    )

    class Meta:
        model = Silence
        fields = [*SELECTOR_FIELDS, "reason"]
        labels = {"worker": "Agent"}
        widgets = SELECTOR_WIDGETS

    def clean(self) -> None:
        if "hours" in self.cleaned_data:
            self.instance.starts_at = self.cleaned_data.get("start") or timezone.now()
            try:
                self.instance.ends_at = self.instance.starts_at + timedelta(hours=self.cleaned_data["hours"])
            except OverflowError:
                raise ValidationError({"start": "This is too far in the future."}) from None


class DeliveryFilter(forms.Form):
    channel = forms.IntegerField(required=False, **ID_RANGE)
    incident = forms.IntegerField(required=False, **ID_RANGE)
    status = forms.ChoiceField(required=False, choices=Status.choices)
