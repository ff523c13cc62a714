"""What a guard says. It is a plain value, which is stored and exchanged as JSON."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from attribution.analysis.contracts.conduct import LAST, NAMES
from attribution.analysis.contracts.contract import Label, Name
from attribution.analysis.contracts.expressions import expression_fault
from attribution.analysis.text.stems import stems

Form = Literal["conduct", "invariant", "finding", "criterion"]
_Expression = Annotated[str, Meta(max_length=1000)]
TURN_NAMES = ("input", "output", "request", "calls")
# Which fields each form reads, beside `worker` and `description`.
FIELDS: dict[str, tuple[str, ...]] = {
    "conduct": ("tool", "when", "require"),
    "invariant": ("when", "require", "says"),
    "finding": ("when", "kind", "source"),
    "criterion": ("criterion",),
}


class GuardError(ValueError):
    """Its text tells the author what to change."""


class Guard(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A run matches if a turn of the worker, or for `conduct` a call, has the fault."""

    form: Form
    worker: Name
    description: Annotated[str, Meta(max_length=300)] = ""  # The fault in a few words.
    tool: Label = ""
    when: _Expression = ""  # Where this does not hold, the fault could not have happened.
    require: _Expression = ""
    says: Label = ""  # What the answer must not say.
    kind: Label = ""  # Of the finding. Empty for any use of the source.
    source: Label = ""  # The finding's tool or field, or a retrieved document.
    criterion: Annotated[str, Meta(max_length=500)] = ""  # What a good run does, for a model to judge.

    def __str__(self) -> str:
        return self.description or f"{self.worker} {self._fault()}{self.when and ' when '}{self.when}"

    def _fault(self) -> str:
        match self.form:
            case "conduct":
                return f"calls {self.tool}{self.require and ' against '}{self.require}"
            case "invariant":
                return " or ".join(
                    filter(None, (self.says and f"says “{self.says}”", self.require and f"breaks {self.require}"))
                )
            case "finding" if self.kind:
                return f"has the finding {self.kind}{self.source and ' on '}{self.source}"
            case "finding":
                return f"retrieves {self.source}"
        return f"fails “{self.criterion}”"

    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = msgspec.to_builtins(self)
        return document


def read_guard(document: object) -> Guard:
    """Raises GuardError."""
    try:
        guard = msgspec.convert(document, Guard)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise GuardError(f"{error}.".replace("`$.", "`")) from None
    if faults := list(_faults(guard)):
        raise GuardError(" ".join(faults))
    return guard


def _faults(guard: Guard) -> Iterator[str]:
    given, own = guard.document(), FIELDS[guard.form]
    if any("\0" in text for text in given.values()):
        yield "A guard cannot hold a NUL character."
    if stray := [name for name in given if name not in ("form", "worker", "description", *own)]:
        yield f"A guard of the form {guard.form} has no {' or '.join(stray)}."
    needs = {"conduct": own[:1], "criterion": own}.get(guard.form, own[1:])
    if not any(given.get(name, "").strip() for name in needs):
        yield f"Give {' or '.join(needs)}."
    if guard.says and not stems(guard.says):
        yield "says: It needs a word that says what the answer is about."
    names = NAMES if guard.form == "conduct" else TURN_NAMES
    hint = f"There are {', '.join(names)}. Put text in quotes."
    for name in ("when", "require"):
        if name in given and (fault := expression_fault(given[name], names, hint, with_keywords=[LAST])):
            yield f"{name}: {fault}"
