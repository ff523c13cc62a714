import json
import socket

import pytest

from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.problems import ContractError
from attribution.analysis.contracts.work import ToolCall, Work
from tests.support.contracts import QUOTE, contract


def check(work, **keys):
    return {clause.name: clause for clause in Checker(contract(**keys)).check(work)}


def states(work, **keys):
    return {name: clause.state for name, clause in check(work, **keys).items()}


def against(schema, value):
    return check(Work(output=json.dumps(value)), obligation={"schema": schema})["obligation.schema"]


@pytest.mark.parametrize(
    "wrapping",
    [
        '{"amount": N}',
        'Here it is:\n```json\n{"amount": N}\n```\nAnything else?',
        '```\n{"amount": "example"}\n```\nand now\n```JSON\n{"amount": N}```',
        'The quote {as asked} is {"amount": N, "lines": [{"n": 1}]}.',
        "{'amount': N}",
        '"{\\"amount\\": N}"',
        '{"result": {"amount": N}}',
        '{"output": "```json\\n{\\"amount\\": N}\\n```"}',
    ],
)
def test_the_answer_is_found_inside_its_wrapping(wrapping):
    assert states(Work(output=wrapping.replace("N}", "4}").replace("N,", "4,"))) == {"obligation.schema": "kept"}
    broken = check(Work(output=wrapping.replace("N}", "-4}").replace("N,", "-4,")))["obligation.schema"]
    assert (broken.message, broken.fields) == ("amount: -4 is below the minimum of 0", ("amount",))


@pytest.mark.parametrize("output", ["I could not find it.", "", '{"x": {"amount": 4}, "y": ', '{"amount": NaN}'])
def test_an_answer_that_is_not_the_promised_json_breaks_the_obligation(output):
    assert states(Work(output=output)) == {"obligation.schema": "broken"}


def test_a_schema_for_text_sees_the_text():
    schema = {"type": "string", "pattern": "^Total"}
    assert states(Work(output='Total: {"a": 1}'), obligation={"schema": schema}) == {"obligation.schema": "kept"}


@pytest.mark.parametrize(
    "output",
    [
        None,
        ('{"note": "' + "x" * 5000)[:4096],
        '{"note": "' + "x" * 1013,
        '[{"role": "assistant", "pa',
        '{"note": "x...[truncated]',
    ],
)
def test_content_that_was_not_recorded_whole_is_unchecked_and_other_clauses_are_still_checked(output):
    found = states(Work(output=output, tool_calls=[]), precondition={"schema": QUOTE}, evidence=[{"tool": "get"}])
    assert found == {"precondition.schema": "unchecked", "obligation.schema": "unchecked", "evidence[0]": "broken"}


def test_a_turn_that_failed_without_an_answer_breaks_the_obligation():
    assert check(Work(error="timed out"))["obligation.schema"].message == "the turn failed with no answer: timed out"


def test_each_failing_field_is_named_once():
    clause = against({"properties": {"lines": {"items": QUOTE}}}, {"lines": [{}, {}, {"amount": "4"}, {}]})
    assert clause.fields == ("lines[].amount",)
    assert clause.message.endswith('lines[2].amount: "4" is not of type number; and 1 more')


def test_the_precondition_can_be_checked_before_the_call():
    checker = Checker(contract(precondition={"schema": {"required": ["order"]}, "accepts_schema_versions": [2]}))
    assert [clause.state for clause in checker.before('{"order": 1, "schema_version": 2}')] == ["kept", "kept"]
    assert [clause.state for clause in checker.before('{"schema_version": "3"}')] == ["broken", "broken"]
    assert [clause.state for clause in checker.before('{"order": 1}')] == ["kept", "unchecked"]


@pytest.mark.parametrize(
    ("calls", "call", "fields"),
    [
        ([ToolCall("get", '{"amount": 40.0}')], "kept", "kept"),
        ([ToolCall("get", error="503"), ToolCall("get", '{"order": {"amount": "40"}}')], "kept", "kept"),
        ([ToolCall("get", '{"total": 40}')], "kept", "kept"),
        ([ToolCall("get", "The total is $40.00.")], "kept", "kept"),
        ([ToolCall("get", '{"amount": 4, "weight": 40}')], "kept", "broken"),
        ([ToolCall("get", "The total is $400.")], "kept", "broken"),
        ([ToolCall("get", '{"amount": 4}'), ToolCall("get")], "kept", "unchecked"),
        ([ToolCall("get", error="503")], "broken", "unchecked"),
        ([ToolCall("other", '{"amount": 40}')], "broken", "unchecked"),
        (None, "unchecked", "unchecked"),
    ],
)
def test_evidence_needs_a_successful_call_whose_result_matches(calls, call, fields):
    found = states(Work(output='{"amount": 40}', tool_calls=calls), evidence=[{"tool": "get", "fields": ["amount"]}])
    assert (found["evidence[0]"], found["evidence[0].fields"]) == (call, fields)


def test_before_a_turn_ends_only_what_cannot_change_is_concluded():
    work = Work(output="Let me look.", tool_calls=[ToolCall("delete")], latency_ms=5, tokens=900, ended=False)
    keys = {"evidence": [{"tool": "get"}], "budgets": {"latency_ms": 10, "tokens": 800}, "allowed_tools": []}
    assert states(work, **keys) == {
        "obligation.schema": "unchecked",
        "budgets.latency_ms": "unchecked",
        "budgets.tokens": "broken",
        "allowed_tools": "broken",
        "evidence[0]": "unchecked",
    }


def test_a_budget_may_be_used_in_full():
    work = Work(tool_calls=[ToolCall("a")], model_calls=2, latency_ms=2000.5)
    found = check(work, obligation=None, budgets={"latency_ms": 2000, "calls": 3, "model_calls": 1, "tokens": 9})
    assert {name: (clause.state, clause.message) for name, clause in found.items()} == {
        "budgets.latency_ms": ("broken", "the turn took 2,000.5 ms, over the budget of 2,000"),
        "budgets.tokens": ("unchecked", "The figure was not recorded."),
        "budgets.model_calls": ("broken", "the turn took 2 model calls, over the budget of 1"),
        "budgets.calls": ("kept", ""),
    }


@pytest.mark.parametrize(
    ("expression", "state"),
    [
        ("output.total == sum(item.price for item in input.items)", "kept"),
        ("all(item.price <= output.total for item in input.items) and len(input.items) == 2", "kept"),
        ("input.items[0].price * 2 > output.total", "broken"),
        ("'vip' not in input or output.total == 0", "kept"),
        ("output.missing > 0", "broken"),
        ("output.__class__ != null", "broken"),
        ("input.missing > 0", "unchecked"),
        ("output.note * 1000000000 != null", "broken"),
        ("output.total / 0 > 1", "broken"),
        ("all(a + b + c >= 0 for a in output.many for b in output.many for c in output.many)", "unchecked"),
    ],
)
def test_invariants_relate_the_output_to_the_input(expression, state):
    answer = {"total": 0.3, "note": "x", "many": list(range(500))}
    work = Work('{"items": [{"price": 0.1}, {"price": 0.2}]}', json.dumps(answer))
    assert states(work, obligation={"invariants": [expression]}) == {"obligation.invariants[0]": state}


def test_a_broken_invariant_quotes_its_values():
    [clause] = check(Work('{"paid": 5}', '{"sum": 9}'), obligation={"invariants": "output.sum <= input.paid"}).values()
    assert clause.message == "output.sum <= input.paid does not hold: output.sum is 9, input.paid is 5"


@pytest.mark.parametrize("keyword", ["$ref", "$schema", "$dynamicRef"])
def test_a_schema_reaches_neither_the_network_nor_the_disk(keyword, tmp_path):
    (file := tmp_path / "schema.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for address in (f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json", file.as_uri()):
            with pytest.raises(ContractError):
                contract(obligation={"schema": {keyword: address}})
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_pattern_that_would_backtrack_is_simply_checked():
    assert against({"type": "string", "pattern": "^(a+)+$"}, "a" * 50_001 + "!").state == "broken"


def chained(link, length):
    steps = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": steps | {f"d{length}": {"type": "number"}}}


def test_references_that_loop_or_multiply_are_refused():
    with pytest.raises(ContractError, match="never ends"):
        contract(obligation={"schema": {"allOf": [{"$ref": "#"}]}})
    with pytest.raises(ContractError, match="multiply"):
        contract(obligation={"schema": chained(lambda next_: {"allOf": [next_] * 10}, 6)})
    with pytest.raises(ContractError, match="stacked"):
        contract(obligation={"schema": chained(lambda next_: {"anyOf": [next_]}, 150)})


def test_widely_shared_definitions_are_not_written_out():
    assert against(chained(lambda next_: {"properties": dict.fromkeys("abcde", next_)}, 50), {"a": {}}).state == "kept"


def test_a_recursive_schema_is_checked_unless_that_would_take_too_long():
    deep = 1
    for _ in range(45):
        deep = [deep]
    assert against({"type": "array", "items": {"$ref": "#"}}, deep).state == "broken"
    doubling = {"anyOf": [{"type": "array", "items": {"$ref": "#"}}] * 2}
    assert [against(doubling, value).state for value in ([[[]]], [[1]], deep)] == ["kept", "broken", "unchecked"]


MASKED = "[masked:abcdefghijkl]"


@pytest.mark.parametrize("rule", [{"format": "email"}, {"pattern": "@"}, {"enum": ["a"]}, {"type": "integer"}])
def test_a_masked_value_breaks_no_schema_and_hides_no_other_fault(rule):
    schema = {"type": "object", "required": ["amount"], "properties": {"to": rule}}

    def stored(value):
        return check(Work(output=json.dumps(value), may_be_masked=True), obligation={"schema": schema})[
            "obligation.schema"
        ]

    assert stored({"to": MASKED, "amount": 1}).state == "unchecked"
    assert stored({"to": MASKED}).fields == ("amount",)
    assert stored(f"Sent to {MASKED}").state == "broken"
    assert against(schema, {"to": MASKED, "amount": 1}).state == "broken"


def test_only_the_invariants_and_evidence_that_read_a_masked_value_are_unchecked():
    answer = json.dumps({"card": MASKED, "lines": [{"price": 9, "to": MASKED}], "amount": 9})
    work = Work(output=answer, tool_calls=[ToolCall("get_order", '{"card": "4111", "amount": 8}')], may_be_masked=True)
    invariants = ["output.card > 0", 'all("@" in x.to for x in output.lines)', "all(x.price < 5 for x in output.lines)"]
    evidence = [{"tool": "get_order", "fields": [field]} for field in ("card", "amount")]
    found = states(work, obligation={"invariants": invariants}, evidence=evidence)
    assert [found[f"obligation.invariants[{index}]"] for index in range(3)] == ["unchecked", "unchecked", "broken"]
    assert [found[f"evidence[{index}].fields"] for index in range(2)] == ["unchecked", "broken"]


@pytest.mark.parametrize(
    ("invariant", "state"),
    [
        ('output.to != "ceo@example.com"', "unchecked"),
        ('output.to not in ["ceo@example.com"]', "unchecked"),
        ('"@example.com" not in output.note', "unchecked"),
        ('not endswith(output.to, "@example.com")', "unchecked"),
        ('not startswith(output.to, "ceo@")', "unchecked"),
        ('output.to >= "2020"', "unchecked"),
        ("len(output.to) >= 12", "unchecked"),
        ("len(output.note) <= 40", "unchecked"),
        ("20 < len(output.note)", "unchecked"),
        ("len(output.note) - 1 != 20", "unchecked"),
        ("len(output.note) not in [20, 21]", "unchecked"),
        ("len(output.note) >= 8 and len(output.note) != 3 and len(output.to)", "kept"),
        ('"ask" in output.note', "unchecked"),
        ('endswith(output.note, "]")', "unchecked"),
        ('output.to[0] != "+"', "unchecked"),
        ('all(letter != "@" for letter in output.note)', "unchecked"),
        ("output.to == input.to and output.to in output.note", "kept"),
        ("output.to != input.sender and output.to not in [input.sender]", "kept"),
        ('output.to != null and output.to != "" and "cc" not in output', "kept"),
        ('output.note != "None" and len(output.note) > 0', "kept"),
        ('"Sent" in output.note and not startswith(output.note, "Sorry")', "kept"),
    ],
)
def test_an_invariant_is_not_kept_by_what_a_mask_hides(invariant, state):
    given, answer = {"to": MASKED, "sender": "[masked:mnopqrstuvwx]"}, {"to": MASKED, "note": f"Sent to {MASKED}"}
    found = [
        states(
            Work(json.dumps(given), json.dumps(answer), may_be_masked=stored), obligation={"invariants": [invariant]}
        )
        for stored in (True, False)
    ]
    assert [one["obligation.invariants[0]"] for one in found] == [state, "kept"]


@pytest.mark.parametrize(
    ("given", "answered", "state"),
    [({"price": 4}, {"price": 4}, "kept"), ({}, {"price": 4}, "unchecked"), ({"price": 4}, {}, "broken")],
)
def test_a_field_missing_from_an_item_of_the_input_is_not_held_against_the_worker(given, answered, state):
    work = Work(json.dumps({"lines": [given]}), json.dumps({"lines": [answered]}))
    invariant = "sum(line.price for line in output.lines) == sum(line.price for line in input.lines)"
    assert states(work, obligation={"invariants": [invariant]}) == {"obligation.invariants[0]": state}


@pytest.mark.parametrize(
    ("rule", "value", "state"),
    [
        ({"minLength": 12}, MASKED, "unchecked"),
        ({"maxLength": 40}, MASKED, "unchecked"),
        ({"pattern": "^[^@]*$"}, f"Sent to {MASKED}", "unchecked"),
        ({"minLength": 20}, f"Sent to {MASKED}", "unchecked"),
        ({"not": {"pattern": "@"}}, MASKED, "unchecked"),
        ({"not": {"enum": ["ceo@example.com"]}}, MASKED, "unchecked"),
        ({"not": {"const": ["ceo@example.com"]}}, [MASKED], "unchecked"),
        ({"maximum": 100}, MASKED, "unchecked"),
        ({"items": {"$ref": "#/$defs/long"}}, ["a long enough text", MASKED], "unchecked"),
        ({"additionalProperties": {"$ref": "#/$defs/long"}}, {"cc": MASKED}, "unchecked"),
        ({"propertyNames": {"minLength": 12}}, {MASKED: 1}, "unchecked"),
        ({"patternProperties": {"@": {"type": "string"}}}, {MASKED: 1}, "unchecked"),
        ({"type": "string", "minLength": 1}, MASKED, "kept"),
        ({"minLength": 8}, f"Sent to {MASKED}", "kept"),
        ({"not": {"const": "None"}}, f"Sent to {MASKED}", "kept"),
        ({"properties": {"id": {"pattern": "^R"}}}, {"id": "R-7", "cc": MASKED}, "kept"),
        ({"properties": {"cc": {}}, "additionalProperties": {"maxLength": 9}}, {"cc": MASKED}, "kept"),
        ({"prefixItems": [{"maxLength": 9}, {}], "items": {"maxLength": 9}}, ["R-7", MASKED], "kept"),
    ],
)
def test_a_schema_is_not_kept_by_a_masks_own_text(rule, value, state):
    schema, text = {"properties": {"to": rule}, "$defs": {"long": {"minLength": 12}}}, json.dumps({"to": value})
    for stored, expected in ((True, state), (False, "kept")):
        work = Work(text, text, may_be_masked=stored)
        assert [*states(work, precondition={"schema": schema}, obligation={"schema": schema}).values()] == [
            expected
        ] * 2


@pytest.mark.parametrize(
    ("invariant", "state"),
    [
        ("output.price <= input.none", "unchecked"),
        ("output.price <= input.none * 2", "unchecked"),
        ("output.price <= input.text", "unchecked"),
        ("output.price / input.zero > 0", "unchecked"),
        ("output.text in input.none", "unchecked"),
        ("output.price == len(input.none)", "unchecked"),
        ("all(output.price > x for x in input.none)", "unchecked"),
        ("all(output.price > x.none for x in input.lines)", "unchecked"),
        ("all(output.price > x.price for x in input.nones)", "unchecked"),
        ("sum(x.price for x in output.lines) == sum(x.none for x in input.lines)", "unchecked"),
        ("sum(x.price for x in input.lines) == sum(x.none for x in output.lines)", "broken"),
        ("output.none <= input.price", "broken"),
        ("output.text <= input.price", "broken"),
        ("input.price / output.zero > 0", "broken"),
        ("input.text in output.price", "broken"),
        ("input.none == null and output.none > 0", "broken"),
        ("input.none != null or output.price == 0", "broken"),
        ("output.price == input.none", "broken"),
    ],
)
def test_a_value_that_fits_no_operation_is_held_against_the_worker_only_in_its_answer(invariant, state):
    text = json.dumps(
        {"price": 4, "none": None, "zero": 0, "text": "4", "lines": [{"price": 4, "none": None}], "nones": [None]}
    )
    assert states(Work(text, text), obligation={"invariants": [invariant]}) == {"obligation.invariants[0]": state}


@pytest.mark.parametrize(
    ("condition", "state"),
    [
        ({"properties": {"to": {"pattern": "@example.com$"}}}, "unchecked"),
        ({"properties": {"to": {"const": "ceo@example.com"}}}, "unchecked"),
        ({"properties": {"to": {"type": "integer"}}}, "unchecked"),
        ({"properties": {"note": {"maxLength": 20}}}, "unchecked"),
        ({"$ref": "#/$defs/ours"}, "unchecked"),
        ({"properties": {"kind": {"const": "letter"}}}, "broken"),
        ({"required": ["to"]}, "broken"),
    ],
)
def test_a_branch_that_a_mask_chose_breaks_nothing(condition, state):
    parts = {"ours": {"properties": {"to": {"pattern": "@"}}}, "signed": {"required": ["signature"]}}
    parts["mail"] = {"if": condition, "then": {"$ref": "#/$defs/signed"}, "else": {"required": ["approval"]}}
    schema = {"$defs": parts, "items": {"$ref": "#/$defs/mail"}}
    work = Work(output=json.dumps([{"kind": "mail", "to": MASKED, "note": f"For {MASKED}"}]), may_be_masked=True)
    assert states(work, obligation={"schema": schema}) == {"obligation.schema": state}
    assert states(work, obligation={"schema": schema | {"minItems": 2}}) == {"obligation.schema": "broken"}


def test_a_field_that_a_mask_left_unevaluated_breaks_nothing():
    schema = {"allOf": [{"properties": {"to": {"format": "email"}}}], "unevaluatedProperties": False}
    work = Work(output=json.dumps({"to": MASKED}), may_be_masked=True)
    assert states(work, obligation={"schema": schema}) == {"obligation.schema": "unchecked"}
