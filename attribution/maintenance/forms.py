from typing import Any

from django import forms

from attribution.maintenance.models import LONGEST_RETENTION_DAYS, Subject
from ingest.ids import TRACE_ID_BYTES, typed_id

REQUESTABLE = [choice for choice in Subject.choices if choice[0] != Subject.PROJECT]


class RetentionForm(forms.Form):
    days = forms.IntegerField(
        label="Days to keep",
        required=False,
        min_value=1,
        max_value=LONGEST_RETENTION_DAYS,
        widget=forms.NumberInput({"placeholder": "For ever"}),
    )


class DeletionForm(forms.Form):
    subject = forms.ChoiceField(label="Delete a", choices=REQUESTABLE)
    value = forms.CharField(label="Its id", max_length=1000)
    reference = forms.CharField(
        required=False, max_length=200, help_text="Such as a ticket number. It is kept, so put no personal data in it."
    )

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.get("subject") == Subject.TRACE and "value" in given:
            given["value"] = typed_id(given["value"], TRACE_ID_BYTES)
            if not given["value"]:
                self.add_error("value", "A trace id is 32 hex digits, not all zero.")
        return given
