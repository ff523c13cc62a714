from typing import Any

from django import forms

from attribution.sources.models import Masking
from ingest.masking import READY, compile_pattern

MAX_PATTERNS = 30
# In RE2 instructions. Past this, its fast engine runs out of room and ingest slows for every project.
MAX_PATTERN_SIZE = 2_000


class PatternsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        numbered = [(number, line.strip()) for number, line in enumerate(super().clean(value).splitlines(), 1)]
        patterns = list(dict.fromkeys(line for _, line in numbered if line))
        if len(patterns) > MAX_PATTERNS:
            raise forms.ValidationError(f"Give at most {MAX_PATTERNS} patterns.")
        if problems := [
            f"Line {number}: {problem}." for number, line in numbered if line and (problem := _problem(line))
        ]:
            raise forms.ValidationError(problems)
        return patterns


def _problem(pattern: str) -> str:
    try:
        compiled = compile_pattern(pattern)
    except ValueError as error:
        return str(error)
    if compiled.programsize > MAX_PATTERN_SIZE:
        return "it is too complex; use smaller repeat counts"
    return "it matches an empty text; use + in place of *" if compiled.search("") else ""


class MaskingForm(forms.ModelForm):  # type: ignore[type-arg]
    ready_patterns = forms.MultipleChoiceField(
        required=False,
        label="Mask personal data",
        choices=[(name, pattern.label) for name, pattern in READY.items()],
        help_text="Cards and IBANs must have a right checksum, so most order numbers stay.",
        widget=forms.CheckboxSelectMultiple,
    )
    patterns = PatternsField(
        required=False,
        max_length=10_000,
        label="Also mask these patterns",
        help_text="One regular expression a line, in RE2 syntax: no look-around and no back-references.",
        widget=forms.Textarea(
            {"rows": 5, "class": "mono", "spellcheck": "false", "placeholder": r"\b\d{3}-\d{2}-\d{4}\b"}
        ),
    )
    sample = forms.CharField(
        required=False,
        max_length=20_000,
        label="Text or JSON",
        widget=forms.Textarea({"rows": 6, "class": "mono", "spellcheck": "false", "autocomplete": "off"}),
    )

    class Meta:
        model = Masking
        fields = ("credentials", "ready_patterns", "patterns", "drop_content")
        labels = {"credentials": "Mask credentials", "drop_content": "Drop all content"}
        help_texts = {
            "credentials": "Authorization headers, cookies, passwords, private keys and well-known services' keys.",
            "drop_content": "Prompts, answers, tool data and error messages are not stored. Turns, timings, errors and "
            "token counts remain; wrong values can no longer be traced, nor outputs checked against contracts.",
        }
