from typing import Any

from django import forms

from attribution.runs.models import Evaluator, ModelPrice

MAX_NOTE_CHARACTERS = 2000


class OutcomeForm(forms.Form):
    verdict = forms.ChoiceField(choices=[("good", "good"), ("bad", "bad")])
    value = forms.CharField(max_length=MAX_NOTE_CHARACTERS, required=False)
    note = forms.CharField(max_length=MAX_NOTE_CHARACTERS, required=False)


class ReviewForm(forms.Form):
    turn = forms.CharField()
    note = forms.CharField(max_length=MAX_NOTE_CHARACTERS, required=False)


class EvaluatorForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Evaluator
        fields = ["name", "bad_below", "bad_above", "bad_labels"]
        labels = {"name": "Evaluator"}
        widgets = {
            "name": forms.TextInput({"placeholder": "correctness"}),
            "bad_labels": forms.TextInput({"placeholder": "incorrect, fail"}),
        }

    def clean(self) -> dict[str, Any]:
        below, above = self.cleaned_data.get("bad_below"), self.cleaned_data.get("bad_above")
        if not self.errors and below is None and above is None and not self.cleaned_data["bad_labels"].strip(", "):
            raise forms.ValidationError("Give a score limit or a label that means bad.")
        if below is not None and above is not None and below > above:
            raise forms.ValidationError("With “bad below” higher than “bad above”, every score would be bad.")
        return self.cleaned_data


class PriceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = ModelPrice
        fields = ["model", "input_price", "output_price", "cache_read_price", "cache_write_price", "reasoning_price"]
        labels = {name: name.removesuffix("_price").replace("_", " ").capitalize() for name in fields}
        widgets = {
            "model": forms.TextInput({"placeholder": "As the spans name it"}),
            **{name: forms.NumberInput({"placeholder": "Optional"}) for name in fields[3:]},
        }
