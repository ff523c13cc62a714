from django import forms

from attribution.runs.forms import MAX_NOTE_CHARACTERS


class JudgementForm(forms.Form):
    """Either `verdict` or `root` comes, from the button that was pressed."""

    run = forms.CharField()  # The one that the reviewer was asked about.
    verdict = forms.ChoiceField(choices=[("good", "good"), ("bad", "bad")], required=False)
    root = forms.CharField(required=False)
    note = forms.CharField(max_length=MAX_NOTE_CHARACTERS, required=False)
