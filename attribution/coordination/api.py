from dataclasses import asdict
from functools import partial

from django.http import StreamingHttpResponse
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.coordination.claims import HUMAN_STATES, RUNNING
from attribution.analysis.coordination.documents import CoordinationDocument, coordination_document
from attribution.analysis.coordination.flags import KINDS
from attribution.api.base import ProjectAPIView
from attribution.api.errors import TooLarge, validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.coordination import queries, trajectories, waiting
from attribution.projects import audit
from attribution.projects.models import Project, Scope
from attribution.runs.api.inputs import PeriodQuery, RunQuery, TraceIdField, analysis_or_404
from attribution.runs.queries.row_filter import RowFilter
from attribution.sources.intake import Sender
from attribution.sources.models import Source
from ingest.compression import MAX_BODY_BYTES
from ingest.decoded import TooLargeError, UndecodableError
from ingest.store.errors import Overloaded

COLUMNS = {"kind": "kind", "state": "state", "worker": "agent"}


class ScopeQuery(PeriodQuery):
    env = serializers.CharField(required=False, default="", help_text="The environment.")
    workflow = serializers.CharField(required=False, default="")

    def scope(self, project: Project) -> RowFilter:
        return RowFilter.from_query(project.id, self.during, self.validated_data)

    @property
    def columns(self) -> dict[str, str]:
        return {column: value for name, column in COLUMNS.items() if (value := self.validated_data.get(name))}


class FlagQuery(ScopeQuery):
    kind = serializers.ChoiceField(list(KINDS), required=False)
    worker = serializers.CharField(required=False, help_text="The agent that answers for the flag.")


class WaitQuery(ScopeQuery):
    state = serializers.ChoiceField([*HUMAN_STATES, RUNNING], required=False)
    worker = serializers.CharField(required=False, help_text="The agent that waits.")
    dealt_with = serializers.BooleanField(default=False, help_text="List those that were dealt with instead.")


class ExportQuery(RunQuery):
    variants = serializers.BooleanField(default=False, help_text="Add synthetic negative variants of each hand-off.")


class DealtWithSerializer(serializers.Serializer[None]):
    run_id = TraceIdField()
    span_id = serializers.CharField(allow_blank=True)
    task = serializers.CharField(trim_whitespace=False)
    dealt_with = serializers.BooleanField(default=True, help_text="False puts it back on the list.")


class CoordinationView(ProjectAPIView):
    @operation("A run's coverage map, flags and hand-off scores", answer=CoordinationDocument)
    def get(self, request: Request, trace_id: str) -> Response:
        """Reflects all that was acknowledged, digested or not."""
        analysis = analysis_or_404(self.project, trace_id)
        return Response(coordination_document(analysis.run.run_id, analysis.coordination))


class FlagListView(ProjectAPIView):
    @operation("Find flags", query=FlagQuery, page_of=queries.FlagRow)
    def get(self, request: Request) -> Response:
        """Of digested runs, newest first."""
        query = FlagQuery(data=request.query_params)
        scope = query.scope(self.project)
        rows = partial(queries.list_flags, scope, query.columns)
        return paginate(request, rows, asdict, pinned={"until": scope.during.end.isoformat()})


class WaitingView(ProjectAPIView):
    @operation("Tasks waiting for a person", query=WaitQuery, page_of=queries.WaitRow)
    def get(self, request: Request) -> Response:
        """Oldest first."""
        query = WaitQuery(data=request.query_params)
        rows = partial(queries.list_waits, query.scope(self.project), query.columns, query.validated_data["dealt_with"])
        return paginate(request, rows, asdict)

    @operation("Mark a waiting task as dealt with", body=DealtWithSerializer)
    def post(self, request: Request) -> Response:
        """Takes `run_id`, `span_id` and `task` as the list gives them."""
        said = validated(DealtWithSerializer(data=request.data))
        by = f"key {self.key.name}" if said["dealt_with"] else ""
        if not waiting.mark_dealt_with(self.project, said["run_id"], said["span_id"], said["task"], by):
            raise exceptions.NotFound("No such task is listed in this project.")
        audit.record(request, "dealt with task" if by else "reopened task", f"in run {said['run_id']}")
        return Response(status=204)


class ImportView(ProjectAPIView):
    write_scope = Scope.INGEST

    @operation(
        "Import trajectories",
        body={"application/json": dict, trajectories.JSON_LINES: bytes},
        answer=trajectories.Receipt,
    )
    def post(self, request: Request) -> Response:
        """Takes one, a list or JSON Lines. Good ones are stored beside bad ones; with none good, the answer is 400."""
        body = request.stream.read(MAX_BODY_BYTES + 1) if request.stream else b""
        try:
            receipt = trajectories.import_trajectories(
                Sender(self.project, Source.IMPORT, f"key {self.key.name}"), body
            )
        except TooLargeError as error:
            raise TooLarge(str(error)) from None
        except UndecodableError:
            raise exceptions.ParseError("The body is not JSON or JSON Lines in UTF-8.") from None
        except Overloaded as error:
            raise exceptions.Throttled(1, str(error)) from None
        if not receipt.trace_ids:
            problem = receipt.rejected[0].message if receipt.rejected else "The body holds no trajectory"
            return Response({"detail": f"{problem}.", **asdict(receipt)}, status=400)
        return Response(asdict(receipt))


class ExportView(ProjectAPIView):
    @operation("Export runs as trajectories", query=ExportQuery, answer={trajectories.JSON_LINES: bytes})
    def get(self, request: Request) -> StreamingHttpResponse:
        """JSON Lines, newest first. It takes the filters of the run list."""
        query = ExportQuery(data=request.query_params)
        return trajectories.export_response(query.chosen(self.project), query.validated_data["variants"])
