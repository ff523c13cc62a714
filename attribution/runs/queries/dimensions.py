"""What runs can be grouped by. A grouping and the filter for one of its groups share their SQL, so they agree."""

import re
from dataclasses import dataclass
from typing import Any

from attribution.runs.queries.content import METADATA_PREFIXES, TAG_KEYS
from attribution.trace_store import of_project
from ingest.store.prompts import PLACEHOLDER

ATTRIBUTE = "attribute:"
MAX_LABEL_LENGTH = 200
LONG_PROMPT = "(a long prompt)"
# JSON never escapes these characters, so such a text can be looked up in the text index.
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._@:-]{0,99}")


@dataclass(frozen=True, slots=True)
class Dimension:
    title: str
    column: str  # An expression over `runs`. The empty text stands for a run that has no value.
    absent: str  # The name of the group of runs with no value.
    filter: str = ""  # The runs filter that picks a value.
    several: bool = False  # `column` is an array, so a run may be in several groups.
    shares: str = ""  # The nested column with each group's share of a run's tokens and cost.

    @property
    def labels(self) -> str:
        return f"emptyArrayToSingle({self.column})" if self.several else f"[{self.column}]"


DIMENSIONS = {
    "workflow": Dimension("Workflow", "workflow", "No workflow", "workflow"),
    "user": Dimension("User", "user_id", "No user id", "user"),
    "agent": Dimension("Agent", "by_agent.name", "No agent", "worker", True, "by_agent"),
    "model": Dimension("Model", "by_model.name", "No model", "", True, "by_model"),
    "version": Dimension("Version", "arrayDistinct(versions)", "No version", "version", True),
    "conversation": Dimension("Conversation", "conversation_id", "No conversation id", "conversation"),
    "env": Dimension("Environment", "environment", "No environment", "env"),
    "service": Dimension("Service", "service", "No service"),
    "verdict": Dimension("Verdict", "verdict", "No verdict", "verdict"),
    "outcome": Dimension("Feedback", "outcome", "No feedback", "outcome"),
    "root": Dimension("Agent at fault", "root_agent", "No root found", "root"),
    "fault": Dimension("Kind of fault", "root_kind", "No root found"),
    "contract": Dimension("Contract", "contracts", "No contract", "contract", True),
    "flag": Dimension("Flag", "flags", "No flag", "flag", True),
}


def attribute_key(by: str) -> str:
    """Empty unless `by` names an attribute."""
    return by.removeprefix(ATTRIBUTE) if by.startswith(ATTRIBUTE) and "=" not in by else ""


def dimension_of(by: str) -> Dimension | None:
    key = attribute_key(by)
    return Dimension(key, "attribute_labels", f"No {key}", several=True) if key else DIMENSIONS.get(by)


def in_group(group: str, parameters: dict[str, Any], when: str) -> str:
    """The condition for `group`, which is dimension=value. `when` narrows the records that an attribute reads."""
    by, _, label = group.partition("=")
    parameters["group_label"] = label
    if not (key := attribute_key(by)):
        return f"has({DIMENSIONS[by].labels}, {{group_label:String}})" if by in DIMENSIONS else "false"
    if _PLAIN.fullmatch(label):
        when += " AND (hasAllTokens(content, {group_label:String}) OR position(resource, {group_label:String}) > 0)"
    wanted = " WHERE label = {group_label:String}" if label else ""
    traces = f"SELECT trace FROM ({labelled_traces(key, parameters, when)}){wanted}"
    return f"{'' if label else 'NOT '}arrayExists(held -> held IN ({traces}), trace_keys)"


def labelled_traces(key: str, parameters: dict[str, Any], when: str) -> str:
    """Rows of `trace` and `label`: each value of an attribute, also where libraries pack metadata and tags."""
    name, place = key.removeprefix("metadata."), f"labelled{len(parameters)}"
    keys = [key, *(prefix + name for prefix in METADATA_PREFIXES), *(TAG_KEYS if key in ("tag", "tags") else ())]
    parameters |= {f"{place}_keys": keys, f"{place}_key": key, f"{place}_name": name}
    in_attributes = f"""arrayMap(pair -> multiIf(
        has({{{place}_keys:Array(String)}}, pair.1), if(pair.2 = '{PLACEHOLDER}', '{LONG_PROMPT}', pair.2),
        pair.1 = 'metadata', JSONExtractRaw({_unquoted("pair.2")}, {{{place}_name:String}}), ''
    ), JSONExtractKeysAndValuesRaw(attributes))"""
    # Some libraries encode every value as JSON, so a text is quoted twice and a list arrives as text.
    found = f"arrayPushBack({in_attributes}, JSONExtractRaw(resource, {{{place}_key:String}}))"
    texts = f"arrayMap(raw -> {_unquoted('raw')}, arrayFilter(raw -> raw NOT IN ('', 'null'), {found}))"
    items = "if(startsWith(text, '[') AND isValidJSON(text), JSONExtractArrayRaw(text), [text])"
    word = f"{{{place}_name:String}}"
    mentioned = f" AND (position(attributes, {word}) > 0 OR position(resource, {word}) > 0)"
    return f"""SELECT DISTINCT xxh3(trace_id) AS trace,
            trimBoth(leftUTF8({_unquoted("item")}, {MAX_LABEL_LENGTH})) AS label
        FROM {of_project(f"records ARRAY JOIN arrayFlatten(arrayMap(text -> {items}, {texts})) AS item")}
        AND {when}{mentioned if _PLAIN.fullmatch(name) else ""} AND label != ''"""


def _unquoted(raw: str) -> str:
    return f"""if(startsWith({raw}, '"') AND isValidJSON({raw}), JSONExtractString({raw}), {raw})"""
