"""`backtrail import`: sends files to a running server."""

from collections import Counter
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import DownloadColumn, TimeRemainingColumn

from attribution.commands.client import Client, ServerError, pass_client
from attribution.commands.progress import progress_bar
from ingest.files import Batch, SpanScores, find_files, last_batch, read_records
from ingest.otlp import PROTOBUF, encode_logs, encode_traces
from ingest.otlp.export_kinds import SIGNALS
from ingest.records import Records

# The header marks history, which opens incidents without paging anyone.
HEADERS = {"Content-Type": PROTOBUF, "X-Backtrail-Import": "true"}
PROBLEMS_SHOWN, WARNINGS_SHOWN = 100, 10
BYTES_A_REQUEST = 2 * 2**20


@click.command("import", short_help="Send traces, chat logs and other tools' exports to a server.")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@pass_client
def command(client: Client, paths: tuple[Path, ...]) -> None:
    """Send files, or the files in folders, to a running server.

    Reads OTLP as JSON or protobuf, the Collector's file exporter output, the SDKs' console output, chat logs of OpenAI
    or Anthropic messages, exports of Langfuse, LangSmith, Phoenix, Jaeger and Tempo, trajectories and violations, all
    with or without gzip or zstd. Importing a file twice stores nothing twice. Exits 1 if a record was rejected.
    """
    files = [file for path in paths for file in (find_files(path) if path.is_dir() else [path])]
    if not files:
        raise click.ClickException("There are no files there.")
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    client.on_wait = console.print
    upload, scores = Upload(client, console), SpanScores()
    with progress_bar(console, DownloadColumn(), TimeRemainingColumn()) as progress:
        sizes = [file.stat().st_size for file in files]
        task, done = progress.add_task("", total=sum(sizes)), 0
        for file, size in zip(files, sizes, strict=True):
            progress.update(task, description=_printable(file.name)[-40:])
            for batch in read_records(file, scores):
                upload.add(batch)
                progress.update(task, completed=done + batch.bytes_read)
            done += size
        upload.add(last_batch(scores))
        upload.flush()
    upload.print_warnings()
    click.echo(upload.summary(len(files)))
    if upload.rejected:
        raise click.exceptions.Exit(1)


class Upload:
    """Gathers the records of small files into fewer requests, and counts what became of them."""

    def __init__(self, client: Client, console: Console) -> None:
        self._client, self._console = client, console
        self._waiting, self._waiting_bytes = Records(), 0
        self._stored = {"traces": 0, "logs": 0}
        self._problems = 0
        self._warnings: Counter[str] = Counter()
        self.rejected = 0

    def add(self, batch: Batch) -> None:
        for problem in batch.problems:
            self._report(str(problem), problem.rejected)
        self._warnings.update(warning for span in batch.records.spans for warning in set(span.warnings))
        self._waiting.extend(batch.records)
        self._waiting_bytes += batch.size
        if self._waiting_bytes >= BYTES_A_REQUEST:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, Records(), 0
        self._send("traces", encode_traces, waiting.spans)
        self._send("logs", encode_logs, waiting.events)

    def print_warnings(self) -> None:
        """OTLP has no field for a span's warnings, so the server never learns what was cut or left out here."""
        for warning, spans in self._warnings.most_common(WARNINGS_SHOWN):
            self._console.print(_printable(f"{_counted(spans, 'span')}: {warning}"), style="yellow")
        if (more := len(self._warnings) - WARNINGS_SHOWN) > 0:
            self._console.print(f"And {_counted(more, 'other warning')}.", style="yellow")

    def summary(self, files: int) -> str:
        spans, events = _counted(self._stored["traces"], "span"), _counted(self._stored["logs"], "event")
        rejected = f" {self.rejected:,} rejected." if self.rejected else ""
        unlisted = f" Only the first {PROBLEMS_SHOWN} problems are listed." if self._problems > PROBLEMS_SHOWN else ""
        return f"Imported {spans} and {events} from {_counted(files, 'file')}.{rejected}{unlisted}"

    def _send(self, signal: str, encode: Callable[[Any], bytes], records: Sequence[Any]) -> None:
        if not records:
            return
        try:
            response = self._client.request("POST", f"/v1/{signal}", content=encode(records), headers=HEADERS)
        except ServerError as error:
            if error.status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                raise
            # A proxy in front of the server may have a far lower limit than the server.
            if half := len(records) // 2:
                self._send(signal, encode, records[:half])
                self._send(signal, encode, records[half:])
            else:
                self._report(f"A record of trace {records[0].trace_id} is too large. {error.message}", 1)
            return
        if response.headers.get("Content-Type") != PROTOBUF:
            raise ServerError(f"{self._client.url} did not answer in OTLP. Is BACKTRAIL_URL right?")
        rejected, reason = SIGNALS[signal].read_response(response.content)
        self._stored[signal] += len(records) - rejected
        if reason:
            self._report(f"The server says: {reason}", rejected)

    def _report(self, message: str, rejected: int) -> None:
        self.rejected += rejected
        self._problems += 1
        if self._problems <= PROBLEMS_SHOWN:
            self._console.print(_printable(message), style="red" if rejected else "yellow")


def _printable(text: str) -> str:
    """A file's name or content must not drive the terminal."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
