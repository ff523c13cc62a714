import pytest

from tests.support.coordinated import Crew
from tests.support.spans import span_event


def test_a_task_waits_until_its_state_moves_on_or_a_person_speaks():
    for following in ({"state": "COMPLETED"}, {"attributes": {"agent.role": "human"}}):
        crew = Crew()
        crew.work("payer", "deposit", state="waiting_for_input", output={"question": "Which account?"})
        assert [(w.task, w.state, w.reason) for w in crew.found().waits] == [
            ("deposit", "WAITING_FOR_INPUT", "Which account?")
        ]
        crew.work("clerk", "deposit" if "state" in following else None, **following)
        assert (crew.found().waits, crew.found().handed_to_human, crew.kinds()) == ([], True, [])


@pytest.mark.parametrize(("remedy", "waits"), [("retry>escalate", 1), ("escalate", 1), ("escalate>fallback", 0)])
def test_a_remedy_that_ends_in_escalation_waits_for_a_person(remedy, waits):
    crew = Crew()
    report = {"contract_id": "pay", "worker_id": "payer", "violation_type": "obligation_fail", "remedy_path": remedy}
    crew.work("payer").events.append(span_event("contract.violation", report))
    assert [wait.state for wait in crew.found().waits] == ["HUMAN_REQUIRED"] * waits


@pytest.mark.parametrize(("decision", "kinds"), [("REJECTED", ["unconfirmed_effect"]), ("RUNNING", [])])
def test_an_effect_after_a_refusal_is_flagged_and_one_after_approval_is_not(decision, kinds):
    crew = Crew()
    crew.work("payer", "deposit", state="WAITING_FOR_CONFIRMATION")
    crew.work("payer", "deposit", state=decision)
    crew.call(crew.work("payer", "deposit", state="COMPLETED"), "transferFunds")
    assert crew.kinds() == kinds


def test_a_running_task_with_time_left_is_listed_and_not_flagged():
    crew = Crew()
    crew.work("scout", "venue", state="RUNNING", attributes={"task.deadline": crew.time(3600)})
    assert ([wait.state for wait in crew.found().waits], crew.kinds()) == (["RUNNING"], [])


@pytest.mark.parametrize(
    ("answers", "left"),
    [
        ([{"task": "deposit"}], ["visa"]),
        ([{"output": "The visa is fine"}], ["deposit"]),
        ([{"output": "Yes"}], ["deposit", "visa"]),
        ([{"output": "Yes"}, {"output": "No"}], []),
    ],
)
def test_a_persons_answer_takes_only_its_own_task_off_the_list(answers, left):
    crew = Crew()
    crew.work("payer", "deposit", state="WAITING_FOR_CONFIRMATION")
    crew.work("consul", "visa", state="WAITING_FOR_INPUT")
    for answer in answers:
        options = {name: value for name, value in answer.items() if name != "task"}
        crew.work("clerk", answer.get("task"), attributes={"agent.role": "human"}, **options)
    assert [wait.task for wait in crew.found().waits] == left


@pytest.mark.parametrize(
    ("ending", "kinds"), [({}, ["unconfirmed_effect"]), ({"pydantic_ai.tool.deferral.name": "ApprovalRequired"}, [])]
)
def test_a_call_that_is_held_for_approval_has_had_no_effect(ending, kinds):
    crew = Crew()
    payer = crew.work("payer", "deposit", state="WAITING_FOR_CONFIRMATION")
    crew.call(payer, "transferFunds", result=None, attributes=ending)
    assert crew.kinds() == kinds
