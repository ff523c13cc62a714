import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.analysis import conversations
from attribution.analysis.contracts import conduct
from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.contracts.changes import changes
from attribution.analysis.contracts.history import Call, History, Occasion
from attribution.analysis.contracts.problems import ContractError
from attribution.analysis.rules import Rules
from tests.support.conduct import LOOK_FIRST, ONLY_OPEN_LOANS, desk_document, desk_runs, looked_up, renewed
from tests.support.contracts import contracts_from
from tests.support.spans import records


def analysed(runs, *clauses, **keys):
    rules = Rules(contracts=ContractBook.of(contracts_from(desk_document(*clauses, **keys))))
    return list(conversations.analyse_conversations([records(*spans) for spans in runs], rules))[-1]


def judged(runs, clause):
    [found] = analysed(runs, clause).checks[0].clauses
    return found.state, found.message.partition(f"{clause['name']}: ")[2] or found.message


def requiring(expression):
    return {"name": "rule", "tool": "renew_loan", "require": expression}


def with_prompt(run, *messages):
    run[1].attributes["gen_ai.input.messages"] = json.dumps(
        [
            {"role": role, "parts": [{"type": "text", "content": part} if isinstance(part, str) else part]}
            for role, part in messages
        ]
    )
    return run


def test_a_breach_is_named_at_its_first_call_though_the_look_up_was_runs_before():
    runs = desk_runs([looked_up("lost"), looked_up("open", "L2")], [], [renewed("L2"), renewed(), renewed()])
    [violation] = analysed(runs, ONLY_OPEN_LOANS).violations
    assert (violation.type, violation.step.span) == ("obligation_fail", runs[2][3])
    assert violation.fields == ["conduct.only-open-loans-are-renewed"]
    assert violation.message == 'the call of renew_loan goes against only-open-loans-are-renewed: loan.state is "lost"'


def test_of_several_broken_clauses_the_violation_names_the_earliest_call():
    [run] = desk_runs([renewed(), looked_up("lost"), renewed()])
    [violation] = analysed([run], ONLY_OPEN_LOANS, LOOK_FIRST).violations
    assert (violation.step.span, len(violation.fields)) == (run[2], 2)


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ([looked_up("lost"), looked_up("open")], ("kept", "")),
        ([("get_loan", {"loan_id": "L1"}, "{'state': 'lost'}")], ("broken", 'loan.state is "lost"')),
        (
            [looked_up("lost", "L2")],
            ("unchecked", 'It needs a call of get_loan with loan_id "L1", and none came before.'),
        ),
        (
            [("get_loan", {"loan_id": "L1"}, "Error: no such loan")],
            ("unchecked", 'There is no loan.state in "Error: no such loan".'),
        ),
        ([("get_loan", {"loan_id": "L1"}, None)], ("unchecked", "The result of get_loan was not recorded.")),
        ([looked_up("lost"), ("get_loan", None, {})], ("unchecked", "The arguments of get_loan were not recorded.")),
    ],
)
def test_a_clause_reads_the_latest_matching_call_or_says_why_it_cannot(earlier, expected):
    assert judged(desk_runs(earlier, [renewed()]), ONLY_OPEN_LOANS) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("args.weeks <= 4", ("broken", 'args.weeks is "12"')),
        ("all(day > args.weeks for day in [20, 8, 9])", ("broken", 'day is 8, args.weeks is "12"')),
        ("args.fee == 0", ("broken", "there is no args.fee")),
        ('"fee" not in args or args.fee == 0', ("kept", "")),
        ('"no" in lower(request)', ("broken", 'request is "Yes, please."')),
        ('last(["get_card", "get_fine"]) != null', ("broken", "get_card or get_fine had not been called")),
        ('last("get_loan", loan_id=7) != null', ("kept", "")),
        ('last("get_loan").result.state == "lost"', ("broken", 'result.state is "open", get_loan had been called')),
        ("len(calls) == 0", ("broken", "it came after get_loan")),
        ("all(not c.failed and c.args.loan_id == '7' for c in calls)", ("kept", "")),
        ("args.loan_id.x", ("unchecked", 'There is no args.loan_id.x in "L1".')),
        ("args.loan_id > 3", ("unchecked", "Its values do not fit")),
        ("[c for c in calls] and c.tool", ("unchecked", "Its values do not fit")),
    ],
)
def test_what_an_expression_may_read(expression, expected):
    state, message = judged(desk_runs([looked_up(loan_id="7"), renewed(weeks="12")]), requiring(expression))
    assert (state, message[: len(expected[1]) or None]) == expected


def test_a_call_that_failed_is_judged_too_and_a_later_look_up_does_not_excuse_it():
    [run] = desk_runs([("renew_loan", {}, "Error: refused"), looked_up()])
    assert judged([run], LOOK_FIRST) == ("broken", "no tool had been called")


def test_a_message_of_a_round_length_is_not_taken_for_one_that_was_cut():
    runs = desk_runs([renewed()], request="I wonder".ljust(199, "m") + ".")
    assert judged(runs, requiring('"yes" in request'))[0] == "broken"


@pytest.mark.parametrize(
    ("ending", "prompt", "state"),
    [
        ("m", "", "unchecked"),
        ("m", "{request}", "broken"),
        ("m", "{request}, so yes", "unchecked"),
        (" [truncated]", "{request}", "unchecked"),
    ],
)
def test_a_longer_text_beside_it_shows_that_no_limit_cut_the_request(ending, prompt, state):
    request = "I wonder".ljust(500 - len(ending), "m") + ending
    [run] = desk_runs([renewed()], request=request)
    with_prompt(run, ("user", prompt.format(request=request)))
    assert judged([run], requiring('"yes" in request'))[0] == state


def test_a_live_request_is_never_taken_for_one_that_was_cut():
    [contract] = contracts_from(desk_document(requiring('"yes" in request')))
    occasion = Occasion(Call("renew_loan", ""), "m" * 200, lambda: History([]))
    assert [found.state for found in conduct.Conduct(contract.conduct).before(occasion)] == ["broken"]


def test_past_the_limit_only_what_this_run_shows_is_checked(monkeypatch):
    monkeypatch.setattr(conversations, "MAX_TRACES", 1)
    assert judged(desk_runs([looked_up()], [renewed()]), LOOK_FIRST) == ("unchecked", conversations.TOO_LONG)
    assert judged(desk_runs([], [looked_up("lost"), renewed()]), ONLY_OPEN_LOANS)[0] == "broken"


def test_calls_that_only_the_prompt_shows_count_once():
    asked = {"type": "tool_call", "id": "1", "name": "get_loan", "arguments": {"loan_id": "L1"}}
    answered = {"type": "tool_call_response", "id": "1", "response": {"state": "lost"}}
    first, second = desk_runs([looked_up("lost")], [renewed()])
    with_prompt(
        second, ("user", "Hi"), ("assistant", asked), ("tool", answered), ("assistant", "Lost"), ("user", "Renew")
    )
    for runs in ([second], [first, second]):
        assert judged(runs, ONLY_OPEN_LOANS)[0] == "broken"
        assert judged(runs, requiring("len(calls) == 1"))[0] == "kept"


def test_an_exchange_whose_run_is_missing_may_have_held_the_look_up():
    first, second = desk_runs([], [renewed()])
    with_prompt(second, ("assistant", "Welcome"), ("user", "Hi"), ("assistant", "It is open"), ("user", "Renew"))
    assert [judged(runs, LOOK_FIRST)[0] for runs in ([second], [first, second])] == ["unchecked", "broken"]


def test_a_turn_with_no_recorded_steps_is_unchecked_and_one_without_the_call_is_not_judged():
    [run] = desk_runs([looked_up()])
    assert [judged([spans], LOOK_FIRST)[0] for spans in (run[:1], run)] == ["unchecked", "not_called"]


def test_a_turn_of_very_many_calls_is_given_bounded_work(monkeypatch):
    monkeypatch.setattr(conduct, "MAX_STEPS_A_TURN", 5000)
    state, message = judged(desk_runs([looked_up(), *[renewed()] * 300]), LOOK_FIRST)
    assert (state, message[:23]) == ("unchecked", "There are too many call")


@given(
    st.lists(st.lists(st.sampled_from([looked_up(), looked_up("lost"), renewed()]), max_size=3), min_size=1, max_size=4)
)
def test_a_clause_agrees_with_the_rule_in_plain_python(runs):
    state, is_broken = None, False
    for number, calls in enumerate(runs, 1):
        for name, _, result in calls:
            is_broken |= number == len(runs) and name == "renew_loan" and state == "lost"
            state = result.get("state", state)
    assert bool(analysed(desk_runs(*runs)[::-1], ONLY_OPEN_LOANS).violations) == is_broken


@pytest.mark.parametrize(
    ("keys", "field", "message"),
    [
        ({"require": "lone.state == 1"}, "require", 'lone is unknown. Did you mean "loan"?'),
        ({"require": "loan.state = 1"}, "require", "Not an expression"),
        ({"require": "false"}, "require", "Says nothing about the call"),
        ({"require": "len(loan, key=1)"}, "require", "key=1 is not allowed"),
        ({"require": 'last("a", **args)'}, "require", "**args is not allowed"),
        ({"require": 'last("a", args.id)'}, "require", "last takes a tool"),
        ({"require": 'last("a").state'}, "require", "Write .result.state"),
        ({"require": "any(c.name for c in calls)"}, "require", "A call has no name"),
        ({"require": "[1 for args.x in calls]"}, "require", "args.x is not allowed"),
        ({"require": None}, "require", "Is required"),
        ({"given": {"loan": "later", "later": "1"}}, "given.loan", "later is unknown"),
        ({"given": {"loan": "1", "args": "1"}}, "given.args", "means nothing else"),
        ({"given": {"loan": ["a"]}}, "given.loan", "Must be an expression"),
        ({"tool": []}, "tool", "Must name from 1"),
        ({"name": "look-first"}, "name", "Another conduct clause"),
        ({"name": "a,b"}, "name", "Must be up to 100 letters"),
    ],
)
def test_a_bad_clause_is_refused_with_its_place_and_reason(keys, field, message):
    with pytest.raises(ContractError) as raised:
        contracts_from(desk_document(LOOK_FIRST, ONLY_OPEN_LOANS | keys))
    [problem] = raised.value.problems
    assert (problem.field, message in problem.message) == (f"conduct[1].{field}", True), problem.message


ATOMS = st.sampled_from(["args", "request", "calls", "c", "null", "0", "'get_loan'", "last('get_loan')"])
FORMS = [
    "{}.result",
    "({})[{}]",
    "({} in {})",
    "({} < {})",
    "[{} for c in {}]",
    "all({} for c in {})",
    "last({}, id={})",
]
FORMS += ["max({}, {})", "sum({})", "lower({})", "({} % {})", "[1 for c, d in {}]"]
EXPRESSIONS = st.recursive(
    ATOMS, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=6
)


@given(EXPRESSIONS)
def test_any_clause_is_refused_or_judged_and_never_trips_the_analysis(expression):
    with suppress(ContractError):
        state, message = judged(desk_runs([looked_up(), renewed()]), requiring(expression))
        assert state == "kept" or message


def test_taking_a_clause_away_is_a_breaking_change_and_adding_one_is_not():
    one, two = (contracts_from(desk_document(LOOK_FIRST, *more))[0] for more in ([], [ONLY_OPEN_LOANS]))
    assert [bool(change.breaking) for pair in ((one, two), (two, one)) for change in changes(*pair)] == [False, True]


def test_a_contract_says_which_tools_change_something():
    runs = desk_runs([("stamp", {}, "ok"), renewed()])
    assert [step.changes_state for step in analysed(runs, actions=["stamp"]).run.steps[1:]] == [True, False]
    assert [step.changes_state for step in analysed(runs).run.steps[1:]] == [None, None]


@pytest.mark.parametrize(
    ("expression", "state"),
    [
        ("len(args.pin) >= 8", "unchecked"),
        ("len(args.pin) * 2 >= 8", "unchecked"),
        ('args.pin != "0000"', "unchecked"),
        ('last("get_card", pin="0000") == null', "unchecked"),
        ('last("get_card", pin=args.pin) != null', "kept"),
    ],
)
def test_a_clause_is_not_kept_by_what_a_mask_hides(expression, state):
    given = {"pin": "[masked:abcdefghijkl]"}
    runs = desk_runs([("get_card", given, "Found."), ("renew_loan", given, "Done.")])
    assert judged(runs, requiring(expression))[0] == state


@pytest.mark.parametrize(
    ("names", "expression", "state"),
    [
        ({"fee": "args.fee"}, "fee == 0", "broken"),
        ({"asked": "args"}, "asked.fee == 0", "broken"),
        ({"card": 'last("get_card", card_id=args.card_id)'}, "card != null", "broken"),
        ({}, "all(book.fee == 0 for book in args.books)", "broken"),
        ({"fee": "args.fee"}, '"fee" not in args or fee == 0', "kept"),
        ({"loan": 'last("get_loan", loan_id=args.loan_id)'}, "loan.args.fee == 0", "unchecked"),
    ],
)
def test_a_missing_argument_breaks_the_clause_under_any_name(names, expression, state):
    runs = desk_runs([looked_up(), renewed(books=[{"title": "Emma"}])])
    assert judged(runs, requiring(expression) | {"given": names})[0] == state
