from typing import Any

from django import forms

from attribution.contract_tests.suites.cases import Case
from attribution.contract_tests.suites.expectations import MAX_EXPECTED_CHARS


class CaseForm(forms.Form):
    expected = forms.CharField(
        label="Expected answer",
        required=False,
        max_length=MAX_EXPECTED_CHARS,
        widget=forms.Textarea({"rows": 4}),
        help_text="One statement a line, in few words, such as: not eligible | ineligible. "
        "For an answer in JSON, give the fields that matter.",
    )
    wrong_values = forms.MultipleChoiceField(
        label="The answer must not give", required=False, widget=forms.CheckboxSelectMultiple
    )
    wrong_calls = forms.MultipleChoiceField(
        label="The agent must not repeat this exact call", required=False, widget=forms.CheckboxSelectMultiple
    )
    guards = forms.MultipleChoiceField(label="The case fails if", required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, case: Case, data: Any = None) -> None:
        self._offered: dict[str, list[Any]] = {
            name: getattr(case, name) for name in ("wrong_values", "wrong_calls", "guards")
        }
        # Chosen by their text, since the lists may change between showing the form and reading it.
        initial = {name: [*map(str, offered)] for name, offered in self._offered.items()}
        super().__init__(data, initial={"expected": case.expected, **initial})
        for name, offered in self._offered.items():
            if offered:
                self.fields[name].choices = [(str(one), str(one)) for one in offered]  # type: ignore[attr-defined]
            else:
                del self.fields[name]

    @property
    def changes(self) -> dict[str, Any]:
        kept = {
            name: [one for one in offered if str(one) in self.cleaned_data.get(name, ())]
            for name, offered in self._offered.items()
        }
        return {"expected": self.cleaned_data["expected"].replace("\r\n", "\n"), **kept}
