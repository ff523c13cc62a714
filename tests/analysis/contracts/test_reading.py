import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.analysis.contracts.contract import Discard, Escalate, Fallback, LastGood, Retry
from attribution.analysis.contracts.problems import ContractError
from attribution.analysis.contracts.reading import load_contracts, read_contracts
from attribution.analysis.contracts.source import write_yaml
from tests.support.contracts import contract, contracts_from, document

HEAD = "id: quote\nversion: 1\nworker: pricing\n"
SCALARS = st.none() | st.booleans() | st.integers(-(10**17), 10**17) | st.floats(allow_nan=False, allow_infinity=False)
TEXT = st.text(st.characters(min_codepoint=1, codec="utf-8")) | st.sampled_from(
    ["no", "1e3", "1.10", "~", "<<", "\x7f🙂\x85", "2026-01-01"]
)
JSON = st.recursive(
    SCALARS | TEXT, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3)
)


def problems(text):
    with pytest.raises(ContractError) as caught:
        read_contracts(text, "quote.yaml")
    return [str(problem) for problem in caught.value.problems]


def one(text):
    [found] = read_contracts(HEAD + text)
    return found


def test_every_problem_names_its_file_line_and_field():
    text = HEAD + "onwer: me\nobjective: 99.5\nobligation:\n  schema:\n    properties:\n      amount: {type: numbr}\n"
    assert problems(text) == [
        'quote.yaml:4: onwer: Unknown key. Did you mean "owner"?',
        "quote.yaml:5: objective: Must be a share above 0 and up to 1, such as 0.995, not 99.5.",
        "quote.yaml:9: obligation.schema.properties.amount.type: Must be one of object, array, string, number, "
        'integer, boolean, null, not "numbr". Did you mean "number"?',
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("remedy: [{action: fallbak}]", 'Did you mean "fallback"?'),
        ("remedy: [{action: fallback}]", "remedy[0].worker: Is required."),
        ("remedy: [{action: retry, atempts: 2}]", 'Did you mean "attempts"?'),
        ("evidence: [{tol: x}]", 'evidence[0].tol: Unknown key. Did you mean "tool"?'),
        ("intent_stack: [{layer: buisness}]", 'Did you mean "business"?'),
        ("intent_stack: [{layer: constraint, type: latency_budget, value_s: 2}]", "value_ms: Is required"),
        ("runbook: 'javascript:alert(1)'", "an http or https address"),
        ("effective_from: 01/02/2026", "Must be a time such as"),
        ("effective_from: Nov 2026", "Must be a time such as"),
        ("effective_from: 2026-11-30 09:00 IST", "Must be a time such as"),
        ("```", "Remove the Markdown fence."),
        ("owner: a\nowner: b", "quote.yaml:5: owner: This key is given twice."),
        ("owner: !!python/object:os.system x", "tags are not supported"),
        ("obligation:\n\tschema: {}", "Indent with spaces"),
        ("obligation: {schema: {requird: [a]}}", 'Did you mean "required"?'),
        ("obligation: {schema: {required: a}}", "obligation.schema.required: Not valid JSON Schema"),
        ("obligation: {schema: {pattern: '(a+)\\1'}}", "backreferences"),
        ("obligation: {invariants: [outptu.a > 1]}", 'Did you mean "output"?'),
        ("obligation: {invariants: ['output.a = 1']}", "Not an expression"),
        ("obligation: {invariants: ['output.a ** 9 > 1']}", "not allowed"),
        ("obligation: {invariants: ['output.keys()']}", "is not a function"),
    ],
)
def test_a_mistake_gets_one_problem_that_says_what_to_do(text, expected):
    [problem] = problems(HEAD + text)
    assert expected in problem


def test_json_problems_have_lines_too():
    assert problems(json.dumps(document(version=0), indent="\t"))[0].startswith("quote.yaml:3: version:")


def test_json_that_is_not_yaml_is_read():
    assert read_contracts(json.dumps(document(owner="🙂")))[0].owner == "🙂"


def test_scalars_stay_as_they_were_typed():
    found = one("schema_version: 1.10\nbusiness_policy_version: 2026-11-01\nobligation: {schema: {enum: [no, 007]}}")
    assert (found.schema_version, found.business_policy_version) == ("1.10", "2026-11-01")
    assert found.output_schema == {"enum": ["no", "007"]}


@pytest.mark.parametrize(
    "time", ["2026-11-30", "2026-11-30 00:00", "30.11.2026", "11/30/2026", "30 Nov 2026", "2026-11-30T08:00:00+08:00"]
)
def test_times_are_read_as_utc_unless_they_name_a_zone(time):
    assert one(f"effective_from: {time}").effective_from == datetime(2026, 11, 30, tzinfo=UTC)


def test_remedies_are_typed():
    found = one("remedy: [{action: Retry, attempts: 3}, {action: fallback, worker: b}, last_good, discard, escalate]")
    assert found.remedy == [Retry(attempts=3), Fallback("b"), LastGood(), Discard(), Escalate()]


@pytest.mark.parametrize(
    "stack",
    [
        "[{layer: task, metrc: x}, {model_version: m2}]",
        "[{layer: task, metrc: x, model_version: m2}]",
        "{model_version: m2, layers: [{layer: task, metrc: x}]}",
    ],
)
def test_an_intent_stack_carries_any_keys_and_the_versions(stack):
    found = one(f"intent_stack: {stack}")
    assert (found.model_version, [layer["metrc"] for layer in found.intent_stack]) == ("m2", ["x"])


def test_the_tightest_budget_counts():
    layers = [
        {"layer": "constraint", "type": "latency_budget", "value_ms": 200},
        {"layer": "constraint", "type": "token_budget", "value": 900},
    ]
    found = contract(intent_stack=layers, budgets={"latency_ms": 500, "tokens": 100, "calls": 0})
    assert found.limits == {"latency_ms": 200, "tokens": 100, "calls": 0}


def test_a_file_may_hold_several_contracts_that_share_anchors():
    text = "- &base {id: a, version: 1, worker: w, owner: me}\n- {<<: *base, id: b}\n---\n" + HEAD + "---\n"
    assert [(found.id, found.owner) for found in read_contracts(text)] == [("a", "me"), ("b", "me"), ("quote", "")]


def test_a_folder_is_read_at_any_depth_and_a_clash_names_both_files(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / ".hidden.yaml").write_text("nonsense")
    (tmp_path / "a.yaml").write_text(HEAD)
    (tmp_path / "team" / "b.YML").write_bytes(HEAD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(load_contracts(tmp_path)) == 1
    (tmp_path / "team" / "b.YML").write_text(HEAD + "owner: me")
    with pytest.raises(ContractError, match=r"b\.YML.*given twice.*a\.yaml"):
        load_contracts(tmp_path)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)), "aliases"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "aliases"),
        ("a: &a [*a]", "no earlier anchor"),
        ("[" * 500_000, "nest"),
        ("#" * 2**21, "larger than"),
        ("", "no contract"),
        (HEAD.encode("utf-16"), "UTF-8"),
    ],
    ids=range(7),
)
def test_a_file_past_the_limits_is_refused(text, reason):
    assert reason in problems(text)[0]


@given(JSON)
def test_a_contract_survives_being_written_and_read(value):
    original = contract(examples=[{"input": [value]}])
    assert read_contracts(write_yaml(original.document())) == [original]
    assert read_contracts(json.dumps(original.document())) == [original]


@given(st.sampled_from(contract().__struct_fields__), JSON)
def test_any_value_gives_a_contract_or_problems(key, value):
    for inner in (
        value,
        {"schema": value},
        {"schema": {"properties": value}},
        {"invariants": value},
        [{"layer": value}],
    ):
        try:
            [found] = contracts_from(document(**{key: inner}))
        except ContractError as error:
            assert error.problems  # noqa: PT017
        else:
            assert contracts_from(found.document()) == [found]


def test_the_manuals_example_is_valid():
    manual = (Path(__file__).parents[3] / "docs" / "reference" / "contracts.md").read_text()
    [found] = read_contracts(manual.split("```yaml")[1].split("```")[0])
    assert all(found.parts.values())
