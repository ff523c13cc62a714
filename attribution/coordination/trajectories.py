import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from attribution.analysis.trajectories.export import trajectory_of
from attribution.analysis.trajectories.variants import negative_variants
from attribution.projects.models import Project
from attribution.runs.gathering import portions
from attribution.runs.loading import load_analyses
from attribution.runs.queries.lists import list_runs
from attribution.runs.queries.run_filter import RunFilter
from attribution.sources import deleted_traces, intake, masking
from ingest.compression import MAX_BODY_BYTES
from ingest.decoded import Decoded, TooLargeError, UndecodableError
from ingest.files.formats import pieces
from ingest.files.pieces import Position
from ingest.json_text import json_bytes
from ingest.lenient_json import parse_json
from ingest.otlp.rules import MAX_RECORDS
from ingest.trajectories.decode import decode_trajectory

JSON_LINES = "application/x-ndjson"
MAX_TRAJECTORIES = 10_000
_RUNS_A_PAGE = 1000
# A run is analysed after the earlier runs of its conversation, so small reads would repeat that work many times.
_SPANS_A_READ = 2000


@dataclass(frozen=True)
class Rejected:
    index: int
    message: str


@dataclass(frozen=True)
class Receipt:
    trace_ids: list[str]
    rejected: list[Rejected]


def import_trajectories(sender: intake.Sender, body: bytes) -> Receipt:
    """Takes one, a list or JSON Lines. The good ones are on disk when this returns."""
    decoded, receipt = Decoded(), Receipt([], [])
    for index, document in enumerate(_documents(body)):
        if index == MAX_TRAJECTORIES or len(decoded.records) > MAX_RECORDS:
            raise TooLargeError(f"Send at most {MAX_TRAJECTORIES:,} trajectories, of {MAX_RECORDS:,} spans, at once.")
        try:
            if isinstance(document, UndecodableError):
                raise document
            one = decode_trajectory(document)
            if one.records.spans[0].trace_id in masking.erased(sender.project.id):
                raise UndecodableError(deleted_traces.REASON)
        except UndecodableError as error:
            receipt.rejected.append(Rejected(index, masking.reason(sender.project.id, str(error))))
            decoded.reject(str(error), f"trajectories[{index}]")
        else:
            receipt.trace_ids.append(one.records.spans[0].trace_id)
            decoded.extend(one)
    intake.accept(sender, decoded)
    return receipt


def _documents(body: bytes) -> Iterator[Any]:
    """Yields the error in place of a line that is not JSON, so that later lines are still read."""
    size = 0
    for piece in pieces(io.BytesIO(body), Position()):
        if (size := size + len(piece.data)) > MAX_BODY_BYTES or len(body) > MAX_BODY_BYTES:
            raise TooLargeError(f"Send at most {MAX_BODY_BYTES >> 20} MiB at once.")
        try:
            document = parse_json(piece.data)
        except UndecodableError as error:
            document = error
        yield from document if isinstance(document, list) else [document]


def export_response(chosen: RunFilter, with_variants: bool) -> StreamingHttpResponse:
    """JSON Lines, newest run first, written as it is read."""
    response = StreamingHttpResponse(_lines(chosen, with_variants), content_type=JSON_LINES)
    response["Content-Disposition"] = content_disposition_header(True, "trajectories.jsonl") or "attachment"
    return response


def _lines(chosen: RunFilter, with_variants: bool) -> Iterator[bytes]:
    project = Project.objects.get(pk=chosen.project_id)
    for run_ids in _run_ids(chosen):
        analyses = load_analyses(project, run_ids)
        for analysis in filter(None, map(analyses.get, run_ids)):
            # The format has no place for a run without an agent.
            if analysis.run.turns:
                trajectory = trajectory_of(analysis)
                for document in (trajectory, *(negative_variants(trajectory) if with_variants else ())):
                    yield json_bytes(document) + b"\n"


def _run_ids(chosen: RunFilter) -> Iterator[list[str]]:
    """Yields batches of run ids without repeats, which occur when a new digest shifts the pages."""
    seen: set[str] = set()
    offset = 0
    while page := list_runs(chosen, _RUNS_A_PAGE, offset):
        offset += len(page)
        fresh = {run.run_id: run.span_count for run in page if run.run_id not in seen}
        seen.update(fresh)
        yield from portions(fresh, fresh.__getitem__, _SPANS_A_READ)
        if len(page) < _RUNS_A_PAGE:
            return
