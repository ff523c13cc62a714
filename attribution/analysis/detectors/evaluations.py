"""An evaluation that fails a span is a finding against that span."""

from collections.abc import Iterator

from attribution.analysis.calls import answering_step
from attribution.analysis.chain.turns import TurnIndex
from attribution.analysis.excerpts import cite, excerpt, sentence
from attribution.analysis.findings import Evaluation, Finding
from attribution.analysis.model import Run


def evaluation_findings(run: Run, standing: list[Evaluation]) -> Iterator[Finding]:
    index = TurnIndex(run)
    for evaluation in standing:
        turn, step = index.owners.get(evaluation.span_id), index.steps.get(evaluation.span_id)
        # A failure on the root span of a run with several turns does not say which turn is wrong.
        if not evaluation.bad or not turn or (not step and not turn.span.parent_span_id and len(run.turns) > 1):
            continue
        verdict = evaluation.label or f"scored {evaluation.score:g}"
        judged = (
            f"{turn.agent}'s {step.name} call"
            if step and step is not answering_step(turn)
            else f"{turn.agent}'s answer"
        )
        reason = f"{evaluation.evaluator} failed {judged}: {excerpt(evaluation.explanation) or verdict}"
        evidence = [cite(evaluation.span_id, f"{evaluation.evaluator} judged", evaluation.explanation or verdict)]
        step = step or answering_step(turn)
        yield Finding(turn, step, "failed_evaluation", sentence(reason), evidence, field=evaluation.evaluator)
