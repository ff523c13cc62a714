"""Rebuilds the prompt of a model call that recorded only the messages since the previous call, as in chat logs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from attribution.analysis.model import LLM_STEP, Message, Run, Step
from ingest.history.names import CONTINUES_KEY

_UNREAD = "the earlier messages of the conversation"


@dataclass(slots=True)
class _Prompt:
    """Holds no step, so that a run stays free of reference cycles."""

    own: Callable[[], list[Message]]
    reply: Message
    before: "_Prompt | None"
    is_whole: bool
    parsed: list[Message] | None = None

    def __call__(self) -> list[Message]:
        chain: list[_Prompt] = [self]
        while before := chain[-1].before:
            chain.append(before)
        instructions: list[Message] = []
        said: list[Message] = []
        for call in reversed(chain):
            call.parsed = own = call.own() if call.parsed is None else call.parsed
            # Instructions are repeated now and then, at the head of a call's input.
            repeats = bool(own) and own[0].role == "system" and own[:1] == (instructions or own[:1])
            instructions = own[:1] if repeats else instructions
            said += [*own[repeats:], call.reply]
        return instructions + said[:-1]


def join_prompts(run: Run) -> None:
    """`run.previous` must already be set."""
    if CONTINUES_KEY not in run.keys:
        return
    known: dict[str, _Prompt] = {}
    for step in sorted(_model_calls(run), key=lambda step: step.span.start_ns):
        wanted = str(step.span.attributes.get(CONTINUES_KEY, ""))
        before = (known.get(wanted) or _earlier_prompt(run, wanted)) if wanted else None
        step.prompt = known[step.span.span_id] = prompt = _prompt(step, before)
        if not prompt.is_whole:
            step.unseen = partial(_with_unread, step.unseen)


def _model_calls(run: Run) -> list[Step]:
    return [step for step in run.steps if step.kind is LLM_STEP]


def _prompt(step: Step, before: _Prompt | None) -> _Prompt:
    if isinstance(step.prompt, _Prompt):
        return step.prompt
    is_whole = before.is_whole if before else CONTINUES_KEY not in step.span.attributes
    return _Prompt(step.prompt, Message("assistant", step.output or "", step.requests), before, is_whole)


def _earlier_prompt(run: Run, span_id: str) -> _Prompt | None:
    earlier = run.previous
    while earlier:
        if step := next((step for step in _model_calls(earlier) if step.span.span_id == span_id), None):
            return _prompt(step, None)
        earlier = earlier.previous
    return None


def _with_unread(unseen: Callable[[], tuple[str, ...]]) -> tuple[str, ...]:
    return (*unseen(), _UNREAD)
