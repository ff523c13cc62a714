"""What a test needs to put an agent where it was: the conversation so far, and what its tools returned."""

from typing import Any

from attribution.analysis.calls import calls_of
from attribution.analysis.model import LLM_STEP, Message, Run, ToolRequest, Turn
from attribution.analysis.text.words import name_key
from attribution.contract_tests.suites.cases import RecordedCall
from ingest.json_text import json_or_text


def recorded_calls(run: Run, turn: Turn) -> list[RecordedCall]:
    """The agent's tool calls in the conversation, up to the end of this turn."""
    turns = [own for each in run.conversation for own in turns_of(each, turn.agent)]
    return [
        RecordedCall(
            step.name,
            json_or_text(step.arguments or "{}"),
            step.error if step.output is None else step.output,
            step.error is not None,
        )
        for own in turns[: turns.index(turn) + 1]
        for step in own.steps
        if step.kind is not LLM_STEP
    ]


def turns_of(run: Run, agent: str) -> list[Turn]:
    return [turn for turn in run.turns if name_key(turn.agent) == name_key(agent)]


def history_before(run: Run, turn: Turn) -> list[dict[str, Any]]:
    """Without the system prompt, since that is part of what is under test."""
    prompt = next((step.prompt() for step in turn.steps if step.kind is LLM_STEP), [])
    spoken = [message for message in prompt if message.role != "system"]
    asked = max((at for at, message in enumerate(spoken) if message.role == "user"), default=0)
    # Many applications keep the history at the provider, and many traces leave out the prompts.
    earlier = spoken[:asked] or ([] if turn.dispatcher else _from_earlier_runs(run, turn.agent))
    return [_in_chat_format(message) for message in earlier]


def _from_earlier_runs(run: Run, agent: str) -> list[Message]:
    messages = []
    for earlier in run.conversation[:-1]:
        messages += [Message("user", earlier.request)] if earlier.request else []
        for step in (step for turn in turns_of(earlier, agent) for step in calls_of(turn)):
            call_id = f"call_{step.span.span_id}"
            messages.append(Message("assistant", "", [ToolRequest(step.name, step.arguments or "{}", call_id)]))
            messages.append(Message("tool", step.output or step.error or "", call_id=call_id))
        messages += [Message("assistant", earlier.result)] if earlier.result else []
    return messages


def _in_chat_format(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.requests:
        written["tool_calls"] = [
            {"id": call.call_id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.requests
        ]
    return written | ({"tool_call_id": message.call_id} if message.call_id else {})
