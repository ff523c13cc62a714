import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.analysis.coordination.assess import assess_coordination
from attribution.analysis.coordination.documents import coordination_document
from attribution.analysis.coordination.flags import FlagKind
from attribution.analysis.coordination.model import CoordinationRules
from attribution.analysis.documents import chain_document
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from tests.analysis.provenance.test_healthy_runs import HEALTHY
from tests.support.contracts import contract
from tests.support.coordinated import SCENARIOS, Crew
from tests.support.recorded import RECORDINGS, recording
from tests.support.spans import agent, records, span_event, tool


def test_every_kind_has_a_scenario():
    assert set(SCENARIOS) == set(FlagKind) - {FlagKind.OTHER}


@pytest.mark.parametrize("kind", SCENARIOS)
def test_a_faulty_run_gets_its_flag_with_agents_spans_and_a_sentence(kind):
    crew = SCENARIOS[kind](True)
    (flag,) = crew.found().flags
    assert flag.kind == kind
    assert flag.agents
    assert flag.span_ids
    assert set(flag.span_ids) <= {span.span_id for span in crew.spans}
    assert flag.message.endswith(".")


@pytest.mark.parametrize("kind", SCENARIOS)
def test_its_healthy_twin_gets_none(kind):
    assert SCENARIOS[kind](False).kinds() == []


@pytest.mark.parametrize("kind", SCENARIOS)
def test_findings_do_not_depend_on_the_order_of_arrival(kind):
    crew = SCENARIOS[kind](True)
    expected = coordination_document("", crew.found())
    random.Random(1).shuffle(crew.spans)
    assert coordination_document("", crew.found()) == expected


@pytest.mark.parametrize("kind", ["unclaimed_task", "missing_result", "lost_message", "unowned_result", "stuck_task"])
def test_a_finding_that_rests_on_absence_waits_for_the_root_span(kind):
    crew = SCENARIOS[kind](True)
    crew.spans.remove(crew.chief)
    assert crew.kinds() == []


@pytest.mark.parametrize("name", RECORDINGS)
def test_recorded_runs_get_a_coverage_map_and_no_flag(name):
    for run in recording(name):
        found = analyse(run.records, Rules()).coordination
        assert found.flags == []
        assert {worker.agent for worker in run.workers} <= {a for agents in found.coverage_map.values() for a in agents}


def test_long_answers_that_are_right_raise_no_flag():
    assert [
        flag for run in HEALTHY.values() for flag in assess_coordination(run, [], [], CoordinationRules()).flags
    ] == []


def test_a_flag_is_a_suspect_and_is_in_the_chains_json():
    crew = SCENARIOS["unclaimed_task"](True)
    chain = chain_document(crew.analysis())
    assert (chain["verdict"], chain["flags"][0]["subject"]) == ("attributed", "permit")
    assert (chain["suspects"][0]["agent"], chain["suspects"][0]["decision_span_id"]) == ("chief", crew.spans[1].span_id)


def test_only_the_latest_plan_counts():
    crew = Crew("venue", "permit")
    crew.plan("venue", "band", at=0.5)
    crew.work("scout", "venue")
    crew.work("booker", "band")
    assert (crew.kinds(), crew.found().coverage_map) == ([], {"venue": ["scout"], "band": ["booker"]})


def test_without_claims_a_subtask_is_matched_by_its_assignee_or_is_unknown():
    crew = Crew({"id": "venue", "assignee": "Scout"}, "band")
    crew.work("scout")
    assert ([task.status for task in crew.found().subtasks], crew.kinds()) == (["done", "unknown"], [])


@pytest.mark.parametrize("state", ["FAILED", "WAITING_FOR_INPUT"])
def test_a_subtask_that_could_not_start_is_blocked_and_no_gap(state):
    crew = Crew("venue", {"id": "posters", "depends_on": ["venue"]})
    crew.work("scout", "venue", state=state)
    assert (crew.found().subtasks[1].status, crew.kinds()) == ("blocked", [])


def test_a_result_that_admits_the_failure_is_no_false_summary():
    assert SCENARIOS["summary_despite_failure"](True, result="We could not get the permit.").kinds() == []


def test_reviewing_delegating_and_retrying_are_no_overlap():
    crew = Crew("venue")
    crew.work("scout", "venue", state="FAILED", attributes={"messaging.message.id": "m1"})
    scout = crew.work("scout", "venue", attributes={"messaging.message.id": "m1"})
    crew.spans.append(agent("helper", scout, ms=100, output="Done.", attributes={"task.id": "venue"}))
    crew.work("critic", "venue", attributes={"agent.role": "evaluator"})
    assert crew.kinds() == []


def test_one_worker_dispatched_for_two_items_has_two_subtasks():
    crew = Crew()
    crew.work("scout", task="Find a hall")
    crew.work("scout", task="Find a hotel")
    found = crew.found()
    assert (found.flags, found.coverage_map) == ([], {"scout": ["scout"], "scout #2": ["scout"]})
    assert found.subtasks[1].depends_on == ["scout"]


def test_a_duplicate_that_the_worker_skips_counts_in_the_rate_and_is_no_flag():
    crew = SCENARIOS["duplicate_delivery"](True)
    crew.call(crew.spans[1], "sell")
    assert (crew.kinds(), [delivery.duplicate for delivery in crew.found().deliveries]) == ([], [False, True])


def test_delay_runs_from_sending_to_receipt():
    delivery = SCENARIOS["lost_message"](False).found().deliveries[0]
    assert (delivery.sender, delivery.receiver, delivery.delay_ms) == ("scout", "printer", 1000)


def test_a_message_about_a_task_outside_the_plan_is_stale():
    crew = Crew("venue")
    crew.say(crew.work("scout", "venue"), task_id="last-years-venue")
    assert crew.kinds() == ["stale_message"]


def test_a_cycle_in_the_plan_is_the_planners_fault():
    crew = Crew({"id": "a", "depends_on": "b"}, {"id": "b", "depends_on": "c"}, {"id": "c", "depends_on": "a"})
    (flag,) = crew.found().flags
    assert (flag.agents, flag.message[-14:]) == (["chief"], "a → b → c → a.")


def test_the_replan_limit_is_a_setting_and_progress_is_no_replan():
    assert SCENARIOS["replan_loop"](True).kinds(coordination=CoordinationRules(replan_limit=4)) == []
    crew, tasks = Crew(), list("abcdef")
    for number, task in enumerate(tasks):
        crew.plan(*tasks[number:], at=number + 0.95)
        crew.work("scout", task)
    assert crew.kinds() == []


def test_timeouts_upstream_are_traced_to_the_stalled_turn():
    crew = Crew(error="TimeoutError", result=None)
    manager = crew.work("manager", ms=59_000, error="Timed out waiting", output=None)
    crew.spans.append(agent("scout", manager, ms=90_000, output="Late."))
    analysis = crew.analysis()
    (flag,) = analysis.coordination.flags
    assert (flag.kind, flag.agents) == ("stall", ["scout", "manager", "chief"])
    assert analysis.chain.suspects[0].turn.agent == "scout"


@pytest.mark.parametrize(("stated", "kind"), [("goal_drift", "goal_drift"), ("wrong mood", "other")])
def test_a_runs_own_flag_is_shown_as_reported(stated, kind):
    crew = Crew()
    crew.work("scout").events.append(span_event("coordination.flag", {"kind": stated}))
    (flag,) = crew.found().flags
    assert (flag.kind, flag.reported, flag.agents) == (kind, True, ["scout"])


KEYS = "id assignee depends_on facts field value version expires_at task_id receiver negative_constraints severity"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e300, 1e300) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
    max_leaves=10,
)
ATTRIBUTES = "task.plan task.id task.state task.waits_for task.deadline messaging.message.id coordination.coverage_map"
EVENTS = ["agent.message", "agent.message.received", "agent.handoff", "coordination.flag"]


@given(
    st.lists(st.tuples(st.dictionaries(st.sampled_from(ATTRIBUTES.split()), VALUES), st.sampled_from(EVENTS), VALUES))
)
def test_attributes_of_any_type_leave_every_flag_with_a_real_span(turns):
    spans = [agent("chief")]
    for number, (attributes, name, value) in enumerate(turns):
        event = span_event(name, dict.fromkeys(("message", "summary", "kind", "agents"), value))
        spans.append(agent(f"w{number % 2}", spans[0], at=1000 * number, attributes=attributes, events=[event]))
    document = coordination_document("", analyse(records(*spans), Rules()).coordination)
    assert {span_id for flag in document["flags"] for span_id in flag["span_ids"]} <= {span.span_id for span in spans}


@pytest.mark.parametrize(
    ("owners", "kinds"),
    [
        ({"output": None}, []),
        ({"output": '{"note": "Spr… [cut from 900 characters]'}, []),
        ({"output": "I have no price."}, ["foreign_field"]),
        ({"output": None, "error": "No tariff"}, ["foreign_field"]),
    ],
)
def test_a_field_may_have_been_passed_on_from_an_answer_that_was_not_recorded(owners, kinds):
    crew = Crew()
    crew.contracts.append(contract(worker="pricer", obligation={"owns": ["price"]}))
    crew.work("pricer", **owners)
    crew.work("printer", output={"price": 40})
    assert crew.kinds() == kinds


@pytest.mark.parametrize(
    ("given", "call", "task"),
    [
        ({"city": "Bonn"}, "tried the same call to find_hall", "tried the same task"),
        (None, "called find_hall", "was given a task"),
        ('{"city": "Bo… [cut from 900 characters]', "called find_hall", "was given a task"),
    ],
)
def test_a_storm_is_of_the_same_work_only_where_the_recording_shows_that(given, call, task):
    crew = Crew()
    scout = crew.work("scout")
    for number in range(5):
        crew.spans.append(tool("find_hall", scout, arguments=given, at=number * 100, ms=50, error="503"))
        crew.work("booker", task=given, error="503")
    said = [flag.message.partition(" and failed 5")[0] for flag in crew.found().flags if flag.kind == "retry_storm"]
    assert said == [f"scout {call}", f"booker {task}"]
