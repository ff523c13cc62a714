"""What a deletion request covers."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from attribution.analysis.conversations import MAX_TRACES
from attribution.maintenance.erasing import OF_RUNS
from attribution.maintenance.models import Subject
from attribution.projects.models import Project
from attribution.runs.gathering import gather_runs
from attribution.runs.queries.content import traces_with_attribute, traces_with_label
from attribution.sources.masking import masker, stored_forms
from attribution.trace_store import clickhouse, of_project
from ingest.identities import CONVERSATION, USER, Identity
from ingest.json_text import unquoted
from ingest.store.conversations import conversation_starts, following_traces
from ingest.times import EPOCH
from ingest.values import storable

TRACES_READ_AT_ONCE = 200
MOST_PADDING = 256  # A database pads an id to the width of its column.
VALUES = "{values:Array(String)}"
# Some libraries encode every value as JSON, so the spaces may be escaped and inside quotation marks.
_SPACE = r"(?:[\s\p{Z}]|\\[nrt]|\\u00a0)"
PADDED = f'^"?{_SPACE}|{_SPACE}"?$'
NAMED_BY: dict[str, tuple[str, Identity]] = {
    Subject.USER: ("user_id", USER),
    Subject.CONVERSATION: ("conversation_id", CONVERSATION),
}


def spellings(project_id: int, value: str, stored: Iterable[str] = ()) -> list[str]:
    """The forms in which an id may be stored, since it may have been masked, as an e-mail address is.

    The rules may have changed since, so this includes each `stored` id whose masks stand for parts of `value`, with or
    without spaces around it.
    """
    if not value or not Project.objects.filter(pk=project_id).exists():
        return [value]
    reveal = masker(project_id).revealing(value)
    found = {text for text in stored if reveal(text).strip() == value}
    return sorted({*stored_forms(project_id, value), *found})


def _masked_ids(project_id: int, column: str, keys: Sequence[str]) -> list[str]:
    found = [f"JSONExtractString({holder}, '{key}')" for holder in ("attributes", "resource") for key in keys]
    rows = clickhouse().rows(
        f"""SELECT DISTINCT id FROM {of_project(f"records ARRAY JOIN [{', '.join(found)}] AS id")}
        AND (position(attributes, '[masked:') OR position(resource, '[masked:')) AND position(id, '[masked:')
        UNION DISTINCT SELECT {column} FROM {of_project("runs")} AND position({column}, '[masked:')""",
        {"project": project_id},
    )
    return [text for (text,) in rows]


def _padded_texts(project_id: int, value: str) -> list[str]:
    """The attributes and metadata that hold a word of `value`, and start or end with a space."""
    metadata = "JSONExtractRaw(attributes, 'metadata')", "JSONExtractString(attributes, 'metadata')"
    texts = ", ".join(f"JSONExtractKeysAndValues({one}, 'String').2" for one in ("attributes", "resource", *metadata))
    rows = clickhouse().rows(
        f"""SELECT DISTINCT id FROM {of_project(f"records ARRAY JOIN arrayConcat({texts}) AS id")}
        AND (position(attributes, {{word:String}}) OR position(resource, {{word:String}}))
        AND position(id, {{word:String}}) AND length(id) < {{longest:UInt32}} AND match(id, {{padded:String}})""",
        {
            "project": project_id,
            "word": max(re.split("[^0-9A-Za-z]", value), key=len),
            "longest": len(json.dumps(value)) + MOST_PADDING,
            "padded": PADDED,
        },
    )
    return [str(unquoted(text)) for (text,) in rows]


def named_traces(project_id: int, subject: str, value: str) -> list[str]:
    """Records are searched too: a run may not be digested yet, and its row names only its first user."""
    if subject == Subject.TRACE:
        return [value]
    column, identity = NAMED_BY[subject]
    stored = _masked_ids(project_id, column, identity.keys) + _padded_texts(project_id, value)
    values = spellings(project_id, value, stored)
    parameters: dict[str, Any] = {"project": project_id, "since": EPOCH, "values": values}
    # Metadata often holds a JSON null for "nobody", which an id typed as null would match.
    packed = [f"metadata.{key}={text}" for key in identity.metadata_names for text in values if text != "null"]
    selections = [
        f"SELECT arrayJoin(trace_ids) AS trace_id FROM {of_project('runs FINAL')} AND {column} IN {VALUES}",
        *(traces_with_attribute(f"{key}={text}", parameters) for key in identity.keys for text in values),
        *(traces_with_label(pair, parameters) for pair in packed),
    ]
    rows = clickhouse().rows(f"SELECT DISTINCT trace_id FROM ({' UNION ALL '.join(selections)})", parameters)
    return [trace_id for (trace_id,) in rows]


def whole_runs(project_id: int, named: Sequence[str]) -> tuple[set[str], set[str]]:
    """Returns the traces of these traces' runs, and former mates: traces once in those runs, whose rows quote them."""
    members: set[str] = set()
    mates: set[str] = set()
    for start in range(0, len(named), TRACES_READ_AT_ONCE):
        batch = set(named[start : start + TRACES_READ_AT_ONCE]) - members
        for run in gather_runs(project_id, batch):
            (mates if batch.isdisjoint(run.traces) else members).update(run.traces)
    return members, mates - members


def later_runs(project_id: int, trace_ids: Sequence[str]) -> set[str]:
    """The traces of later runs in the same conversations, whose findings may quote these traces."""
    starts = conversation_starts(clickhouse(), project_id, trace_ids)
    return whole_runs(project_id, following_traces(clickhouse(), project_id, starts, MAX_TRACES, trace_ids))[0]


def own_labels(project_id: int, trace_ids: Sequence[str]) -> list[str]:
    """The values of output fields that no other run has. Drift may have quoted them."""
    labels = f"SELECT DISTINCT arrayJoin(field_labels) AS label FROM {of_project('turn_values')} AND label != ''"
    rows = clickhouse().rows(
        f"""{labels} AND {OF_RUNS} EXCEPT {labels} AND NOT {OF_RUNS} AND label IN ({labels} AND {OF_RUNS})""",
        {"project": project_id, "ids": trace_ids},
    )
    return [label for (label,) in rows if "\0" not in label]


def task_names(project_id: int, trace_ids: Sequence[str]) -> list[str]:
    """The names of the runs' tasks that waited for a person. Older audit entries may quote them."""
    rows = clickhouse().rows(
        f"SELECT DISTINCT task FROM {of_project('waits')} AND {OF_RUNS}", {"project": project_id, "ids": trace_ids}
    )
    return [storable(task) for (task,) in rows]


def count_stored(project_id: int, subject: str, value: str) -> int:
    """How many stored traces name the subject. Their runs may hold more."""
    count: int = clickhouse().value(
        f"""SELECT uniqExact(key) FROM {of_project("trace_index")}
        AND key IN {{ids:Array(String)}} AND relation = 'self'""",
        {"project": project_id, "ids": named_traces(project_id, subject, value)},
    )
    return count
