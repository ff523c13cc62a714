"""Says what an input that cannot be read looks like, and what to give in its place."""

import re
from collections.abc import Collection
from itertools import islice

from ingest.values import quoted

_READ = "OTLP, a chat log, a trajectory, violations, or an export of Langfuse, LangSmith, Phoenix, Jaeger or Tempo"
_SAVE_AS_JSON = "save it as JSON Lines, for example with pandas' to_json(orient='records', lines=True)"

_OBJECTS = (
    (("traceId", "localEndpoint"), "a Zipkin span; a Collector with the Zipkin receiver can pass those on as OTLP"),
    (("schema", "data"), "a Grafana data frame; download the trace with Export or Download traces"),
    (("rootServiceName",), "a result of a search in Tempo, which holds no spans; download each trace"),
    (("mapping", "current_node"), "an export of ChatGPT, which holds a tree; give each conversation as `messages`"),
    (("inputs", "outputs"), "a LangSmith example or a run's content, which has no run_type; export the runs"),
    (("expectedOutput",), "an item of a Langfuse dataset; export the traces or the observations"),
    (("prompt", "completion"), "a prompt and its completion; give them as `messages`, each with a role"),
    (("messages",), "a chat log, but no item of `messages` has a role and content"),
    (("worker", "obligation"), "a contract; register it with `backtrail contracts apply`"),
    (("resource_metrics",), "metrics, which are not stored"),
    (("error",), "an error that a server sent in place of the download"),
    (("detail",), "an error that a server sent in place of the download"),
)
_FILES = (
    (rb"PAR1", f"Parquet; {_SAVE_AS_JSON}"),
    (rb"ARROW1", f"an Arrow table; {_SAVE_AS_JSON}"),
    (rb"\x80[\x02-\x05]", f"a Python pickle; {_SAVE_AS_JSON}"),
    (rb"PK\x03\x04", "a ZIP archive or an Excel workbook; unpack it, or save it as CSV"),
    (rb"(?s:.{257})ustar", "a tar archive; unpack it"),
    (rb"BZh\d|\xfd7zXZ|7z\xbc\xaf", "compressed, but not with gzip or zstd; unpack it"),
    (rb"SQLite format 3", "a SQLite database; export the traces from the tool that keeps it"),
    (rb"%PDF-", "a PDF document"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8", "an image"),
    (rb"(?i)\s*<(!doctype html|html)", "a web page, perhaps a login page that was saved in place of the download"),
    (rb"\s*<\?xml", "XML"),
)
_COLUMNS = re.compile(rb"""["\w][\w" .-]{0,80}([,;\t][\w" .-]{0,80}){2,}\r?$""", re.MULTILINE)
_NAMES_LISTED = 6
_COLLECTOR_DEBUG = re.compile(rb"ResourceSpans #\d")


def unknown_object(keys: Collection[str]) -> str:
    if known := next((what for marks, what in _OBJECTS if all(mark in keys for mark in marks)), None):
        return f"It looks like {known}"
    return f"Not a kind of JSON that Backtrail reads, which are {_READ}. Its keys: {_listed(keys)}"


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(quoted, islice(names, _NAMES_LISTED))) + (", …" if len(names) > _NAMES_LISTED else "")


def other_format(head: bytes) -> str:
    """A message naming the unsupported format that the file starts with, or ""."""
    return next((f"The file looks like {what}" for start, what in _FILES if re.match(start, head)), "")


def unknown_file(head: bytes) -> str:
    if _COLLECTOR_DEBUG.search(head):
        return "The file looks like the output of the Collector's debug exporter; use its file exporter"
    if columns := _COLUMNS.match(head):
        names = re.split("[,;\t]", columns[0].decode().strip())
        return (
            f"The file looks like a table with the columns {_listed(names)}. A table must be an "
            "export of Langfuse, LangSmith or Phoenix, or have contract_id, worker_id and violation_type columns"
        )
    first_line = head.decode(errors="replace").strip().partition("\n")[0]
    what = "binary data" if b"\0" in head else f"plain text with the first line {quoted(first_line)}"
    return f"The file looks like {what}, and is not {_READ}"
