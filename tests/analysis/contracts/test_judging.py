import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.contracts.remedies import remedy_result
from attribution.analysis.documents import chain_document
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from ingest.records import VIOLATION_EVENT
from tests.support.contracts import contract, quote_run
from tests.support.recorded import RECORDINGS, recording
from tests.support.spans import agent, event, llm, records, tool

BEFORE, AFTER = "2026-01-01", "2027-01-01"  # The runs lie between these.
INTENT = [{"layer": "business", "value": "Quote right the first time"}]


def judged(items, *contracts):
    return analyse(records(*items), Rules(contracts=ContractBook.of(contracts)))


def report(about, **fields):
    known = {"contract_id": "quote", "worker_id": "pricing", "violation_type": "obligation_fail"}
    return event(VIOLATION_EVENT, about, known | fields)


@pytest.mark.parametrize(("named", "version"), [(None, 2), (1, 1), ("v3", 3)])
def test_a_turn_is_judged_by_the_version_it_names_or_else_the_one_in_effect(named, version):
    versions = [contract(version=n, effective_from=since) for n, since in ((3, AFTER), (1, BEFORE), (2, BEFORE))]
    [check] = judged(quote_run(attributes={"contract.version": named}), *versions).checks
    assert (check.contract.version, check.turn.versions.contract_version) == (version, str(version))


def test_a_turn_from_before_any_version_is_not_judged():
    assert judged(quote_run(-4), contract(effective_from=AFTER)).checks == []


def test_a_turn_that_names_an_unregistered_version_is_not_accused_by_another():
    analysis = judged(quote_run(-4, attributes={"contract.version": 9}), contract())
    assert (analysis.violations, analysis.checks[0].state) == ([], "unchecked")


def test_a_span_may_pick_its_contract_and_otherwise_all_of_the_workers_apply():
    book = contract(), contract(id="second", worker="Pricing"), contract(id="other", worker="someone")
    assert [check.contract.id for check in judged(quote_run(), *book).checks] == ["quote", "second"]
    picked = judged(quote_run(attributes={"contract.id": "other"}), *book)
    assert [check.contract.id for check in picked.checks] == ["other"]


def test_observed_versions_win_over_declared_ones_and_a_mismatch_is_shown():
    run = quote_run(-4, attributes={"contract.model_version": "m2"})
    analysis = judged(run, contract(model_version="m1", schema_version="7"))
    versions = analysis.violations[0].versions
    assert (versions.model_version, versions.schema_version) == ("m2", "7")
    assert analysis.checks[0].mismatches == ["The contract declares model_version m1, but the turn ran with m2."]


RUN = quote_run(-4, ms=5000)


@given(st.permutations([*RUN, report(RUN[1], remedy_path="escalate"), report(RUN[0])]))
def test_a_breach_counts_once_however_many_clauses_and_reports_show_it(items):
    [violation] = judged(items, contract(budgets={"latency_ms": 1000})).violations
    assert (violation.reported, violation.checked, violation.remedy_path) == (True, True, "escalate")


def test_a_failed_precondition_is_charged_to_whoever_gave_the_input():
    [violation] = judged(quote_run(), contract(precondition={"schema": {"required": ["currency"]}})).violations
    assert (violation.type, violation.charged.agent) == ("precondition_fail", "planner")


def test_a_report_with_no_turn_still_gets_its_contract():
    planner = agent("planner", task="Quote", output="No")
    [violation] = judged([planner, report(planner)], contract(schema_version="7")).violations
    assert (str(violation.contract), violation.versions.schema_version) == ("quote v1", "7")


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name.startswith("orders-")])
def test_faults_in_recorded_runs_are_found_in_every_framework(name):
    schema = {"type": "object", "required": ["fraud_score"], "properties": {"fraud_score": {"maximum": 1}}}
    scoring = contract(worker="fraud_agent", obligation={"schema": schema}, evidence=[{"tool": "score_order"}])
    rules = Rules(contracts=ContractBook.of([scoring]))
    for run in recording(name):
        analysis = analyse(run.records, rules)
        bad_score = run.name in ("bad_value", "benign_error_then_bad_value") and run.fault_visible
        expected = ["evidence_missing"] if run.name == "tool_error" else ["obligation_fail"] * bad_score
        assert (len(analysis.checks), [found.type for found in analysis.violations]) == (1, expected), str(run)


def test_the_chain_shows_the_broken_clause_and_the_intent():
    chain = chain_document(judged(quote_run(-4), contract(intent_stack=INTENT)))
    assert chain["conclusion"] == "pricing broke quote v1: amount -4 is below the minimum of 0."
    [violation] = chain["violations"]
    assert (violation["clause"], violation["intent_stack"]) == ("obligation.schema", INTENT)
    assert [(check["agent"], check["state"]) for check in chain["checks"]] == [("pricing", "broken")]


@pytest.mark.parametrize(("second", "worked"), [(4, True), (-5, False)])
def test_a_retry_is_shown_to_have_worked_or_not(second, worked):
    run = quote_run(-4)
    retry = agent("pricing", run[0], at=2000, task={"order": "R-7"}, output={"amount": second})
    assert remedy_result(judged([*run, retry], contract()).violations[0]).worked is worked


def test_a_report_and_a_check_of_one_field_say_it_once():
    run = quote_run(-4)
    [violation] = judged([*run, report(run[1], field="amount", message="too low")], contract()).violations
    assert violation.message == "amount: -4 is below the minimum of 0"


@pytest.mark.parametrize(
    ("second", "state"),
    [
        ({"tokens": (5, 5)}, "kept"),
        ({"error": "Throttled"}, "kept"),
        ({}, "unchecked"),
        ({"tokens": (90, 5)}, "broken"),
    ],
)
def test_a_token_budget_is_kept_only_if_every_model_call_was_counted(second, state):
    turn = agent("pricing", output="Forty.")
    spans = [turn, llm(turn, tokens=(5, 5)), llm(turn, at=200, **second)]
    [check] = judged(spans, contract(obligation=None, budgets={"tokens": 100})).checks
    assert [clause.state for clause in check.clauses] == [state]


def test_a_call_that_was_stopped_is_no_evidence():
    turn = agent("pricing", output="Forty.")
    cancelled = tool("get_order", turn, attributes={"error.type": "CancelledError"}, error="")
    spans = [turn, cancelled, llm(turn, at=200, output="Forty.")]
    [check] = judged(spans, contract(obligation=None, evidence=[{"tool": "get_order"}])).checks
    assert [(clause.state, clause.message) for clause in check.clauses] == [
        ("broken", "get_order failed: it was stopped (cancelled)")
    ]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (None, ["unchecked", "unchecked", "unchecked"]),
        (llm, ["kept", "kept", "kept"]),
        (lambda turn: tool("get_order", turn), ["kept", "unchecked", "kept"]),
    ],
)
def test_limits_on_calls_are_kept_only_where_such_calls_are_recorded(step, expected):
    turn = agent("pricing", task="Quote", output="40")
    limits = contract(obligation=None, budgets={"tool_calls": 1, "calls": 2}, allowed_tools=["get_order"])
    [check] = judged([turn, step(turn)] if step else [turn], limits).checks
    assert [clause.state for clause in check.clauses] == expected
