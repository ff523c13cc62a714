import json
from random import Random

from attribution.analysis.guards.backtesting import Group, Past
from attribution.analysis.guards.proposing import propose
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from tests.support.faults import outcome
from tests.support.spans import agent, llm, records, tool

COURTESY = "Feel free to write again."


def past(group, name="look", arguments=None, result="ok", answer=COURTESY, attributes=None):
    turn = agent("worker", task="Do the job", output=answer)
    call = tool(name, turn, arguments=arguments or {}, result=result, ms=1, attributes=attributes)
    judged = outcome(turn, "good" if group is Group.GOOD else "bad")
    return Past(analyse(records(turn, call, llm(turn, output=answer, at=5, ms=1), judged), Rules()), group)


def proposed(bad, good):
    history = [past(Group.INCIDENT, **one) for one in bad] + [past(Group.GOOD, **one) for one in good]
    return [found.guard for found in propose("worker", history)]


def test_a_limit_on_an_argument_is_found():
    [guard] = proposed(
        *([{"name": "delete_files", "arguments": {"count": n}} for n in side] for side in (range(50, 56), range(9)))
    )
    assert (guard.tool, guard.require) == ("delete_files", "args.count < 50")


def test_a_document_that_only_bad_runs_retrieve_is_found():
    def search(*titles):
        return {"attributes": {"gen_ai.retrieval.documents": json.dumps([{"title": title} for title in titles])}}

    assert [guard.source for guard in proposed([search("Index", "Draft")] * 5, [search("Index")] * 9)] == ["Draft"]


def test_a_field_of_a_json_answer_is_held_against_its_source():
    def review(tests, verdict):
        return {"result": {"tests": tests}, "answer": {"verdict": verdict}}

    [guard] = proposed([review("red", "approve")] * 5, [review("red", "reject"), review("green", "approve")] * 5)
    assert (guard.when, guard.require) == ('last("look").result.tests == "red"', 'output.verdict != "approve"')


def test_neither_a_whole_tool_nor_a_courtesy_is_ruled_out():
    assert proposed([{"name": "send_mail", "result": {"queued": True}}] * 8, [{}] * 20) == []


def test_nothing_is_proposed_for_complaints_that_fall_at_random():
    random = Random(2)

    def runs(count):
        drawn = ({"size": random.randrange(100), "mode": random.choice(["fast", "safe"])} for _ in range(count))
        return [{"name": "write_file", "arguments": arguments} for arguments in drawn]

    assert proposed(runs(15), runs(40)) == []
