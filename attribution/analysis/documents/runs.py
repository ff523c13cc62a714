"""A run and its turns as JSON."""

from dataclasses import asdict
from typing import TypedDict

from attribution.analysis.documents.outcomes import OutcomeDocument, outcome_document
from attribution.analysis.findings import Analysis, decision_of, span_id_of
from attribution.analysis.model import Step, Turn
from attribution.analysis.spending import spend_of
from attribution.analysis.timing import measured_ms
from ingest.times import timestamp


class StepDocument(TypedDict):
    kind: str
    name: str
    span_id: str
    duration_ms: float | None
    error: str | None


class TurnDocument(TypedDict):
    agent: str
    role: str
    trace_id: str
    span_id: str
    dispatcher_span_id: str | None
    decision_span_id: str | None
    started_at: str
    duration_ms: float | None
    input: str | None
    output: str | None
    error: str | None
    input_tokens: int
    output_tokens: int
    cost: float | None
    versions: dict[str, str]
    steps: list[StepDocument]


class EvaluationDocument(TypedDict):
    evaluator: str
    span_id: str | None
    score: float | None
    label: str
    explanation: str
    bad: bool | None


class RunDocument(TypedDict):
    run_id: str
    trace_ids: list[str]
    workflow: str
    service: str
    environment: str
    conversation_id: str
    started_at: str
    duration_ms: float | None
    ended: bool
    verdict: str
    conclusion: str
    request: str | None
    result: str | None
    span_count: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    outcome: OutcomeDocument | None
    evaluations: list[EvaluationDocument]
    turns: list[TurnDocument]


def run_document(analysis: Analysis) -> RunDocument:
    run = analysis.run
    return {
        "run_id": run.run_id,
        "trace_ids": run.trace_ids,
        "workflow": run.workflow,
        "service": run.service,
        "environment": run.environment,
        "conversation_id": run.conversation_id,
        "started_at": timestamp(run.start_ns),
        "duration_ms": measured_ms(run),
        "ended": run.ended,
        "verdict": analysis.chain.verdict.value,
        "conclusion": analysis.chain.conclusion,
        "request": run.request,
        "result": run.result,
        "span_count": len(run.spans),
        "input_tokens": run.input_tokens,
        "output_tokens": run.output_tokens,
        "cost": spend_of(run).cost,
        "outcome": outcome_document(analysis),
        "evaluations": [
            {
                "evaluator": found.evaluator,
                "span_id": found.span_id or None,
                "score": found.score,
                "label": found.label,
                "explanation": found.explanation,
                "bad": found.bad,
            }
            for found in analysis.evaluations
        ],
        "turns": [_turn(turn) for turn in run.turns],
    }


def _turn(turn: Turn) -> TurnDocument:
    return {
        "agent": turn.agent,
        "role": turn.role.value,
        "trace_id": turn.span.trace_id,
        "span_id": turn.span.span_id,
        "dispatcher_span_id": span_id_of(turn.dispatcher),
        "decision_span_id": decision_of(turn) or None,
        "started_at": timestamp(turn.span.start_ns),
        "duration_ms": measured_ms(turn),
        "input": turn.input,
        "output": turn.output,
        "error": turn.error,
        "input_tokens": turn.input_tokens,
        "output_tokens": turn.output_tokens,
        "cost": spend_of(turn).cost,
        "versions": {name: version for name, version in asdict(turn.versions).items() if version},
        "steps": [_step(step) for step in turn.steps],
    }


def _step(step: Step) -> StepDocument:
    span = step.span
    return {
        "kind": step.kind.value,
        "name": step.name,
        "span_id": span.span_id,
        "duration_ms": measured_ms(span),
        "error": step.error,
    }
