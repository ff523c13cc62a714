import pytest

from attribution.analysis.outcomes import EVALUATION_EVENT
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import EvaluatorRule, Rules
from ingest.records import OUTCOME_EVENT
from tests.support.spans import agent, event, records, span_event


def result(score=None, label=None, name="judge"):
    said = {"name": name, "score.value": score, "score.label": label}
    return {f"gen_ai.evaluation.{key}": value for key, value in said.items() if value is not None}


def is_bad(*items, rule=None):
    outcome = analyse(records(*items), Rules(evaluators={"judge": rule} if rule else {})).outcome
    return outcome and outcome.bad


@pytest.mark.parametrize(
    ("said", "rule", "expected"),
    [
        (result(label="FAIL"), None, True),
        (result(label="correct"), None, False),
        (result(label="yes"), None, None),
        (result(score=0), None, None),
        (result(score=0), EvaluatorRule(bad_below=0.5), True),
        (result(score="0.5"), EvaluatorRule(bad_below=0.5), False),
        (result(score="NaN"), EvaluatorRule(bad_below=0.5), None),
        (result(score=0.9), EvaluatorRule(bad_above=0.7), True),
        (result(label="Toxic"), EvaluatorRule(bad_labels=frozenset({"toxic"})), True),
        (result(label="fail") | {"error.type": "timeout"}, None, None),
    ],
)
def test_an_evaluation_counts_by_its_rule_or_by_a_plain_label(said, rule, expected):
    writer = agent("writer", output="Done")
    assert is_bad(writer, event(EVALUATION_EVENT, writer, said), rule=rule) is expected


def test_an_evaluation_sent_as_span_event_and_log_record_is_listed_once():
    writer = agent("writer", output="Done", events=[span_event(EVALUATION_EVENT, result(score=3))])
    analysis = analyse(records(writer, event(EVALUATION_EVENT, writer, result(score=3))), Rules())
    assert [(found.evaluator, found.score) for found in analysis.evaluations] == [("judge", 3)]


@pytest.mark.parametrize("prefix", ["evaluations.{}.evaluation.", "trace.annotations.{}.annotation."])
def test_openinference_evaluations_are_outcomes(prefix):
    listed = [("tone", "pass"), ("facts", "incorrect")]
    attributes = {}
    for index, (name, label) in enumerate(listed):
        attributes |= {prefix.format(index) + "name": name, prefix.format(index) + "label": label}
    assert is_bad(agent("writer", output="Done", attributes=attributes)) is True


@pytest.mark.parametrize(("second_agent", "expected"), [("writer", False), ("painter", True)])
def test_a_later_pass_clears_only_the_same_agents_failure(second_agent, expected):
    desk = agent("desk", output="Done")
    first, second = agent("writer", desk, at=1000), agent(second_agent, desk, at=2000)
    judged = [event(EVALUATION_EVENT, turn, result(label=label)) for turn, label in ((first, "fail"), (second, "pass"))]
    assert is_bad(desk, first, second, *judged) is expected


def test_the_latest_explicit_outcome_wins_over_earlier_ones_and_evaluators():
    writer = agent("writer", output="Done")
    earlier, later = (event(OUTCOME_EVENT, writer, {"verdict": verdict}) for verdict in ("bad", "good"))
    later.time_ns += 1
    assert is_bad(writer, later, earlier, event(EVALUATION_EVENT, writer, result(label="fail"))) is False
