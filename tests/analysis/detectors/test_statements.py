"""Answers that reverse, miscount or miscopy what a tool returned, and right answers that come close to that."""

import pytest

from tests.support.exchanges import complained, exchange, last_chain

LOANS = [{"title": title, "overdue": title < "C", "branch": "north"} for title in "ABCDE"]
STATES = ["returned"] * 5 + ["open"] * 4 + ["lost"] * 2 + ["held"]
HISTORY = {"loans": [{"title": title, "state": state} for title, state in zip("ABCDEFGHIJKL", STATES, strict=True)]}
RULES = "Annual passes are refundable within a week. Day tickets are not eligible for a refund. Ask at the desk."

WRONG = {
    "a false field": ({"renewable": False}, "Good news, the loan is renewable.", "reversed_statement"),
    "a true field": ({"is_covered": True}, "That repair is not covered.", "reversed_statement"),
    "a true field, contracted": ({"covered": True}, "That repair isn't covered.", "reversed_statement"),
    "the opposite state": ({"status": "declined"}, "Your application was approved.", "reversed_statement"),
    "a lost negation": (RULES, "Day tickets are eligible for a refund.", "reversed_statement"),
    "an added negation": (RULES, "Annual passes are not refundable within a week.", "reversed_statement"),
    "too many rows": ({"loans": LOANS}, "You have 6 loans.", "miscount"),
    "too few rows": (LOANS, "There are four loans in total.", "miscount"),
    "a kind of row": ({"loans": LOANS}, "You have 4 overdue loans.", "miscount"),
    "the other rows": (HISTORY, "8 loans are not returned.", "miscount"),
    "the other rows, taken for the kind": (HISTORY, "7 loans are returned.", "miscount"),
    "two kinds of row": (HISTORY, "7 loans are open or lost.", "miscount"),
    "cents": ([{"fine_cents": 12750}, {"fine_cents": 900}], "Your last fine was $172.50.", "altered_value"),
}
RIGHT = {
    "a false field denied": ({"renewable": False}, "The loan is not renewable."),
    "a false field in a list of what is lacking": ({"heated": False}, "The pool is not covered, lit or heated."),
    "a field that rows disagree on": ([{"free": False}, {"free": True}], "The second room is free."),
    "a condition": ({"renewable": False}, "If a loan is renewable, you will see a button."),
    "a question": ({"renewable": False}, "Did someone say that it is renewable?"),
    "another word for no": (RULES, "Day tickets fail to be eligible for a refund."),
    "another subject": (RULES, "Annual passes are eligible for a refund."),
    "the negation kept": (RULES, "Unfortunately, day tickets aren't eligible for a refund."),
    "all rows": ({"loans": LOANS}, "You have five loans."),
    "some rows": ({"loans": LOANS}, "You have 2 overdue loans."),
    "the other rows": (HISTORY, "7 loans are not returned."),
    "two kinds of row": (HISTORY, "6 loans are open or lost."),
    "rows of neither kind": (HISTORY, "3 loans are not returned or open."),
    "rows picked by a test of its own": ({"loans": LOANS}, "There are 4 loans that suit a child."),
    "a total beside a page of rows": ({"loans": LOANS, "total": 8}, "You have 8 loans."),
    "other things": ({"loans": LOANS}, "You have 4 weeks."),
    "cents": ([{"fine_cents": 12750}, {"fine_cents": 900}], "Your last fine was $127.50."),
}


def told(result, answer, request="How many do I have, and what applies?"):
    return exchange(0, request, ("list_loans", {}, result), answer=answer)


@pytest.mark.parametrize(("result", "answer", "kind"), WRONG.values(), ids=WRONG)
def test_it_is_proven_with_no_complaint(result, answer, kind):
    chain = last_chain(told(result, answer))
    assert (chain.verdict, chain.suspects[0].kind) == ("attributed", kind)


@pytest.mark.parametrize(("result", "answer"), RIGHT.values(), ids=RIGHT)
def test_a_right_answer_is_not_blamed_even_after_a_complaint(result, answer):
    assert last_chain(told(result, answer)).verdict == "clean"
    assert last_chain(complained(told(result, answer))).verdict == "undetermined"


def test_rows_of_a_kind_are_not_quoted_as_those_that_lack_it():
    [suspect] = last_chain(told(HISTORY, "8 loans are not returned.")).suspects
    assert suspect.evidence[0].label == "list_loans returned 12 rows"


def test_a_state_that_an_action_has_since_changed_is_no_contradiction():
    calls = ("get_card", {}, {"active": False}), ("activate_card", {}, "ok")
    assert last_chain(exchange(0, "Switch it on.", *calls, answer="Your card is now active.")).verdict == "clean"


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("The repair will cost you $1,285.40 at the garage.", "attributed"),
        ("Di solito la riparazione costa circa 1.285,40 €, ma è solo una stima.", "clean"),
        ("Ремонт обычно стоит примерно 1 285,40 €, но это лишь оценка.", "clean"),
    ],
)
def test_wording_that_cannot_be_read_never_makes_proof(answer, verdict):
    assert last_chain(exchange(0, "Cost?", ("price", {}, "Error: no connection"), answer=answer)).verdict in (
        {"attributed"} if verdict == "attributed" else {"clean", "undetermined"}
    )


def test_general_knowledge_from_an_agent_with_tools_is_no_invention():
    run = exchange(0, "How high is Everest?", answer="It is 8,849 m high.", tools=["search_trails"])
    assert last_chain(run).verdict == "clean"
