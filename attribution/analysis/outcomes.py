"""What people, evaluators and other systems said about a run."""

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from attribution.analysis.chain.turns import place_of
from attribution.analysis.dialects.values import label
from attribution.analysis.findings import Evaluation, Outcome, Review
from attribution.analysis.model import Run
from attribution.analysis.rules import EvaluatorRule
from ingest.records import EVALUATION_EVENT, OUTCOME_EVENT, REVIEW_EVENT, Attributes, Event, Span, SpanEvent

# Labels such as "true", "yes" and "high" mean good for one evaluator and bad for the next.
BAD_LABELS = frozenset({"fail", "failed", "failure", "incorrect", "wrong", "bad", "hallucinated", "unfaithful"})
GOOD_LABELS = frozenset({"pass", "passed", "success", "correct", "good", "factual", "faithful"})

# On an outcome that named a conversation, and so means the run that was its latest at that time.
OF_CONVERSATION = {"scope": "conversation"}

_SCORED_OUTCOME_KEYS = ("source", "score", "label", "note")
# Of a review: the model whose suspect it confirms or corrects.
JUDGED_MODEL = "judged"
# The verdict of an outcome or a review that takes back the one before it.
WITHDRAWN = "withdrawn"

_EVENT_KEYS = tuple(f"gen_ai.evaluation.{key}" for key in ("name", "score.value", "score.label", "explanation"))
# Session evaluations are left out: they judge a conversation, which holds many runs.
_OPENINFERENCE_LISTS = {
    f"{scope}{noun}s.0.{noun}.name": f"{scope}{noun}s.{{}}.{noun}."
    for scope in ("", "trace.")
    for noun in ("evaluation", "annotation")
}

_Result = tuple[str, int, Attributes, tuple[str, ...]]  # Span id, time, attributes, and the keys to read.


def read_evaluations(run: Run, rules: dict[str, EvaluatorRule]) -> list[Evaluation]:
    """Oldest first. One that came both as a span event and as a log record is listed once."""
    found = {}
    for span_id, time_ns, attributes, (name_key, score_key, label_key, explanation_key) in _results(run):
        if name := label(attributes, (name_key,)):
            score, said = _score(attributes.get(score_key)), label(attributes, (label_key,)).strip()
            explanation, bad = label(attributes, (explanation_key,)), _is_bad(score, said, rules.get(name))
            found[name, span_id, score, said] = Evaluation(name, span_id, time_ns, score, said, explanation, bad)
    return sorted(found.values(), key=lambda evaluation: (evaluation.time_ns, bool(evaluation.bad)))


def read_outcome(run: Run, evaluations: list[Evaluation]) -> Outcome | None:
    """The latest explicit outcome, or else the evaluators' word."""
    said = standing(run, OUTCOME_EVENT)
    if said and (verdict := _verdict(said[-1])) in ("good", "bad"):
        alike = list(takewhile(lambda event: _verdict(event) == verdict, reversed(said)))
        value = next(filter(None, (_text(event, "value") for event in alike)), "")
        return Outcome(verdict == "bad", alike[0].time_ns, _text(alike[0], "source"), value, _note(alike))
    return _evaluated_outcome(run, [evaluation for evaluation in evaluations if evaluation.bad is not None])


def judges_conversation(event: Event) -> bool:
    return event.name == OUTCOME_EVENT and OF_CONVERSATION.items() <= event.attributes.items()


def score_is_bad(score: float, rule: EvaluatorRule | None) -> bool | None:
    """None when no rule says what the score means."""
    return _is_bad(score, "", rule)


def read_review(run: Run) -> Review | None:
    said = standing(run, REVIEW_EVENT)
    if not said or not (place := place_of(run, said[-1].span_id)):
        return None
    event, (turn, step) = said[-1], place
    note = _note(list(takewhile(lambda earlier: earlier.span_id == event.span_id, reversed(said))))
    agreed = bool(event.attributes.get("agreed"))
    return Review(turn, agreed, _text(event, "source"), note, event.time_ns, step, _text(event, JUDGED_MODEL))


def standing(run: Run, name: str) -> list[Event]:
    """The run's verdicts or reviews that were not taken back, oldest first."""
    named = (event for event in run.events if event.name == name and not _is_scored_outcome(event))
    kept: list[Event] = []
    for event in sorted(named, key=lambda event: (event.time_ns, event.event_id)):
        if _verdict(event) == WITHDRAWN:
            del kept[-1:]
        else:
            kept.append(event)
    return kept


def _note(alike: list[Event]) -> str:
    """Of judgements that agree, latest first. One without a note leaves the earlier note, in its author's name."""
    for event in alike:
        if note := _text(event, "note"):
            author = _text(event, "source")
            return note if author in ("", _text(alike[0], "source")) else f"{author}: {note}"
    return ""


def _verdict(event: Event) -> str:
    return _text(event, "verdict").strip().casefold()


def _text(event: Event, key: str) -> str:
    return label(event.attributes, (key,))


def standing_evaluations(run: Run, evaluations: list[Evaluation]) -> list[Evaluation]:
    """An evaluator that fails an agent's draft and passes its revision has changed its mind."""
    agents = {span.span_id: turn.agent for turn in run.turns for span in turn.spans}
    judged = (found for found in evaluations if found.bad is not None)
    return list({(found.evaluator, agents.get(found.span_id)): found for found in judged}.values())


def _evaluated_outcome(run: Run, evaluations: list[Evaluation]) -> Outcome | None:
    if not evaluations:
        return None
    worst = max(standing_evaluations(run, evaluations), key=lambda found: (bool(found.bad), found.time_ns))
    said = worst.label or f"Scored {worst.score:g}"
    return Outcome(bool(worst.bad), worst.time_ns, worst.evaluator, note=worst.explanation or said)


def _results(run: Run) -> Iterator[_Result]:
    for event in run.events:
        if _is_result(event):
            yield event.span_id, event.time_ns, event.attributes, _EVENT_KEYS
        elif _is_scored_outcome(event):
            yield "", event.time_ns, event.attributes, _SCORED_OUTCOME_KEYS
    lists = [(key, pattern) for key, pattern in _OPENINFERENCE_LISTS.items() if key in run.keys]
    for span in run.spans:
        for span_event in span.events:
            if _is_result(span_event):
                yield span.span_id, span_event.time_ns, span_event.attributes, _EVENT_KEYS
        for first_key, pattern in lists:
            if first_key in span.attributes:
                yield from _listed_results(span, pattern)


def _is_scored_outcome(event: Event) -> bool:
    """It counts as an evaluation by its source."""
    return event.name == OUTCOME_EVENT and "score" in event.attributes and "verdict" not in event.attributes


def _is_result(event: Event | SpanEvent) -> bool:
    """An evaluator that failed to run has judged nothing."""
    return event.name == EVALUATION_EVENT and not event.attributes.get("error.type")


def _listed_results(span: Span, pattern: str) -> Iterator[_Result]:
    index = 0
    while f"{(prefix := pattern.format(index))}name" in span.attributes:
        keys = tuple(prefix + key for key in ("name", "score", "label", "explanation"))
        yield span.span_id, span.end_ns, span.attributes, keys
        index += 1


def _score(sent: Any) -> float | None:
    try:
        score = float(sent)
    except (TypeError, ValueError, OverflowError):
        return None
    return score if math.isfinite(score) else None


def _is_bad(score: float | None, said: str, rule: EvaluatorRule | None) -> bool | None:
    said = said.casefold()
    answers = []
    if rule and said and rule.bad_labels:
        answers.append(said in {bad.casefold() for bad in rule.bad_labels})
    if rule and score is not None and rule.bad_below is not None:
        answers.append(score < rule.bad_below)
    if rule and score is not None and rule.bad_above is not None:
        answers.append(score > rule.bad_above)
    if answers:
        return any(answers)
    return said in BAD_LABELS if said in BAD_LABELS | GOOD_LABELS else None
