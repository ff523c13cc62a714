"""One investigation: the question, the steps that the model asks to read, and one chance to mend its answer."""

from collections.abc import Callable

from attribution.analysis.investigation.answers import Answer, read_answer
from attribution.analysis.investigation.case_file import CaseFile
from attribution.analysis.investigation.prompt import opening
from attribution.analysis.model import Message

MOST_READINGS = 2

Ask = Callable[[list[Message]], str]

_UNREADABLE = 'That was not the JSON object asked for. Reply with {"notes": "...", "findings": [...]} and nothing else.'
_MEND = "Reply with the whole JSON object again. Copy each quote exactly from its step, or leave that finding out."
_DECIDE = "Now reply with the JSON object of your findings."


class ModelError(Exception):
    """The model gave no usable answer. The text is ours, and safe to store and to show."""

    def __init__(self, reason: str, *, temporary: bool = False, retry_after: int = 0) -> None:
        super().__init__(reason)
        self.temporary, self.retry_after = temporary, retry_after


def investigate(case: CaseFile, ask: Ask, author: str) -> Answer:
    """Raises ModelError, as `ask` may, unless there is an answer to keep."""
    messages = opening(case)
    answer = _answer(case, ask, author, messages)
    for _ in range(MOST_READINGS):
        if answer and answer.wanted:
            # A case is shortened only when it fills its budget, so a reading adds a quarter at most.
            room = max(len(case.text), 20_000) // 4 // len(answer.wanted)
            steps = "\n".join(case.in_full(number, room) for number in answer.wanted)
            messages.append(Message("user", f"<case_file>\n{steps}\n</case_file>\n\n{_DECIDE}"))
            answer = _answer(case, ask, author, messages)
    first = None if answer is None or answer.wanted else answer
    if first and not first.refusals:
        return first
    messages.append(Message("user", "\n".join([*first.refusals, _MEND]) if first else _UNREADABLE))
    try:
        second = _answer(case, ask, author, messages)
    except ModelError:
        if first is None:
            raise
        return first
    if second and not second.wanted and (first is None or len(second.findings) >= len(first.findings)):
        return second
    if first is None:
        raise ModelError("The model twice answered with something other than findings.")
    return first


def _answer(case: CaseFile, ask: Ask, author: str, messages: list[Message]) -> Answer | None:
    reply = ask(list(messages))
    # Some services refuse a message with no text.
    messages.append(Message("assistant", reply.strip() or "(no answer)"))
    return read_answer(reply, case, author)
