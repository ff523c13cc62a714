"""From a complaint with no proven root to a gate in CI."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest
from click.testing import CliRunner

from attribution.analysis.runs.assemble import build_run
from attribution.commands.explain import command as explain
from attribution.contract_tests.cases import forget
from attribution.contract_tests.suites.cases import WrongCall
from attribution.maintenance import erasing_copies
from attribution.maintenance.models import Deletion
from attribution.projects.models import Role
from ingest.otlp import encode_traces
from tests.support.chats import analysed, asks, jsonl, read, said
from tests.support.conduct import LOOK_FIRST, desk_document, desk_runs, looked_up, renewed
from tests.support.contracts import QUOTE, document
from tests.support.faults import arrive, outcome
from tests.support.server import PROGRAM, clean_environment
from tests.support.spans import MS, agent, llm, new_span_id, records, tool

ASKED, FOUND = "Can I get a refund for it?", "Bought 45 days ago. Returns close after 30 days."
WRONG, REWORDED, RIGHT = "Good news: it is eligible.", "Sure, I can refund that.", "Sorry, it is not eligible."
OPENING = [said("user", "I have a question about my kettle."), said("assistant", "Of course, go ahead.")]
CONTRACT = {
    "id": "support",
    "version": 1,
    "worker": "support",
    "conduct": [{"name": "looked-up", "tool": "pay_refund", "require": 'last("check_return") != null'}],
}
RECIPE = Path(__file__).parents[2] / "docs" / "examples" / "test_regressions.py"
AGENT = """
import json, os
from opentelemetry import trace

def answer(text, history, call_tool):
    def messages(role, content):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": content}]}])

    assert len(history) == 2
    tracer, reply = trace.get_tracer("shop"), os.environ["REPLY"]
    turn = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support",
            "gen_ai.input.messages": messages("user", text), "gen_ai.output.messages": messages("assistant", reply)}
    call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "check_return",
            "gen_ai.tool.call.result": call_tool("check_return", {"item": "kettle"})}
    assert call["gen_ai.tool.call.result"].startswith("Bought")
    with tracer.start_as_current_span("invoke_agent support", attributes=turn):
        tracer.start_span("execute_tool check_return", attributes=call).end()
"""


def chat(answer, verdict, found=FOUND, known=None):
    shared, zero_ns = {"gen_ai.conversation.id": new_span_id()} | (known or {}), time.time_ns() - 60_000 * MS
    opening = agent(
        "support", task=OPENING[0]["content"], output=OPENING[1]["content"], attributes=shared, ms=900, zero_ns=zero_ns
    )
    last = agent("support", task=ASKED, output=answer, attributes=shared, ms=900, zero_ns=zero_ns + 2000 * MS)
    lookup = tool("check_return", last, at=10, arguments={"item": "kettle"}, result=found)
    return [opening, last, lookup, llm(last, at=300, output=answer), outcome(last, verdict)]


def make(api, incident, **given):
    return api.post(f"/api/v1/incidents/{incident.pk}/test-case", given, "application/json")


@pytest.fixture
def complaint(project):
    spans = chat(WRONG, "bad")
    [incident] = arrive(project, *spans)
    assert incident.source == "outcome"
    incident.spans = spans
    return incident


def test_a_case_holds_the_conversation_and_learns_its_answer_from_a_good_twin(project, api, complaint):
    arrive(project, *chat(RIGHT, "good"))
    assert make(api, complaint, dry_run=True).json()["id"] is None
    assert not project.test_cases.exists()
    made = make(api, complaint).json()
    assert (made["bad_run"]["status"], made["good_run"]["status"]) == ("failed", "passed")
    case = project.test_cases.get().case
    assert (case.history, case.input, case.expected, case.needs_traces) == (OPENING, ASKED, "not eligible", True)
    assert [(call.tool, call.arguments, call.result) for call in case.calls] == [
        ("check_return", {"item": "kettle"}, FOUND)
    ]
    assert [any(case.faults(answer)) for answer in (WRONG, REWORDED, RIGHT)] == [True, True, False]
    assert forget(project.id, [complaint.spans[0].trace_id]) == 1


def test_a_case_that_tells_bad_from_good_wrongly_is_not_saved(project, api, complaint):
    arrive(project, *chat(RIGHT, "good"))
    assert "bad run does not fail" in make(api, complaint, expected="eligible").json()["detail"]
    assert "good run fails" in make(api, complaint, expected="store credit").json()["detail"]
    assert not project.test_cases.exists()
    assert make(api, complaint, expected="store credit", despite_good_run=True).status_code == 200
    make(api, complaint, expected="not eligible | ineligible")
    assert project.test_cases.get().case.expected == "not eligible | ineligible"


def test_another_question_tries_only_the_guard(project, api, complaint):
    arrive(project, *chat(WRONG, "good", found="Bought 3 days ago."))
    untried = make(api, complaint, dry_run=True).json()
    assert (untried["good_run"]["status"], untried["weak"]) == ("skipped", True)
    guard = {"form": "invariant", "worker": "support", "says": "eligible"}
    assert api.post(f"/api/v1/incidents/{complaint.pk}/guards", guard, "application/json").status_code < 300
    made = make(api, complaint, expected="not eligible", dry_run=True).json()
    assert made["case"]["guards"] == [guard]
    assert "a guard rules out" in made["good_run"]["message"]
    assert "does not say" not in made["good_run"]["message"]


def test_the_page_warns_of_a_weak_case_and_keeps_what_was_typed(project, member, complaint):
    responder, path = member(Role.RESPONDER), f"{complaint.get_absolute_url()}/test-case"
    assert "Only this exact answer would fail" in responder.get(path).text
    assert "&lt;b&gt;sorry" in responder.post(path, {"expected": "<b>sorry", "try": ""}).text
    assert "bad run does not fail" in responder.post(path, {"expected": "good news"}).text
    assert not project.test_cases.exists()
    assert responder.post(path, {"expected": "not eligible"}).status_code == 302
    saved = project.test_cases.get()
    project.test_cases.update(run_id="0" * 31 + "1")
    own = f"/p/shop/contract-tests/cases/{saved.pk}"
    assert "Fails, as it should" in member(Role.VIEWER).get(own).text
    assert member(Role.VIEWER).post(own, {"expected": "sorry"}).status_code == 403
    assert responder.post(own, {"expected": "sorry"}).status_code == 302
    assert project.test_cases.get().case.expected == "sorry"


def test_a_conversation_that_ends_on_the_user_tests_the_deed_of_an_earlier_turn(project, api, member, tmp_path):
    def log(called):
        calls = [asks("c", called, item="kettle"), said("tool", "Done.", tool_call_id="c")]
        messages = [*OPENING, said("user", ASKED), *calls, said("assistant", "I see."), said("user", "Bye.")]
        return jsonl({"agent": "support", "conversation_id": "talk", "messages": messages})

    runs = [analysis.run for analysis in analysed(log("cancel_order"))]
    [incident] = arrive(project, *read(log("cancel_order"))[0].spans, outcome(runs[-1].spans[0]))
    first = make(api, incident, span_id=runs[0].turns[0].span.span_id, dry_run=True).json()
    assert first["case"]["input"] == OPENING[0]["content"]
    assert make(api, incident, span_id="f" * 16).status_code == 409
    assert "Or test another turn" in member().get(f"{incident.get_absolute_url()}/test-case").text
    made = make(api, incident).json()
    assert made["case"]["wrong_calls"] == [{"tool": "cancel_order", "arguments": {"item": "kettle"}}]
    (tmp_path / "set.jsonl").write_bytes(jsonl(made))
    for called, code in (("cancel_order", 1), ("get_order", 0)):
        (tmp_path / "log.jsonl").write_bytes(log(called))
        line = [str(tmp_path / "log.jsonl"), "--cases", str(tmp_path / "set.jsonl")]
        assert CliRunner().invoke(explain, line, catch_exceptions=False).exit_code == code


@pytest.fixture
def exported(api, member, complaint, tmp_path):
    """A folder as a repository would hold it, and the case's id."""
    case_id = make(api, complaint, expected="not eligible").json()["id"]
    (tmp_path / "regressions.jsonl").write_bytes(member(Role.VIEWER).get("/p/shop/contract-tests/cases.jsonl").content)
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "support.json").write_text(json.dumps(CONTRACT))
    return case_id


def gate(folder, log, *arguments):
    (folder / "log.jsonl").write_bytes(log)
    line = [folder / "log.jsonl", "--contracts", folder / "contracts", "--junit", folder / "out.xml", *arguments]
    code = CliRunner().invoke(explain, list(map(str, line)), catch_exceptions=False).exit_code
    suites = ElementTree.parse(folder / "out.xml").getroot()
    return code, {suite.get("name"): [one[0].tag if len(one) else "passed" for one in suite] for suite in suites}


def logged(answer, *, called="check_return", opening=OPENING, **about):
    calls = [asks("c", called, item="kettle"), said("tool", FOUND, tool_call_id="c")]
    messages = [*opening, said("user", ASKED), *calls, said("assistant", answer)]
    return jsonl({"agent": "support", "messages": messages, **about})


def test_the_gate_judges_cases_by_a_mark_or_by_their_input(tmp_path, exported):
    def judged(log):
        code, results = gate(tmp_path, log, "--cases", tmp_path / "regressions.jsonl")
        return code, results["cases"]

    assert judged(logged(RIGHT)) == (0, ["passed"])
    assert judged(logged(REWORDED)) == (1, ["failure"])
    assert judged(logged(RIGHT, id="a") + logged(WRONG, id="b")) == (1, ["failure"])
    assert judged(logged(RIGHT, opening=[])) == (2, ["error"])
    assert judged(logged(RIGHT, opening=[], conversation_id=f"case-{exported}")) == (0, ["passed"])


def test_the_gate_fails_a_broken_contract_and_never_passes_on_nothing(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "support.json").write_text(json.dumps(CONTRACT))
    assert gate(tmp_path, logged(RIGHT)) == (0, {"contracts": ["skipped"], "runs": ["passed"] * 2})
    assert gate(tmp_path, logged(RIGHT, called="pay_refund"))[1]["runs"] == ["passed", "failure"]
    assert gate(tmp_path, logged(RIGHT, agent="renamed"))[0] == 2
    assert gate(tmp_path, b"")[0] == 2
    (tmp_path / "contracts" / "other.json").write_text(json.dumps({"id": "other", "version": 1, "worker": "billing"}))
    (tmp_path / "contracts" / "support.json").write_text(json.dumps(CONTRACT | {"conduct": []}))
    assert [gate(tmp_path, logged(RIGHT), *strict)[0] for strict in ([], ["--strict"])] == [0, 2]


def replay_of(**given):
    return agent("pricing", task="Quote it", attributes={"backtrail.case": 1}, **given)


def exit_code(folder, case, spans, *contracts):
    (folder / "set.jsonl").write_bytes(jsonl({"id": 1, "name": "a", "worker": "pricing", "case": {"input": ""} | case}))
    (folder / "run.pb").write_bytes(encode_traces(spans))
    (folder / "contracts.json").write_text(json.dumps(contracts))
    line = [folder / "run.pb", "--cases", folder / "set.jsonl"]
    line += ["--contracts", folder / "contracts.json"] if contracts else []
    return CliRunner().invoke(explain, list(map(str, line)), catch_exceptions=False).exit_code


@pytest.mark.parametrize(("output", "code"), [({"amount": 5}, 0), ({"amount": -5}, 1), (None, 2)])
def test_a_case_passes_only_if_its_contract_was_checked_in_full(tmp_path, output, code):
    contract = document(budgets={"latency_ms": 10**6})
    assert exit_code(tmp_path, {"contract": "quote"}, [replay_of(output=output)], contract) == code


@pytest.mark.parametrize(("handed", "code"), [({"amount": 5}, 0), ({"amount": -5}, 1), (None, 2)])
def test_a_case_under_the_next_workers_contract_needs_its_precondition_checked(tmp_path, handed, code):
    turn = replay_of(output="Done.")
    contract = document(worker="billing", precondition={"schema": QUOTE})
    assert exit_code(tmp_path, {"contract": "quote"}, [turn, agent("billing", turn, task=handed)], contract) == code


def test_a_contract_that_judged_only_another_worker_passes_no_case(tmp_path):
    turn = replay_of(output={"amount": -5})
    spans = [turn, agent("billing", turn, output={"amount": -5})]
    assert (
        exit_code(
            tmp_path,
            {"contract": "quote"},
            spans,
            document(worker="billing", obligation={"schema": {"type": "object"}}),
        )
        == 2
    )


@pytest.mark.parametrize(
    ("called", "arguments", "code"),
    [
        ("notify", {"item": "kettle", "to": "[masked:abcdefghijkl]"}, 1),
        ("notify", {"item": "toaster", "to": "ann@example.com"}, 0),
        ("get_order", None, 0),
        ("notify", None, 2),
        ("notify", '{"item": "ket… [cut from 900 characters]', 2),
        ("notify", {"item": "kettle", "to": "ann@example.com"}, 2),
    ],
)
def test_a_wrong_call_is_ruled_out_only_by_arguments_that_can_be_read(tmp_path, called, arguments, code):
    case = {"wrong_calls": [{"tool": "notify", "arguments": {"item": "kettle", "to": "[masked:abcdefghijkl]"}}]}
    turn = replay_of(output="I see.")
    assert exit_code(tmp_path, case, [turn, tool(called, turn, arguments=arguments, result="Done.")]) == code


@pytest.mark.parametrize(
    ("output", "code"),
    [
        ("It is late.", 0),
        ("It is late… [cut from 900 characters]", 2),
        ("It is eligible. It is… [cut from 900 characters]", 1),
        ("A gift is not eligible. " * 1000 + "Yours is eligible.", 1),
    ],
    ids=["whole", "cut", "said before the cut", "long"],
)
def test_a_wrong_value_is_ruled_out_only_by_the_whole_answer(tmp_path, output, code):
    assert exit_code(tmp_path, {"wrong_values": [{"value": "eligible"}]}, [replay_of(output=output)]) == code


def test_a_turn_whose_own_span_is_missing_passes_no_case(tmp_path):
    marks = {"backtrail.case": 1, "gen_ai.agent.name": "pricing"}
    spans = [llm(replay_of(), prompt="Quote it", output="Let me look.", attributes=marks)]
    assert exit_code(tmp_path, {"wrong_calls": [{"tool": "notify", "arguments": {}}]}, spans) == 2


@pytest.mark.parametrize(("reply", "code"), [(REWORDED, 1), (RIGHT, 0)])
def test_the_documented_recipe_fails_until_the_agent_is_mended(tmp_path, exported, reply, code):
    (tmp_path / "my_agent.py").write_text(AGENT)
    (tmp_path / RECIPE.name).write_bytes(RECIPE.read_bytes())
    path = os.pathsep.join([str(Path(PROGRAM).parent), os.environ["PATH"]])
    environment = clean_environment(REPLY=reply, PATH=path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    line = [sys.executable, "-m", "pytest", "-q", RECIPE.name]
    ran = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode == code, ran.stdout
    assert ("does not say" in (tmp_path / "backtrail.xml").read_text()) is bool(code)


@pytest.mark.parametrize("arguments", [None, '{"item": "ket… [cut from 900 characters]'])
def test_a_wrong_call_whose_own_arguments_are_unknown_may_be_any_call_of_its_tool(tmp_path, arguments):
    def spans(called, given):
        turn = replay_of(output="I see.")
        return [turn, tool(called, turn, arguments=given, result="Done.")]

    [step] = build_run(records(*spans("notify", arguments))).steps
    case = {"wrong_calls": [msgspec.to_builtins(WrongCall.of(step))]}
    replays = [("notify", arguments), ("notify", {"item": "kettle"}), ("get_order", {"item": "kettle"})]
    assert [exit_code(tmp_path, case, spans(*replay)) for replay in replays] == [1, 2, 0]


MASKED = "[masked:abcdefghijkl]"
NEEDED = {"required": ["to"], "properties": {"to": {"format": "email"}}}


@pytest.mark.parametrize(
    ("case", "output", "code"),
    [
        ({"expected": "not eligible"}, "Sorry, it is… [cut from 900 characters]", 2),
        ({"expected": '{"eligible": false}'}, '{"note": "So… [cut from 900 characters]', 2),
        ({"needed": NEEDED}, '{"note": "So… [cut from 900 characters]', 2),
        ({"needed": NEEDED}, {"to": MASKED}, 2),
        ({"needed": NEEDED}, {"cc": MASKED}, 1),
        ({"expected": '{"to": "ann@example.com"}'}, {"to": MASKED}, 2),
        ({"expected": '{"to": "ann@example.com", "sent": true}'}, {"to": MASKED, "sent": False}, 1),
        ({"expected": "sent to ann@example.com"}, f"It was sent to {MASKED}.", 2),
        ({"expected": "not eligible"}, f"It is eligible, {MASKED}.", 1),
        ({"expected": "not eligible"}, f"It is not eligible, {MASKED}.", 0),
    ],
)
def test_an_answer_fails_no_case_by_what_was_cut_or_masked(tmp_path, case, output, code):
    assert exit_code(tmp_path, case, [replay_of(output=output)]) == code


@pytest.mark.parametrize(
    ("to", "code"), [(["ann@example.com", "desk"], 2), (["ann@example.com", "shop"], 0), ([None, "desk"], 0)]
)
def test_a_masked_argument_leaves_open_only_what_it_could_hide(tmp_path, to, code):
    case, turn = {"wrong_calls": [{"tool": "notify", "arguments": {"to": [MASKED, "desk"]}}]}, replay_of(output="Ok.")
    assert exit_code(tmp_path, case, [turn, tool("notify", turn, arguments={"to": to}, result="Done.")]) == code


@pytest.mark.parametrize(("subject", "value"), [("user", "ann"), ("conversation", "talk-7")])
def test_a_case_goes_with_the_user_of_its_good_twin_though_that_run_has_expired(
    project, api, complaint, subject, value
):
    arrive(project, *chat(RIGHT, "good", known={"user.id": "ann", "gen_ai.conversation.id": "talk-7"}))
    make(api, complaint)
    for erased, left in (("other", 1), (value, 0)):
        erasing_copies.forget(Deletion(project_id=project.id, subject=subject, value=erased))
        assert project.test_cases.count() == left


def test_the_gate_passes_no_contract_that_could_check_nothing(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "quote.json").write_text(json.dumps(document()))
    (tmp_path / "run.pb").write_bytes(encode_traces([agent("pricing", task="Quote it")]))
    line = [tmp_path / "run.pb", "--contracts", tmp_path / "contracts", "--junit", tmp_path / "out.xml"]
    result = CliRunner().invoke(explain, list(map(str, line)), catch_exceptions=False)
    assert (result.exit_code, "no clause could be checked" in result.output) == (2, True)


@pytest.mark.parametrize(("calls", "is_used"), [([looked_up()], False), ([looked_up(), renewed()], True)])
def test_the_gate_takes_a_conduct_clause_for_used_only_if_its_tool_was_called(tmp_path, calls, is_used):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "desk.json").write_text(json.dumps(desk_document(LOOK_FIRST)))
    (tmp_path / "run.pb").write_bytes(encode_traces(desk_runs(calls)[0]))
    line = [tmp_path / "run.pb", "--contracts", tmp_path / "contracts", "--junit", tmp_path / "out.xml"]
    codes = [CliRunner().invoke(explain, [*map(str, line), *more]).exit_code for more in ([], ["--strict"])]
    reported = ElementTree.parse(tmp_path / "out.xml").find(".//testcase[@name='desk is put to use']")
    assert (codes, reported.find("skipped") is None) == ([0, 0 if is_used else 2], is_used)
