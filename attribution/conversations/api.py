from dataclasses import asdict, fields
from typing import Any, TypedDict

import msgspec
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.documents.chains import SuspectDocument, suspect_document
from attribution.analysis.documents.outcomes import OutcomeDocument, ReviewDocument, outcome_document, review_document
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.conversations.loading import load_conversation
from attribution.conversations.queries import (
    SHOWS,
    ConversationFilter,
    ConversationSummary,
    Need,
    list_conversations,
    review_queue,
)
from attribution.projects.models import Project
from attribution.runs.api.inputs import PeriodQuery
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH
from ingest.times import timestamp

_Row = msgspec.defstruct(
    "Conversation", [(one.name, str | None if one.name == "need" else one.type) for one in fields(ConversationSummary)]
)


class ExchangeDocument(TypedDict):
    run_id: str
    started_at: str
    request: str | None
    result: str | None
    verdict: str
    conclusion: str
    suspects: list[SuspectDocument]
    outcome: OutcomeDocument | None
    review: ReviewDocument | None


class ConversationDocument(TypedDict):
    conversation_id: str
    environment: str
    user_id: str
    complete: bool
    runs: list[ExchangeDocument]


class EnvironmentQuery(serializers.Serializer[None]):
    env = serializers.CharField(default="", max_length=MAX_VALUE_LENGTH, help_text="The environment.")


class _Query(PeriodQuery, EnvironmentQuery):
    worker = serializers.CharField(default="", max_length=MAX_VALUE_LENGTH, help_text="An agent that took a turn.")
    user = serializers.CharField(default="", max_length=MAX_VALUE_LENGTH, help_text="The user id.")
    q = serializers.CharField(default="", max_length=MAX_VALUE_LENGTH, help_text="Part of a user or conversation id.")

    def chosen(self, project: Project) -> ConversationFilter:
        return ConversationFilter.from_query(project.id, self.during, self.validated_data)


class ConversationQuery(_Query):
    show = serializers.ChoiceField(list(SHOWS), required=False, help_text="With a root found, bad feedback or errors.")


class QueueQuery(_Query):
    need = serializers.ChoiceField([need.slug for need in Need], required=False)


def _row(summary: ConversationSummary) -> dict[str, Any]:
    return asdict(summary) | {"need": summary.review_need and summary.review_need.slug}


class ConversationListView(ProjectAPIView):
    @operation("Find conversations", query=ConversationQuery, page_of=_Row, operation_id="conversations_list")
    def get(self, request: Request) -> Response:
        """Those with a digested run in the period, the latest first. A run with no conversation id counts as one."""
        query = ConversationQuery(data=request.query_params)
        chosen, show = query.chosen(self.project), query.validated_data.get("show", "")
        return paginate(
            request,
            lambda limit, offset: list_conversations(chosen, show, limit, offset).conversations,
            _row,
            pinned={"until": chosen.during.end.isoformat()},
        )


class ReviewQueueView(ProjectAPIView):
    @operation("Conversations to review", query=QueueQuery, page_of=_Row)
    def get(self, request: Request) -> Response:
        """The first 1,000, the most informative first."""
        query = QueueQuery(data=request.query_params)
        chosen, need = query.chosen(self.project), query.validated_data.get("need")
        only = Need[need.upper()] if need else None
        return paginate(request, lambda limit, offset: review_queue(chosen, only, limit, offset).conversations, _row)


class ConversationView(ProjectAPIView):
    @operation("A conversation and its runs", query=EnvironmentQuery, answer=ConversationDocument)
    def get(self, request: Request, name: str) -> Response:
        """Its id or any of its traces names it. `complete` is false past the limit to which it is followed."""
        env = validated(EnvironmentQuery(data=request.query_params))["env"]
        if not (conversation := load_conversation(self.project, name, env)):
            raise exceptions.NotFound("This project has no such conversation.")
        runs = [
            ExchangeDocument(
                run_id=one.run.run_id,
                started_at=timestamp(one.run.start_ns),
                request=one.run.request,
                result=one.run.result,
                verdict=one.chain.verdict.value,
                conclusion=one.chain.conclusion,
                suspects=[suspect_document(suspect) for suspect in one.chain.suspects],
                outcome=outcome_document(one),
                review=review_document(one),
            )
            for one in conversation.analyses
        ]
        run = conversation.last.run
        return Response(
            ConversationDocument(
                conversation_id=run.conversation_id,
                environment=run.environment,
                user_id=conversation.user_id,
                complete=conversation.is_whole,
                runs=runs,
            )
        )
