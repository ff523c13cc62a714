from itertools import chain

from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import label
from attribution.analysis.model import Step
from attribution.analysis.runs.turns import Draft
from ingest.records import Attributes

INHERITED = ("contract.schema_version", "contract.business_policy_version", "contract.model_version")
_KEYS = {
    "schema_version": ("contract.schema_version",),
    "business_policy_version": ("contract.business_policy_version",),
    "model_version": ("contract.model_version",),
    "contract_version": ("contract.version",),
    "prompt_version": ("gen_ai.prompt.version", "llm.prompt_template.version"),
    "service_version": ("gen_ai.agent.version", "service.version"),
}
_ANY_KEYS = tuple(chain(*_KEYS.values()))
_MODEL_KEYS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")


def inherited_versions(nodes: list[Node]) -> dict[Node, Attributes]:
    """The nearest value of each version on a span or its ancestors. Needs parents first."""
    inherited: dict[Node, Attributes] = {}
    for node in nodes:
        attributes = node.span.attributes
        above = inherited.get(node.parent) if node.parent else None
        if not attributes.keys().isdisjoint(INHERITED):
            inherited[node] = (above or {}) | {key: attributes[key] for key in INHERITED if label(attributes, (key,))}
        elif above:
            inherited[node] = above
    return inherited


def fill_versions(draft: Draft, inherited: dict[Node, Attributes]) -> None:
    seen = draft.turn.span.resource | inherited.get(draft.nodes[-1], {})
    for node in draft.nodes:
        seen |= node.span.attributes
    versions = draft.turn.versions
    for dimension, keys in () if seen.keys().isdisjoint(_ANY_KEYS) else _KEYS.items():
        setattr(versions, dimension, label(seen, keys))
    called = _answering_call(draft)
    if not versions.model_version:
        versions.model_version = called.name if called else label(seen, _MODEL_KEYS)
    if called and not versions.prompt_version:
        versions.prompt_version = label(called.span.attributes, _KEYS["prompt_version"])


def _answering_call(draft: Draft) -> Step | None:
    for step in reversed(draft.thoughts):
        if step.name and step.error is None:
            return step
    return draft.thoughts[-1] if draft.thoughts else None
