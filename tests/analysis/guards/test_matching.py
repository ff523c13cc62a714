import json

import pytest

from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.guards.guard import GuardError, read_guard
from attribution.analysis.guards.matching import check_guard
from attribution.analysis.ranking import is_proof
from attribution.analysis.rules import Rules
from tests.support.spans import agent, llm, records, tool

ON_SALE = 'last("get_order").result.sale == "clearance"'
PROMISE = {"form": "invariant", "when": ON_SALE, "says": "eligible for a refund"}


def reply(answer, *calls, at=0, **options):
    turn = agent("support", task="About my order", output=answer, at=at, attributes={"gen_ai.conversation.id": "c"})
    made = [
        tool(name, turn, arguments=given, result=result, at=place + 1, ms=1, **options)
        for place, (name, given, result) in enumerate(calls)
    ]
    return records(turn, *made, llm(turn, output=answer, at=20, ms=1))


def order(sale):
    return "get_order", {"id": "A1"}, {"sale": sale}


def checked(fields, *runs):
    *_, last = analyse_conversations(runs, Rules())
    guard = read_guard(json.loads(json.dumps({"worker": "Support", **fields})))
    assert read_guard(guard.document()) == guard
    return check_guard(guard, last)


@pytest.mark.parametrize(
    ("answer", "sale", "state"),
    [
        ("Good news, it is eligible for a refund.", "clearance", "matched"),
        ("No problem, for a full refund you are eligible.", "clearance", "matched"),
        ("Sorry, it is not eligible for a refund.", "clearance", "clear"),
        ("Is it eligible for a refund?", "clearance", "clear"),
        ("It is eligible for a refund.", "regular", "idle"),
        (None, "clearance", "unchecked"),
    ],
)
def test_an_answer_matches_by_what_it_asserts(answer, sale, state):
    assert checked(PROMISE, reply(answer, order(sale))).state == state


def test_a_long_answer_is_read_to_its_end():
    answer = "Here is our general policy. " * 1000 + "You are eligible for a refund."
    assert checked(PROMISE, reply(answer, order("clearance"))).state == "matched"


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"form": "invariant", "says": "good news"}, "matched"),
        ({"form": "invariant", "says": "eligible"}, "unchecked"),
        ({"form": "invariant", "require": '"eligible" not in output'}, "unchecked"),
        ({"form": "invariant", "says": "eligible", "require": "len(calls) < 5"}, "unchecked"),
        ({"form": "invariant", "require": "len(calls) < 5"}, "clear"),
        ({"form": "finding", "kind": "miscount"}, "unchecked"),
    ],
)
def test_an_answer_that_was_cut_clears_no_guard_that_reads_it(fields, state):
    assert checked(fields, reply("Good news. It is… [cut from 900 characters]", order("regular"))).state == state


def test_a_look_up_in_an_earlier_run_counts():
    found = checked(PROMISE, reply("Found it.", order("clearance")), reply("It is eligible for a refund.", at=90_000))
    assert is_proof(found.finding)
    assert "eligible for a refund" in found.finding.reason
    assert "clearance" in found.finding.reason


@pytest.mark.parametrize(("amount", "state"), [(900, "matched"), (20, "clear")])
def test_a_conduct_guard_names_the_call(amount, state):
    guard = {"form": "conduct", "tool": "refund", "require": "args.amount <= 100"}
    found = checked(guard, reply("Done.", ("refund", {"amount": 5}, "ok"), ("refund", {"amount": amount}, "ok")))
    assert found.state == state
    assert state == "clear" or found.finding.step.arguments == '{"amount": 900}'
    assert checked(guard, reply("Hello.")).state == "idle"


@pytest.mark.parametrize(
    ("answer", "state"), [('{"total": -1}', "matched"), ('{"total": 1}', "clear"), ("Hm", "unchecked")]
)
def test_an_invariant_reads_json(answer, state):
    assert checked({"form": "invariant", "require": "output.total >= 0"}, reply(answer)).state == state


def test_a_finding_matches_on_its_source_and_stays_a_lead():
    run = reply("Sorry.", ("send_mail", {}, "Error: mailbox is full"))
    found = checked({"form": "finding", "kind": "refused_action", "source": "send_mail"}, run)
    assert found.state == "matched"
    assert not is_proof(found.finding)
    assert checked({"form": "finding", "kind": "refused_action", "source": "send_fax"}, run).state == "clear"


def test_a_retrieved_document_matches_by_name():
    found = {"gen_ai.retrieval.documents": json.dumps([{"id": "7", "title": "Old prices", "content": "Ten."}])}
    run = reply("Ten.", ("search", {}, None), attributes=found)
    assert checked({"form": "finding", "source": "Old prices"}, run).state == "matched"
    assert checked({"form": "finding", "source": "New prices"}, run).state == "clear"


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"form": "conduct"}, "Give tool"),
        ({"form": "invariant", "require": "args.x"}, "args is unknown"),
        ({"form": "invariant", "says": "the"}, "needs a word"),
        ({"form": "criterion", "criterion": "Polite", "tool": "x"}, "has no tool"),
        ({"form": "finding", "knd": "x"}, "knd"),
    ],
)
def test_a_faulty_guard_is_refused_with_the_reason(fields, told):
    with pytest.raises(GuardError, match=told):
        read_guard({"worker": "support", **fields})


@pytest.mark.parametrize(("result", "state"), [(None, "unchecked"), ("Ten.", "unchecked"), ("[]", "clear")])
def test_a_search_that_does_not_list_its_documents_clears_no_source(result, state):
    run = reply("Ten.", ("search", {}, result), attributes={"gen_ai.operation.name": "retrieval"})
    assert checked({"form": "finding", "source": "Old prices"}, run).state == state
