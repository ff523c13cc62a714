"""Drafts a contract with the project's model, which reads the worker's system prompt. It spends budget."""

from functools import partial

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST
from rest_framework import exceptions, status
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.investigation.dialogue import ModelError
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.contracts import drafts
from attribution.contracts.api import DraftDocument, DraftQuery
from attribution.contracts.views.editing import drafted_page
from attribution.investigations.project_model import NO_MODEL, ask_model, endpoint_of
from attribution.projects import audit
from attribution.projects.models import Project, Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links

ASKED = "asked the model for a draft"


class NoAnswer(exceptions.APIException):
    """Not a 5xx, which clients would retry at the project's expense."""

    status_code = status.HTTP_424_FAILED_DEPENDENCY


def draft_from_policy(project: Project, worker: str, environment: str) -> drafts.Draft:
    if not endpoint_of(project):
        raise ModelError(NO_MODEL)
    return drafts.draft(project.id, worker, environment, partial(ask_model, project, purpose="drafting", as_json=True))


@project_page(Role.ADMIN)
@require_POST
def policy_draft(request: ProjectRequest) -> HttpResponse:
    try:
        drafted = draft_from_policy(request.project, request.GET.get("worker", ""), links.environment(request))
    except (ModelError, drafts.NoTurnsError) as error:
        # Retarget the error, so that it does not replace the draft being edited.
        response = render(request, "investigations/no_draft.html", {"reason": error})
        response["HX-Retarget"], response["HX-Reswap"] = "#policy-problem", "innerHTML"
        return response
    audit.record(request, ASKED, drafted.contract.worker)
    return drafted_page(request, drafted)


class PolicyDraftView(ProjectAPIView):
    @operation("Draft a contract with a model", query=DraftQuery, answer=DraftDocument)
    def post(self, request: Request) -> Response:
        """A draft, with conduct clauses that the project's model wrote from the system prompt. 424 if it gave none."""
        try:
            drafted = draft_from_policy(self.project, **validated(DraftQuery(data=request.query_params)))
        except drafts.NoTurnsError as error:
            raise exceptions.NotFound(str(error)) from None
        except ModelError as error:
            raise NoAnswer(str(error)) from None
        audit.record(request, ASKED, drafted.contract.worker)
        return Response(
            DraftDocument(contract=drafted.contract.document(), yaml=drafted.yaml, backtest=drafted.backtest)
        )
