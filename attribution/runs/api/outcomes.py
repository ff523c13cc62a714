import math
from typing import Any

from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.outcomes import score_is_bad
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.projects.models import Scope
from attribution.runs.api.inputs import TraceIdField
from attribution.runs.judgements import latest_trace_of, record_outcome, record_score
from attribution.runs.rules import project_rules
from attribution.sources.masking import masker
from ingest.values import shortened

# The answer repeats these masked, as they were stored.
TYPED_FIELDS = ("value", "note", "evaluator", "conversation_id")
NO_RULE = (
    "The score is stored, but counts as neither good nor bad until its evaluator has a rule (Settings, Evaluators)."
)
NO_CONVERSATION = (
    "No run of this conversation has arrived in this project. Send the outcome again once its spans are exported, "
    "or give a trace_id, which need not have arrived."
)


def _optional_text(max_length: int, help_text: str = "") -> serializers.CharField:
    return serializers.CharField(
        default="", allow_blank=True, allow_null=True, max_length=max_length, help_text=help_text
    )


class OutcomeSerializer(serializers.Serializer[None]):
    trace_id = TraceIdField(
        default=None, allow_null=True, help_text="Any trace of the run. It need not have arrived yet."
    )
    conversation_id = _optional_text(2000, "In place of `trace_id`: the latest run of this conversation.")
    verdict = serializers.ChoiceField(
        ["good", "bad"], default=None, allow_null=True, error_messages={"invalid_choice": "Give good or bad."}
    )
    score = serializers.FloatField(
        default=None,
        allow_null=True,
        help_text="In place of `verdict`. Its evaluator's rule says which scores are bad.",
    )
    evaluator = _optional_text(200, "Whose score it is. Default: the name of the API key.")
    value = _optional_text(2000, "The wrong part of the result. It goes with a verdict.")
    note = _optional_text(10_000)
    warning = serializers.CharField(
        read_only=True, help_text="Given when a field is not stored, or no rule says what the score means."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        score = attrs["score"]
        if not attrs["trace_id"] and not attrs["conversation_id"]:
            raise exceptions.ValidationError({"trace_id": "Give a trace_id or a conversation_id."})
        if (attrs["verdict"] is None) == (score is None):
            raise exceptions.ValidationError({"verdict": "Give a verdict or a score, and not both."})
        if score is not None and not math.isfinite(score):
            raise exceptions.ValidationError({"score": "A score is a finite number."})
        if score is not None and attrs["value"]:
            raise exceptions.ValidationError({"value": "A value goes with a verdict. With a score, use the note."})
        if score is None and attrs["evaluator"]:
            raise exceptions.ValidationError({"evaluator": "An evaluator goes with a score."})
        return attrs


class OutcomesView(ProjectAPIView):
    write_scope = Scope.INGEST

    @operation("Judge a run's result", body=OutcomeSerializer, answer=OutcomeSerializer, statuses=[201])
    def post(self, request: Request) -> Response:
        """The latest verdict of a run counts. Without one, each evaluator's latest score does."""
        given = validated(OutcomeSerializer(data=request.data))
        value, note, score = given["value"] or "", given["note"] or "", given["score"]
        of_conversation = not given["trace_id"]
        if not (trace_id := given["trace_id"] or latest_trace_of(self.project, given["conversation_id"])):
            raise exceptions.NotFound(NO_CONVERSATION)
        answer = {"trace_id": trace_id, "verdict": given["verdict"], "value": value, "note": note}
        if score is None:
            record_outcome(self.project, trace_id, given["verdict"], self.key.name, value, note, of_conversation)
        else:
            evaluator = given["evaluator"] or self.key.name
            record_score(self.project, trace_id, score, evaluator, note, of_conversation)
            is_bad = score_is_bad(score, project_rules(self.project.id).evaluators.get(evaluator))
            answer |= {"score": score, "evaluator": evaluator}
            answer |= {"warning": NO_RULE} if is_bad is None else {"verdict": "bad" if is_bad else "good"}
        if of_conversation:
            answer["conversation_id"] = given["conversation_id"]
        in_force = masker(self.project.id)
        answer |= {name: in_force.text(text) for name, text in answer.items() if name in TYPED_FIELDS}
        dropped = [name for name in ("value", "note") if in_force.drop_content and answer[name]]
        answer |= dict.fromkeys(dropped, "")
        known = OutcomeSerializer().fields
        if lost := dropped + [in_force.text(name) for name in request.data if name not in known]:
            answer["warning"] = f"{answer.get('warning', '')} Not stored: {shortened(', '.join(lost), 200)}.".lstrip()
        return Response(answer, status=status.HTTP_201_CREATED)
