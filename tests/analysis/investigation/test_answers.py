import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.investigation.answers import read_answer
from attribution.analysis.investigation.case_file import build_case_file
from attribution.analysis.investigation.dialogue import MOST_READINGS, ModelError, investigate
from attribution.analysis.investigation.quote_check import find_quote
from attribution.analysis.rules import Rules
from tests.support.investigated import FINDING, REASON, last_analysis, library_chat, reply

CHAT = library_chat()
CASE = build_case_file(last_analysis(CHAT.records))


def talk(*replies):
    asked = []

    def ask(messages):
        asked.append(messages)
        said = replies[min(len(asked), len(replies)) - 1]
        if isinstance(said, Exception):
            raise said
        return said

    return investigate(CASE, ask, "m"), asked


@pytest.mark.parametrize(
    ("quote", "text", "found"),
    [
        ("Total: 12 euros", "The **total:**\n12 euros.", "total:**\n12 euros"),
        ('{"id":"A-1"}', 'get({"id": "A-1"})', '{"id": "A-1"}'),
        ("“it’s done”…", "So it's done now", "it's done"),
        ("İzmir yolu", "İİ İzmir yolu", "İzmir yolu"),
        ("42", "42", "42"),
        ("e", "renewed", None),
        (" * ", "a * b", None),
        ("Total: 13 euros", "Total: 12 euros", None),
        ("is … eligible", "is not eligible", None),
    ],
)
def test_only_layout_may_differ_in_a_quote(quote, text, found):
    assert find_quote(quote, text) == found


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(), st.text("abΣİß中 *\n", min_size=3), st.text("xy \"'"))
def test_a_quote_that_is_found_is_the_texts_own(before, middle, after):
    text = f"{before} q{middle}zz{after}"
    found = find_quote(f"q{middle}zz", text)
    assert found in text
    assert (found[0].lower(), found[-2:].lower()) == ("q", "zz")


@pytest.mark.parametrize(
    "wrap", ["{}", "```json\n{}\n```", '<think>Perhaps {{"findings": []}}, but no.</think>\n{} That is all.']
)
def test_an_answer_is_found_among_other_words(wrap):
    [finding] = read_answer(wrap.format(reply(FINDING | {"step": "2"})), CASE, "m").findings
    assert (finding.place.span_id, finding.reason, finding.author) == (CHAT.renewal.span_id, REASON, "m")


@pytest.mark.parametrize(
    "change",
    [{"step": 1}, {"step": 0}, {"step": 99}, {"quote": "a purple cow"}, {"confidence": 90}, {"reason": " "}],
)
def test_a_finding_that_the_trace_does_not_bear_out_is_refused(change):
    answer = read_answer(reply(FINDING | change, FINDING), CASE, "m")
    assert (len(answer.findings), len(answer.refusals)) == (1, 1)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from([*FINDING, "criterion"]),
    st.recursive(st.none() | st.floats() | st.integers() | st.text(st.characters()), st.lists, max_leaves=3),
)
def test_any_value_in_an_answer_is_read_or_refused(key, value):
    answer = read_answer(reply(FINDING | {key: value}, read=value, criteria=value), CASE, "m")
    assert len(answer.findings) + len(answer.refusals) == 1


def test_a_criterion_is_broken_only_with_a_quote():
    contract = Contract(id="desk", version=1, worker="librarian", criteria=["One", "Two", "Three", "Four"])
    case = build_case_file(last_analysis(CHAT.records, Rules(contracts=ContractBook.of([contract]))))
    said = {"C1": "kept", "C2": "broken", "C3": "broken", "C4": "not_applicable"}
    in_this_run, in_an_earlier_one = {"step": 4, "quote": "Goodbye", "criterion": "C2"}, {"criterion": "C3"}
    answer = read_answer(reply(FINDING | in_this_run, FINDING | in_an_earlier_one, criteria=said), case, "m")
    assert [(criterion.text, kept) for criterion, kept in answer.criteria] == [("One", True), ("Two", False)]


def test_the_model_may_read_a_step_and_mend_a_quote():
    answer, asked = talk(json.dumps({"read": [1]}), reply(FINDING | {"quote": "renewed it"}), reply(FINDING))
    assert "reserved_by" in asked[1][-1].text
    assert "its quote is not in step 2" in asked[2][-1].text
    assert (len(answer.findings), answer.refusals) == (1, [])


@pytest.mark.parametrize("second", ["Sorry.", ModelError("Throttled.", temporary=True), reply()])
def test_a_failed_second_try_loses_no_finding(second):
    answer, _ = talk(reply(FINDING, FINDING | {"step": 99}), second)
    assert len(answer.findings) == 1


@pytest.mark.parametrize("babble", ["", "Step 9 did it.", '{"findings": "none"}', '{"notes":' * 5000, '{"read": [1]}'])
def test_babble_is_no_answer_and_ends(babble):
    asked = []
    with pytest.raises(ModelError):
        investigate(CASE, lambda messages: asked.append(messages) or babble, "m")
    assert len(asked) <= MOST_READINGS + 2
