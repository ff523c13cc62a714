import io
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.analysis.model import StepKind
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.analysis.runs.membership import split_runs
from attribution.analysis.timing import measured_ms
from ingest.files import Position, read_batches
from tests.support.chats import analysed, asks, bike_chat, jsonl, read, said

CHAT = bike_chat()
SYSTEM, QUESTION, _, RESULT, ANSWER, *FOLLOW_UP = CHAT
USE = {"type": "tool_use", "id": "c1", "name": "part_price", "input": {"bike": "B-417"}}
RETURNED = said("user", [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT["content"]}])
THINKING = {"type": "thinking", "thinking": "Perhaps 99.10?", "signature": "abc"}
ANTHROPIC = [QUESTION, said("assistant", [THINKING, USE]), RETURNED, ANSWER, *FOLLOW_UP]
ITEMS = [
    said("user", [{"type": "input_text", "text": QUESTION["content"]}], type="message"),
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "part_price", "arguments": '{"bike": "B-417"}'},
    {"type": "function_call_output", "call_id": "c1", "output": RESULT["content"]},
    said("assistant", [{"type": "output_text", "text": ANSWER["content"]}], type="message"),
    *FOLLOW_UP,
]
OLD_CALL = said("assistant", None, function_call={"name": "part_price", "arguments": '{"bike": "B-417"}'})
BLOCK_BY_BLOCK = [QUESTION, *(said("assistant", [one], id="m1") for one in (THINKING, USE)), *ANTHROPIC[2:]]
ROWS = [{**one, "thread_id": "t", "id": f"m{n}", "created_at": 1_790_000_000 + n // 2} for n, one in enumerate(CHAT)]


def calls(messages, **more):
    return [
        {"request": {"model": "m", "messages": messages[:n]}, "response": {"choices": [{"message": reply}]}, **more}
        for n, reply in enumerate(messages)
        if reply["role"] == "assistant"
    ]


FORMS = {
    "a conversation a line": jsonl({"messages": CHAT}),
    "a list a line": jsonl(CHAT),
    "an indented list": json.dumps(CHAT, indent=2).encode(),
    "a list of conversations": json.dumps({"conversations": [{"id": 7, "messages": CHAT}]}).encode(),
    "a message a line": jsonl(*CHAT),
    "newest first": jsonl({"data": [{**one, "created_at": 1_790_000_000 + n} for n, one in enumerate(CHAT)][::-1]}),
    "newest first, with an id": jsonl({"data": ROWS[::-1]}),
    "a message a line, newest first": jsonl(*({**one, "thread_id": None} for one in ROWS[::-1])),
    "newest second first": jsonl(*sorted(ROWS, key=lambda one: -one["created_at"])),
    "each message twice": jsonl(*(one for one in ROWS for _ in range(2))),
    "overlapping pages": jsonl(*ROWS[:5], *ROWS[1:]),
    "saved after each message": jsonl(*({"thread_id": "t", "messages": CHAT[:n]} for n in range(1, 8))),
    "an older copy last": jsonl(*({"thread_id": "t", "messages": CHAT[:n]} for n in (7, 6))),
    "a call a line": jsonl(*calls(CHAT)),
    "calls, newest first": jsonl(*reversed(calls(CHAT))),
    "calls with an id": jsonl(*calls(CHAT, session_id="s")),
    "a run a line": jsonl({"thread_id": "t", "messages": CHAT[:5]}, {"thread_id": "t", "messages": FOLLOW_UP}),
    "anthropic": jsonl({"system": [{"type": "text", "text": SYSTEM["content"]}], "messages": ANTHROPIC}),
    "responses": jsonl({"instructions": SYSTEM["content"], "input": ITEMS}),
    "function calling": jsonl([*CHAT[:2], OLD_CALL, said("function", RESULT["content"], name="part_price"), *CHAT[4:]]),
    "a coding agent's transcript": jsonl(
        {"type": "summary", "summary": "Chains"},
        *({"type": one["role"], "sessionId": "s", "message": one} for one in [SYSTEM, *BLOCK_BY_BLOCK]),
    ),
}


def model_calls(analysis):
    return [step for step in analysis.run.steps if step.kind is StepKind.LLM]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_a_run_for_each_message_of_the_user(form):
    first, second = analysed(FORMS[form])
    assert [(found.run.request, found.run.result, found.chain.verdict) for found in (first, second)] == [
        (QUESTION["content"], ANSWER["content"], "clean"),
        ("What is its part number?", "It is CH-90211.", "clean"),
    ]
    assert second.previous is first
    [_, tool, _] = first.run.steps
    assert (tool.name, json.loads(tool.arguments), tool.output) == ("part_price", {"bike": "B-417"}, RESULT["content"])
    [last] = model_calls(second)
    assert [(one.role, one.text) for one in last.prompt()] == [(one["role"], one["content"] or "") for one in CHAT[:-1]]


def test_a_wrong_value_is_attributed():
    first, _ = analysed(jsonl(bike_chat("385.00")))
    assert (first.chain.verdict, first.chain.suspects[0].turn.agent) == ("attributed", "assistant")


def test_a_run_read_without_its_conversation_says_what_it_could_not_see():
    last = split_runs(read(jsonl(CHAT))[0])[-1]
    assert model_calls(analyse(last, Rules()))[0].unseen() == ("the earlier messages of the conversation",)


def test_a_message_with_no_reply_is_a_run_and_blames_nobody():
    *_, last = analysed(jsonl([*CHAT, said("user", "Thanks!")]))
    assert (last.run.request, last.run.result, last.chain.verdict) == ("Thanks!", None, "clean")


def test_conversations_that_begin_alike_stay_apart():
    other = [*CHAT[:5], said("user", "Is it in stock?"), said("assistant", "I cannot tell.")]
    for data in (jsonl(CHAT, other), jsonl(*CHAT, *other), jsonl(*calls(CHAT), *calls(other))):
        assert [bool(found.previous) for found in analysed(data)] == [False, True, False, True]


def test_interleaved_messages_are_sorted_into_their_conversations():
    found = analysed(jsonl(*({**one, "conversation_id": name} for one in CHAT for name in "ab")))
    assert sorted((one.run.conversation_id, len(one.run.steps)) for one in found) == [
        (name, steps) for name in "ab" for steps in (1, 3)
    ]


def test_a_message_that_is_said_again_is_kept():
    again = [said("user", "Yes", thread_id="t"), said("assistant", "Go on?", thread_id="t")] * 2
    assert len(analysed(jsonl(*again))) == 2
    assert len(analysed(jsonl(*({**one, "id": n} for n, one in enumerate(again))))) == 2


@pytest.mark.parametrize(
    ("user", "agent"),
    [
        ({"type": "HUMAN"}, {"type": "AI"}),
        ({"type": "message", "sender": "user"}, {"type": "message", "sender": "Bot"}),
    ],
)
def test_a_speaker_is_found_in_any_letter_case_and_beside_a_type(user, agent):
    [found] = analysed(jsonl(user | {"text": "Hello", "chat_id": "c"}, agent | {"text": "Hi", "chat_id": "c"}))
    assert (found.run.request, found.run.result) == ("Hello", "Hi")


def verdicts(*lines):
    return [found.outcome and found.outcome.bad for found in analysed(jsonl(*lines))]


def test_feedback_on_a_line_is_about_that_lines_run():
    bad, runs = {"feedback": "thumbs_down"}, [{"thread_id": "t", "messages": part} for part in (CHAT[:5], FOLLOW_UP)]
    assert verdicts(runs[0] | bad, runs[1]) == [True, None]
    assert verdicts(runs[0] | {"feedback": "good"}, runs[1] | bad) == [False, True]
    assert verdicts(*ROWS[:4], ROWS[4] | bad, *ROWS[5:]) == [True, None]
    assert verdicts(*runs, {"thread_id": "t", "messages": CHAT[:5]} | bad) == [True, None]
    unanswered = {"thread_id": "t", "messages": CHAT[:6]}
    assert verdicts(unanswered, unanswered | bad) == [None, True]


def test_feedback_on_a_whole_conversation_is_about_its_last_run():
    assert verdicts(*(one | {"outcome": "bad"} for one in ROWS)) == [None, True]
    assert verdicts(ROWS[0] | {"outcome": "bad"}, *ROWS[1:]) == [None, True]
    assert verdicts({"messages": CHAT, "outcome": "closed", "feedback": "Thumbs down "}) == [None, True]


def test_a_later_line_may_name_the_user_and_its_own_agent():
    more = {1: {"user_id": "ada"}, 2: {"agent": "parts"}, 4: {"agent": "parts"}, 6: {"agent": "desk"}}
    found = analysed(jsonl(*(one | more.get(n, {}) for n, one in enumerate(ROWS))))
    assert [(one.run.user_id, [turn.agent for turn in one.run.turns]) for one in found] == [
        ("ada", ["parts"]),
        ("ada", ["desk"]),
    ]


def test_a_date_that_cannot_be_read_is_named():
    records, [problem] = read(jsonl([{**one, "timestamp": "01/02/2026 14:02", "time": 3} for one in CHAT]))
    assert len({span.trace_id for span in records.spans}) == 2
    assert "'01/02/2026 14:02' could be day/month or month/day" in problem
    assert read(jsonl([{**one, "time": "1.5 s"} for one in CHAT]))[1] == []


def test_named_speakers_are_agents():
    messages = [QUESTION, said("assistant", "Over to parts.", name="desk"), said("assistant", "None.", name="parts")]
    [found] = analysed(jsonl(messages))
    assert [turn.agent for turn in found.run.turns] == ["desk", "parts"]


def test_usage_errors_and_feedback_are_kept_and_an_image_is_not():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 50}}
    failure = said("user", [{"type": "tool_result", "tool_use_id": "c1", "content": "No such bike", "is_error": True}])
    messages = [said("user", [image]), said("assistant", [USE], usage=usage, model="m"), failure, ANSWER]
    [found] = analysed(jsonl({"messages": messages, "feedback": "thumbs_down"}))
    call, tool, _ = found.run.steps
    assert (call.name, call.input_tokens, tool.error, found.outcome.bad) == ("m", 100, "No such bike", True)
    assert b"QUJD" not in msgspec.json.encode(found.run.spans)


def test_only_times_that_the_log_gives_are_measured():
    timed = [{**one, "timestamp": f"2026-03-31T14:02:{2 * n:02}Z"} for n, one in enumerate(CHAT)]
    run = analysed(jsonl(timed))[0].run
    assert [round(measured_ms(work)) for work in (run, *(step.span for step in run.steps))] == [6000, 2000, 2000, 2000]
    for log in ({"messages": CHAT}, {"messages": CHAT, "created_at": "2026-03-31T14:02:00Z"}):
        run = analysed(jsonl(log))[0].run
        assert {measured_ms(work) for work in (run, *run.turns, *run.spans)} == {None}
    assert run.start_ns // 10**9 == 1_774_965_720


def test_the_stored_size_grows_as_the_log_does():
    def stored(runs):
        messages = [said("system", "Rules. " * 3000)]
        for n in range(runs):
            messages += [
                said("user", f"Order {n}?"),
                asks(f"c{n}", "find"),
                said("tool", "ok"),
                said("assistant", "Yes"),
            ]
        return len(msgspec.json.encode(read(jsonl(messages))[0]))

    assert stored(400) < 4.2 * stored(100)


def test_a_conversation_with_an_unreadable_message_is_refused_whole():
    records, problems = read(jsonl({"messages": [QUESTION, said("narrator", "Hm")]}, {"messages": CHAT[:2]}))
    assert problems == ["f:1: The role 'narrator' is not system, user, assistant or tool"]
    assert len({span.trace_id for span in records.spans}) == 1


def test_a_growing_transcript_is_read_again_from_its_start_and_keeps_its_ids():
    lines = [{**one, "session_id": "s"} for one in CHAT]
    [waiting] = read_batches(io.BytesIO(jsonl(*lines)), "f", growing=True)
    [early] = read_batches(io.BytesIO(jsonl(*lines[:5])), "f")
    assert (waiting.waiting, len(waiting.records), early.position) == (True, 0, Position())
    assert early.records.spans == read(jsonl(*lines))[0].spans[: len(early.records.spans)]


texts = st.text("abc 12", min_size=1, max_size=8)
exchanges = st.lists(st.tuples(texts, st.integers(0, 3), texts), min_size=1, max_size=5)


@given(exchanges)
def test_any_conversation_is_read_the_same_twice_and_every_call_sees_all_before_it(script):
    messages = [SYSTEM]
    for run, (question, tools, answer) in enumerate(script):
        messages.append(said("user", f"Q {question}."))
        for n in range(tools):
            messages += [asks(f"c{n}", "find", run=run), said("tool", f"R {run}.{n}", tool_call_id=f"c{n}")]
        messages.append(said("assistant", f"A {answer}."))
    assert read(jsonl(messages)) == read(jsonl(messages, messages))
    found = analysed(jsonl(messages))
    assert [len(one.run.steps) for one in found] == [2 * tools + 1 for _, tools, _ in script]
    prompts = [[one.text for one in step.prompt()] for analysis in found for step in model_calls(analysis)]
    replies = [n for n, one in enumerate(messages) if one["role"] == "assistant"]
    assert prompts == [[one["content"] or "" for one in messages[:n]] for n in replies]


def test_a_time_that_a_spreadsheet_rounded_is_left_out_with_a_warning():
    records, [warning] = read(jsonl({"messages": [one | {"timestamp": "1.77497E+12"} for one in CHAT]}))
    assert "lost its digits in a spreadsheet" in warning
    assert max(span.start_ns for span in records.spans) < 10**18
