"""What a contract says. These types are also the file format: a field here is a key there."""

import math
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

MAX_VERSION = 2**31 - 1
CONDUCT_PREFIX = "conduct."
# On conflict, a later layer wins over an earlier one.
LAYERS = ("business", "task", "method", "constraint")
VERSION_KEYS = ("schema_version", "business_policy_version", "model_version")
# The `type` of a constraint layer that sets a budget: the budget, and the layer's key that holds the limit.
BUDGET_LAYERS = {
    "latency_budget": ("latency_ms", "value_ms"),
    "token_budget": ("tokens", "max_tokens"),
    "model_call_budget": ("model_calls", "max_calls"),
    "tool_call_budget": ("tool_calls", "max_calls"),
    "call_budget": ("calls", "max_calls"),
}

ContractId = Annotated[
    str,
    Meta(pattern=r"^\w[\w.:-]*\Z", max_length=100, description="up to 100 letters, digits, dots, colons and dashes"),
]
Name = Annotated[str, Meta(min_length=1, max_length=200, description="a name of 1 to 200 characters")]
Label = Annotated[str, Meta(max_length=200, description="text of up to 200 characters")]
Url = Annotated[str, Meta(pattern=r"^(https?://\S+)?\Z", max_length=2000, description="an http or https address")]
Count = Annotated[int, Meta(ge=0, le=10**12, description="a whole number, 0 or more")]
Milliseconds = Annotated[float, Meta(gt=0, le=1e12, description="a number of milliseconds above 0")]
Expression = Annotated[str, Meta(min_length=1, max_length=1000, description="an expression of up to 1,000 characters")]
Wording = Annotated[str, Meta(pattern=r"\S", max_length=500, description="a sentence of up to 500 characters")]
ClauseName = Annotated[
    str,
    Meta(pattern=r"^\w[\w .:'-]*\Z", max_length=100, description="up to 100 letters, digits, spaces, dots and dashes"),
]
Schema = dict[str, Any]
# `layer` and `value`, and any further keys.
IntentLayer = dict[str, Any]


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class Precondition(Part, frozen=True):
    schema: Schema | None = None
    accepts_schema_versions: list[Name] = []  # Empty accepts any.


class Obligation(Part, frozen=True):
    schema: Schema | None = None
    owns: list[Name] = []  # No other agent may set these fields.
    invariants: list[Expression] = []


class RequiredCall(Part, frozen=True):
    """A successful call in the same turn. The output's `fields` must match its result."""

    tool: Name
    fields: list[Name] = []


class ConductClause(Part, frozen=True, kw_only=True):
    """What must hold of each call of a tool. `given` names values for `require`."""

    name: ClauseName
    tool: list[Name]
    description: Annotated[str, Meta(max_length=1000, description="text of up to 1,000 characters")] = ""
    given: dict[str, Expression] = {}
    require: Expression

    @property
    def key(self) -> str:
        """Its name among all of a contract's clauses, and in a violation's `fields`."""
        return CONDUCT_PREFIX + self.name


class Budgets(Part, frozen=True):
    latency_ms: Milliseconds | None = None
    tokens: Count | None = None
    model_calls: Count | None = None
    tool_calls: Count | None = None
    calls: Count | None = None  # Model and tool calls together.


class Retry(Part, frozen=True, tag_field="action", tag="retry"):
    attempts: Annotated[int, Meta(ge=1, le=10, description="a whole number from 1 to 10")] = 2  # After the first.
    backoff_ms: Annotated[float, Meta(ge=0, le=60_000, description="a number from 0 to 60,000")] = 200


class Fallback(Part, frozen=True, tag_field="action", tag="fallback"):
    worker: Name


class LastGood(Part, frozen=True, tag_field="action", tag="last_good"):
    max_age_seconds: Count = 3600


class Discard(Part, frozen=True, tag_field="action", tag="discard"):
    compensation: Label = ""  # The name of a hook. Its address is the proxy's setting, never the contract's.


class Escalate(Part, frozen=True, tag_field="action", tag="escalate"):
    to: Label = ""


Remedy = Retry | Fallback | LastGood | Discard | Escalate


class Example(Part, frozen=True):
    """What a consumer sends, and the part of the answer that it relies on."""

    input: Any
    output: Any = None
    name: Label = ""
    consumer: Label = ""


class Contract(Part, frozen=True):
    id: ContractId
    version: Annotated[int, Meta(ge=1, le=MAX_VERSION, description="a whole number, 1 or more")]
    worker: Name
    owner: Label = ""
    description: Annotated[str, Meta(max_length=2000, description="text of up to 2,000 characters")] = ""
    severity: Literal["critical", "high", "medium", "low"] | None = None  # None follows the impact.
    runbook: Url = ""
    objective: Annotated[float, Meta(gt=0, le=1, description="a share above 0 and up to 1, such as 0.995")] = 0.99
    effective_from: datetime | None = None
    schema_version: Label = ""
    business_policy_version: Label = ""
    model_version: Label = ""
    intent_stack: list[IntentLayer] = []
    precondition: Precondition | None = None
    obligation: Obligation | None = None
    evidence: list[RequiredCall] = []
    # In plain words, for a model to judge.
    criteria: Annotated[list[Wording], Meta(max_length=20, description="a list of up to 20 sentences")] = []
    conduct: list[ConductClause] = []
    actions: list[Name] | None = None  # The tools that change something. None leaves that to be inferred.
    budgets: Budgets | None = None
    allowed_tools: list[Name] | None = None  # None allows any; empty allows none.
    idempotent: bool = False
    remedy: list[Remedy] = []
    examples: list[Example] = []

    def __str__(self) -> str:
        return f"{self.id} v{self.version}"

    @property
    def owns(self) -> list[str]:
        return self.obligation.owns if self.obligation else []

    @property
    def invariants(self) -> list[str]:
        return self.obligation.invariants if self.obligation else []

    @property
    def accepts_schema_versions(self) -> list[str]:
        return self.precondition.accepts_schema_versions if self.precondition else []

    @property
    def input_schema(self) -> Schema | None:
        return self.precondition.schema if self.precondition else None

    @property
    def output_schema(self) -> Schema | None:
        return self.obligation.schema if self.obligation else None

    @property
    def limits(self) -> dict[str, float]:
        """Each budget that is set: the tightest of `budgets` and the constraint layers."""
        limits: dict[str, float] = msgspec.to_builtins(self.budgets or Budgets())
        for layer in self.intent_stack:
            if budget := budget_of(layer):
                name, key = budget
                limits[name] = min(layer[key], limits.get(name, math.inf))
        return limits

    @property
    def parts(self) -> dict[str, bool]:
        return {
            "intent": bool(self.intent_stack),
            "precondition": bool(self.input_schema or self.accepts_schema_versions),
            "obligation": bool(self.output_schema or self.invariants or self.owns),
            "conduct": bool(self.conduct),
            "evidence": bool(self.evidence),
            "remedy": bool(self.remedy),
        }

    def successor(self) -> "Contract":
        """The starting point of the next version."""
        return msgspec.structs.replace(self, version=self.version + 1, effective_from=None)

    def document(self) -> dict[str, Any]:
        """As JSON values, without the defaults."""
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return document


def budget_of(layer: IntentLayer) -> tuple[str, str] | None:
    return BUDGET_LAYERS.get(str(layer.get("type"))) if layer.get("layer") == "constraint" else None
