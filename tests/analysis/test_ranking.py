"""Which step of a conversation a complaint leads to."""

import pytest

from attribution.analysis.chain.checked import what_was_checked
from attribution.analysis.pipeline import analyse
from attribution.analysis.provenance.trail import Origin, trail, value_positions
from attribution.analysis.rules import Rules
from ingest.records import EVALUATION_EVENT, OUTCOME_EVENT, REVIEW_EVENT, Event
from tests.support.exchanges import analysed, complained, exchange, last_chain
from tests.support.recorded import every_recorded
from tests.support.scripted_runs import Call, Work, scripted_run
from tests.support.spans import event
from tests.support.suspects import COMPLAINT, suspects_of

LOOK_UP = ("get_loan", {"loan": "L-1042"}, {"title": "Dune"})
RENEWAL, RETURN = ("renew_or_update_loan", {"loan": "L-1042"}, "ok"), ("close_loan", {"loan": "L-1042"}, "ok")


def goodbye(at, request="Thanks, bye."):
    return complained(exchange(at, request, answer="Goodbye."))


def first(chain):
    return chain.suspects[0].kind, chain.suspects[0].step.name


def test_a_complaint_about_the_last_reply_reaches_the_action_of_an_earlier_run():
    acting = exchange(1, "Yes, do it.", RETURN, answer="Done.")
    chain = last_chain(exchange(0, "Hello", LOOK_UP, answer="Shall I?"), acting, goodbye(2))
    assert (chain.verdict, first(chain)) == ("undetermined", ("action", "close_loan"))
    assert chain.suspects[0].turn.span.trace_id == acting.spans[0].trace_id
    assert chain.missing == []


def test_an_action_that_the_user_objects_to_leads_a_later_one():
    later = exchange(1, "I only wanted to look at it! Now renew the other.", RENEWAL, answer="Done.")
    chain = last_chain(exchange(0, "Yes.", RETURN, answer="Done."), later, goodbye(2))
    assert first(chain) == ("objected_action", "close_loan")
    assert "I only wanted to look at it!" in chain.conclusion


def test_an_action_that_made_the_next_one_fail_leads():
    refused = (*RENEWAL[:2], "Error: the loan is closed")
    assert first(last_chain(exchange(0, "Yes.", RETURN, refused, answer="Sorry."), goodbye(1))) == (
        "blocking_action",
        "close_loan",
    )


def test_with_no_action_the_answer_leads_and_quotes_what_its_sources_lack():
    page = "The reading room is on the first floor of the library, and it is open to all of the members every day."
    answer = "The reading room is on the first floor. Visitors receive complimentary espresso and pastries."
    chain = last_chain(complained(exchange(0, "Where?", ("search", {}, page), answer=answer)))
    assert chain.suspects[0].step.output == answer
    assert "“Visitors receive complimentary espresso and pastries”" in chain.conclusion


def test_an_answer_with_no_source_and_a_plan_not_followed_are_leads():
    run = exchange(0, "Who wrote it?", answer="It was Herbert.", tools=["search_catalogue"])
    assert first(last_chain(complained(run)))[0] == "no_source"
    planned = scripted_run(
        "Who?", Work("worker", "Who?", "Herbert.", [Call("get_shelf", "4")], unused_tools=["web_search"])
    )
    planned.turns[1].steps[0].output = "1. Call get_shelf.\n2. Confirm it with web_search."
    assert suspects_of(planned, COMPLAINT)[0].reason == "worker planned to use web_search, and answered without it."


@pytest.mark.parametrize(
    ("request_", "task", "kind"),
    [
        ("Close my account, but not before the deposit comes back.", "Close the account.", "dropped_constraint"),
        ("When does the pool open? What do lockers cost?", "When does the pool open?", "unanswered_request"),
    ],
)
def test_what_a_planner_did_not_pass_on_leads_to_its_decision(request_, task, kind):
    run = scripted_run(request_, Work("worker", task, "The pool opens early.", [Call("look_up", "early")]))
    lead = suspects_of(run, COMPLAINT)[0]
    assert (lead.turn.agent, lead.kind, lead.step, lead.proven) == ("planner", kind, run.turns[1].decision, False)


def invention():
    return exchange(0, "Reserve it.", ("reserve_book", {}, "Error: busy"), answer="Your booking number is RS-48213.")


def test_a_wrong_value_keeps_its_origin_when_a_later_run_repeats_it():
    began = invention()
    _, unrelated, repeated = analysed(
        began, exchange(1, "Hours?", answer="All day."), exchange(2, "Again?", answer="It is RS-48213.")
    )
    assert unrelated.chain.verdict == "clean"
    assert (repeated.chain.verdict, repeated.chain.suspects[0].step.span) == ("attributed", began.spans[-1])
    found = trail(repeated.run, "RS-48213")
    assert (found.origin, found.first.span_id) == (Origin.UNSOURCED, began.spans[-1].span_id)


def test_a_value_from_an_earlier_runs_tool_is_no_invention_when_prompts_do_not_show_it():
    looked_up = exchange(0, "Find it.", ("get_booking", {}, {"booking": "RS-48213"}), answer="Found.")
    asked = exchange(1, "Number?", answer="Your booking number is RS-48213.", tools=["get_booking"])
    assert last_chain(looked_up, asked).verdict == "clean"


def test_a_complaint_never_changes_what_is_proven():
    for run in every_recorded():
        records = run.records
        before = analyse(records, Rules()).chain
        records.events.append(Event(run.trace_ids[0], "", "verdict", OUTCOME_EVENT, 0, {"verdict": "bad"}))
        after = analyse(records, Rules()).chain
        assert {found.reason for found in after.suspects if found.proven} == {
            found.reason for found in before.suspects if found.proven
        }, run
        assert all(0 < found.confidence < 1 for found in after.suspects)


def test_an_evaluation_on_a_span_is_evidence_against_that_span():
    run = exchange(0, "Yes.", LOOK_UP, RETURN, answer="Done.")
    judged = {
        "gen_ai.evaluation.name": "relevance",
        "gen_ai.evaluation.score.label": "fail",
        "gen_ai.evaluation.explanation": "Wrong loan",
    }
    run.events.append(event(EVALUATION_EVENT, run.spans[2], judged))
    chain = last_chain(run)
    assert (chain.verdict, chain.suspects[0].step.span) == ("undetermined", run.spans[2])
    assert chain.suspects[0].reason == "relevance failed helper's get_loan call: Wrong loan."


def test_a_responder_may_name_a_step_of_an_earlier_run():
    earlier, last = exchange(0, "Yes.", LOOK_UP, RETURN, answer="Done."), goodbye(1)
    last.events.append(
        Event(last.spans[0].trace_id, earlier.spans[2].span_id, "review", REVIEW_EVENT, 1, {"source": "ana"})
    )
    root = last_chain(earlier, last).suspects[0]
    assert (root.basis, root.proven, root.step.name, round(root.confidence, 2)) == ("review", True, "get_loan", 1)


def test_no_fault_found_says_what_was_not_checked():
    (analysis,) = analysed(exchange(0, "Close L-1042.", RETURN, answer="L-1042 is closed. Fines reach 37% at times."))
    checked = what_was_checked(analysis)
    assert analysis.chain.conclusion == "No fault found."
    assert checked.done[0] == "1 value in the result, traced to a source or a calculation"
    assert checked.not_done[:2] == [
        "37%, which no recorded source holds",
        "Whether close_loan was allowed here, since no conduct clause says",
    ]


def test_a_trail_takes_no_first_word_for_a_name_and_no_month_for_a_percentage():
    answer = "Visit New York soon. Fares fell 12%."
    assert [answer[at.start : at.end] for at in value_positions(answer)] == ["New York", "12%"]
    for result in ({"month": 12}, "valid for 12 months", {"period": "2031-12"}):
        (analysis,) = analysed(exchange(0, "Fares?", ("get_fares", {}, result), answer=answer))
        assert trail(analysis.run, "12%").origin is Origin.UNSOURCED


def test_the_same_slip_in_two_runs_of_a_conversation_is_found_in_both():
    runs = [exchange(at, "Risk?", ("score_order", {}, {"score": 0.73}), answer="The score is 7.3.") for at in (0, 1)]
    assert [one.chain.verdict for one in analysed(*runs)] == ["attributed"] * 2
