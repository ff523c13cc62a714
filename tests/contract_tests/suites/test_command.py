import json
import subprocess
import sys
import threading
import uuid
from itertools import count
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given, strategies

from attribution.commands.contracts import command, testing
from attribution.contract_tests.suites.cases import Case, Replay
from attribution.contract_tests.suites.junit import junit_xml
from attribution.contract_tests.suites.results import Report, Result, Status, Suite
from attribution.contract_tests.suites.snapshots import IGNORED, masked
from tests.support.contracts import QUOTE, document
from tests.support.workers import http_worker

PAID = {"type": "object", "required": ["paid"], "properties": {"paid": {"type": "integer", "minimum": 0}}}
CONTRACT = document(
    idempotent=True,
    precondition={"schema": PAID},
    obligation={"schema": QUOTE, "invariants": ["output.amount <= input.paid"]},
    evidence=[{"tool": "get_order"}],
    examples=[{"consumer": "planner", "input": {"paid": 40}, "output": {"amount": 40}}],
)


def sound(sent):
    return {"amount": sent["paid"]}


@pytest.fixture
def worker():
    with http_worker(sound) as running:
        yield running


@pytest.fixture
def run(tmp_path, worker):
    def invoke(*arguments, **changes):
        junit = tmp_path / "junit.xml"
        (tmp_path / "contract.json").write_text(json.dumps(CONTRACT | changes))
        line = ["test", tmp_path, "--worker", f"pricing={worker.url}", "--junit", junit, "--inputs", 15, "--no-cases"]
        result = CliRunner().invoke(command, list(map(str, [*line, *arguments])), catch_exceptions=False)
        result.xml = ElementTree.parse(junit).getroot()
        return result

    return invoke


def marks(result):
    """For each suite, how each test ended."""
    return {
        suite.get("name").removeprefix("quote."): [case[0].tag if len(case) else "passed" for case in suite]
        for suite in result.xml
    }


def test_a_sound_worker_passes_all_three_suites_once_its_snapshots_are_recorded(run, worker):
    missing = run()
    assert (missing.exit_code, marks(missing)["snapshots"]) == (1, ["failure"])
    assert run("--update-snapshots", "--suite", "snapshots").exit_code == 0
    result = run("--strict", "--header", "X-Token: abc")
    assert marks(result) == {"interface": ["passed"], "properties": ["passed"] * 3, "snapshots": ["passed"]}
    assert result.exit_code == 0
    assert "No test checked: evidence[0]" in result.output
    assert (worker.headers["X-Token"], worker.headers["traceparent"][-3:]) == ("abc", "-00")


def test_each_broken_clause_gets_its_smallest_counter_example(run, worker):
    worker.answer = lambda sent: {"amount": -1 if sent["paid"] == 0 else sent["paid"] * (1 + (sent["paid"] >= 100))}
    result = run("--suite", "properties")
    assert (result.exit_code, marks(result)["properties"]) == (1, ["passed", "failure", "failure"])
    schema, invariant = (failure.text for failure in result.xml.iter("failure"))
    assert 'input: {"paid": 0}' in schema
    assert 'input: {"paid": 100}\nreply: {"amount": 200}' in invariant
    assert len(worker.inputs) == len({json.dumps(sent) for sent in worker.inputs})


def test_a_fault_that_does_not_repeat_still_fails(run, worker):
    calls = count()
    worker.answer = lambda sent: {"amount": -1} if next(calls) == 4 else sound(sent)
    assert marks(run("--suite", "properties"))["properties"] == ["passed", "failure", "passed"]


def test_a_seed_decides_the_inputs(run, worker):
    def inputs(seed):
        worker.inputs = []
        run("--suite", "properties", "--seed", seed)
        return worker.inputs

    assert inputs(1) == inputs(1) != inputs(2)


def test_generated_inputs_keep_the_whole_precondition(run, worker):
    fields = {"paid": {"$ref": "#/$defs/sum"}, "order": {"type": "string", "format": "uuid"}}
    schema = {"required": ["paid", "order"], "properties": fields, "$defs": {"sum": PAID["properties"]["paid"]}}
    result = run("--suite", "properties", precondition={"schema": schema, "accepts_schema_versions": ["2"]})
    assert (result.exit_code, len(worker.inputs)) == (0, 15)
    assert all(uuid.UUID(sent["order"]).hex and sent["schema_version"] == "2" for sent in worker.inputs)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer", "minimum": 2, "maximum": 1},
        {"type": "object", "properties": {"next": {"$ref": "#"}}},
        {"type": "string", "pattern": r"^\p{Greek}{9}$"},
    ],
)
def test_a_precondition_that_gives_no_input_is_an_error(run, schema):
    result = run("--suite", "properties", precondition={"schema": schema})
    assert (result.exit_code, marks(result)["properties"]) == (2, ["error"])


def test_a_worker_that_is_not_idempotent_gets_each_example_once_and_nothing_else(run, worker):
    result = run("--update-snapshots", idempotent=False)
    assert (result.exit_code, marks(result)["properties"], worker.inputs) == (0, ["skipped"], [{"paid": 40}])
    assert run("--strict", idempotent=False).exit_code == 2
    assert marks(run("--allow-side-effects", idempotent=False))["properties"] == ["passed"] * 3


def test_with_nothing_to_run_it_does_not_pass(run):
    result = run(examples=[], precondition=None)
    assert (result.exit_code, list(marks(result).values())) == (2, [["skipped"]] * 3)


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        ({"amount": 41 - 2}, 1, "amount is 39, but the consumer relies on 40"),
        (b"<html>\x1b[2J\x00\xff", 1, "the reply is not JSON"),
        (b" " * (2**20 + 1), 1, "more than the limit"),
        ((500, b"oops", {}), 1, "status 500: oops"),
        ((200, {"amount": 40}, {"Backtrail-Result": "fallback"}), 1, "a proxy answered in its place"),
        ((401, b"", {}), 2, "--header"),
    ],
    ids=range(6),
)
def test_a_bad_reply_gets_a_clear_result(run, worker, reply, code, said):
    worker.answer = lambda _: reply
    result = run("--suite", "interface", "--max-reply-mb", 1)
    assert result.exit_code == code
    assert said in result.output
    assert "\x1b" not in result.output


def test_an_example_that_breaks_the_precondition_is_not_sent(run, worker):
    result = run("--suite", "interface", examples=[{"input": {"paid": -1}}])
    assert (result.exit_code, worker.inputs) == (1, [])


def test_a_hung_worker_fails_and_is_soon_left_alone(run, worker):
    released = threading.Event()
    worker.answer = lambda _: released.wait()
    result = run("--timeout", 0.05)
    released.set()
    assert result.exit_code == 1
    assert "timed out" in result.output
    assert len(worker.inputs) <= 3


def test_a_worker_that_is_down_is_an_error_in_every_suite(run, worker):
    worker.shutdown()
    worker.server_close()
    result = run()
    assert (result.exit_code, list(marks(result).values())) == (2, [["error"]] * 3)


def test_a_snapshot_shows_a_diff_remembers_volatile_fields_and_never_records_a_breach(run, worker, tmp_path):
    def snapshots(*arguments, **answer):
        worker.answer = lambda _: {"amount": 40, "id": uuid.uuid4().hex} | answer
        return run("--suite", "snapshots", *arguments)

    snapshots("--update-snapshots", "--ignore", "id", note="a")
    assert snapshots(note="a").exit_code == 0
    changed = snapshots(note="b")
    assert changed.exit_code == 1
    assert '-  "note": "a"\n+  "note": "b"' in changed.xml.find(".//failure").text
    assert snapshots("--update-snapshots", amount=-1).exit_code == 1
    assert snapshots(note="a").exit_code == 0
    snapshots("--update-snapshots", note="b")
    assert snapshots(note="b").exit_code == 0
    (tmp_path / "snapshots/quote.snap").write_text("<<<<<<< HEAD")
    assert snapshots("--update-snapshots").exit_code == 2


@pytest.mark.parametrize("pattern", ["lines.id", "lines.*.id", "lines[].id", "lines[0].id", "*.id"])
def test_a_volatile_field_is_found_inside_a_list(pattern):
    assert masked({"id": 1, "lines": [{"id": 2, "n": 3}]}, [pattern]) == {"id": 1, "lines": [{"id": IGNORED, "n": 3}]}


@given(strategies.text(strategies.characters() | strategies.sampled_from("\0\x1b\ud800\uffff<&]>")))
def test_junit_is_valid_whatever_the_text(text):
    report = Report(uuid.uuid4(), "quote", 1, "pricing", [Result(Suite.INTERFACE, text, Status.FAILED, text, text)])
    assert ElementTree.fromstring(junit_xml([(report.contract_id, report.results)])).get("failures") == "1"


def test_the_command_loads_neither_django_nor_hypothesis():
    script = "import sys, attribution.commands.contracts; print(*{'django', 'hypothesis'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""


def test_an_error_on_some_inputs_fails_the_test_that_the_worker_answers(run, worker):
    worker.answer = lambda sent: sound(sent) if sent["paid"] else (500, b"Oops", {})
    assert marks(run("--suite", "properties"))["properties"] == ["failure", "passed", "passed"]


def test_a_case_is_passed_only_by_the_contract_that_it_broke(run, worker, tmp_path, monkeypatch):
    case = Case({"paid": 7}, bad_answer='{"amount": 9}', contract="quote")
    monkeypatch.setattr(testing, "_saved_cases", lambda *_: [Replay(1, "overpaid", "pricing", case)])
    worker.answer = lambda sent: {"amount": 9 if sent["paid"] == 7 else sent["paid"]}
    other = {"id": "other", "obligation": None}
    assert marks(run("--suite", "interface", **other))["other.interface"] == ["passed", "skipped"]
    (tmp_path / "other.json").write_text(json.dumps(CONTRACT | other))
    found = marks(run("--suite", "interface"))
    assert (found["interface"], found["other.interface"]) == (["passed", "failure"], ["passed"])


@pytest.mark.parametrize("pattern", ["[].at", "[*].at", "[0].at"])
def test_a_volatile_field_is_found_in_a_reply_that_is_a_list(pattern):
    assert masked([{"at": 5, "id": 1}], [pattern]) == [{"at": IGNORED, "id": 1}]
