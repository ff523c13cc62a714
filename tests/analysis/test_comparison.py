import pytest

from attribution.analysis.comparison import MAX_MOMENTS, Kind, compare, pieces
from attribution.analysis.runs.assemble import build_run
from tests.support.recorded import RECORDINGS, recording
from tests.support.spans import agent, records, tool


def refund(order="R-7", price=40, quoted=None, error=None, workers=("pricing", "stock"), stock="2 units are in stock"):
    planner = agent("planner", task=f"Refund {order}", output=f"Refunded {quoted or price}")
    spans = [planner]
    for index, name in enumerate(workers):
        output = (quoted or {"amount": price}) if name == "pricing" else stock
        spans.append(worker := agent(name, planner, at=1000 * index + 10, task=f"Look at {order}", output=output))
        if name == "pricing":
            spans.append(tool("get_price", worker, at=5, arguments={"id": order}, result={"price": price}, error=error))
    return build_run(records(*spans))


def divergence(bad, good, root=None):
    pair = compare(bad, good, root).first_divergence
    return pair and (pair.moment.kind, pair.moment.agent, pair.divergence)


def test_equal_runs_do_not_diverge_even_when_work_ends_in_another_order():
    assert divergence(refund(), refund(workers=("stock", "pricing"))) is None


def test_the_first_changed_value_is_marked_and_not_those_it_caused():
    assert divergence(refund(quoted={"amount": 400}), refund()) == (
        Kind.ANSWER,
        "pricing",
        "Given the same request, the values in the answer of pricing differ.",
    )


def test_rewording_gives_way_to_a_later_changed_value():
    order = ("stock", "pricing")
    bad = refund(quoted={"amount": 400}, workers=order, stock="We hold 2 units")
    assert divergence(bad, refund(workers=order))[1] == "pricing"


def test_rewording_is_marked_when_nothing_else_differs():
    assert divergence(refund(stock="2 units are not in stock"), refund())[2] == (
        "The wording of the answer of stock differs."
    )


def test_values_that_follow_from_another_request_are_no_divergence():
    assert divergence(refund("R-8", price=55), refund()) is None


def test_with_another_request_a_failure_a_skipped_worker_or_new_fields_still_diverge():
    assert divergence(refund("R-8", error="timeout"), refund())[2] == "Only in the bad run did get_price fail."
    assert divergence(refund("R-8", workers=["pricing"]), refund())[2] == "Only the good run has the task for stock."
    assert divergence(refund("R-8", quoted={"total": 4}), refund())[2] == "The fields of the answer of pricing differ."


def test_with_another_request_the_proven_root_is_where_the_runs_part():
    bad = refund("R-8", price=55, quoted={"amount": 550})
    assert divergence(bad, refund(), root=bad.turns[1])[:2] == (Kind.ANSWER, "pricing")


def test_content_that_was_not_recorded_is_no_divergence():
    assert divergence(refund(stock=None), refund()) is None


def test_a_long_run_is_cut_short_and_says_so():
    long = refund(workers=[f"worker-{index}" for index in range(MAX_MOMENTS)])
    comparison = compare(long, long)
    assert (comparison.cut_short, len(comparison.pairs)) == (True, MAX_MOMENTS)


def test_only_the_changed_words_are_marked():
    found = pieces("score 7.3, so reject", "score 0.73, so hold")
    assert [piece.text for piece in found if piece.changed] == ["7.3", "reject"]
    assert "".join(piece.text for piece in found) == "score 7.3, so reject"


@pytest.mark.parametrize("name", RECORDINGS)
def test_recorded_runs_part_ways_at_the_agent_that_was_at_fault(name):
    """Against each healthy run of the same request, which may have retried a call or dispatched in parallel."""
    runs = [(recorded, recorded.run()) for recorded in recording(name)]
    found, true = {}, {}
    for bad, bad_run in runs:
        for good, good_run in runs:
            if bad.culprit and bad.has_content and not good.culprit and bad.request == good.request:
                moment = compare(bad_run, good_run).first_divergence.moment
                found[bad.name, good.name] = moment.turn.dispatcher.agent if moment.kind is Kind.TASK else moment.agent
                true[bad.name, good.name] = bad.culprit
    assert found == true
    assert found or not runs[0][0].has_content
