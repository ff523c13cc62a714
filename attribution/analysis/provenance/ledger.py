"""Where each value of a run first appeared, and what its author could see at the time."""

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from itertools import compress, product, repeat
from operator import attrgetter, contains
from typing import NamedTuple
from unicodedata import normalize

from attribution.analysis.contracts.enforced import only_proxy_saw, was_withheld
from attribution.analysis.model import TOOL_STEP, Role, Run, Step, Turn
from attribution.analysis.provenance.passages import ANSWER, CONTEXT, REQUEST, TOOL_RESULT, Passage, unescaped
from attribution.analysis.provenance.resemblance import significant_digits
from attribution.analysis.provenance.sequence import prompt_passages, read_passages
from attribution.analysis.remembering import lazy
from attribution.analysis.text.context import grouped_digits
from attribution.analysis.text.matching import CURRENCY_SIGNS, keys_of, plain_spellings, same_value
from attribution.analysis.text.values import NAME, NUMBER, Value, squeeze

# Bounds that keep the work on one value constant, however long the run.
_RECENT_PASSAGES = 40
_RECENT_ANSWERS = 12
_EARLIER_RUNS = 30
_MENTIONS_OF_ONE_KEY = 8
_LOOK_UPS_BEFORE_INDEXING = 12
_MOST_PASSAGES_SEARCHED = 200
_OPENING = 200
_NOT_DIGITS = bytes(code for code in range(256) if code not in b"0123456789\xff")
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"(?<=\w)|(?<=\d[.,:/-])"), re.compile(r"\w|[.,:/-]\d")
_ORDER, _VOICE = attrgetter("order"), attrgetter("voice")


class Mention(NamedTuple):
    passage: Passage
    value: Value


def find_in(passage: Passage, value: Value) -> Value | None:
    """The place where the passage holds what `value` says."""
    if value.kind is NAME:
        return find_phrase(passage, value.text)
    held = passage.holding(value)
    return held[0] if held else None


def find_phrase(passage: Passage, phrase: str) -> Value | None:
    start = passage.lowered.find(phrase.lower())
    return Value(NAME, passage.text, start, start + len(phrase), key=squeeze(phrase)) if start >= 0 else None


def _appears_verbatim(text: str, value: Value) -> bool:
    for written in plain_spellings(value):
        at = text.rfind(written)  # A value is most often taken from the latest messages.
        while at >= 0 and (_JOINED_BEFORE.match(text, at) or _JOINED_AFTER.match(text, at + len(written))):
            at = text.rfind(written, 0, at + len(written) - 1)
        if at >= 0:
            return True
    return False


class Ledger:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.passages = read_passages(run)
        self.result = self._result()
        self._index: dict[Hashable, list[tuple[Passage, Value]]] = {}
        self._indexed = 0
        self._prompts: dict[Passage, list[Passage]] = {}
        self._prompt_texts: dict[Step, str] = {}
        self._surroundings: dict[Passage, list[Passage]] = {}
        self._unseen: dict[Passage, tuple[str, ...]] = {}
        self._firsts: dict[Value, Mention] = {}
        self._copied: dict[Value, bool] = {}
        self.coincidences: set[Value] = set()  # Values that appear earlier in the run, but out of their author's sight.

    def _result(self) -> Passage:
        text, turn = self.run.result or "", self.run.result_turn
        for passage in reversed(self.passages):
            if passage.voice is ANSWER and passage.text == text:
                return passage
        # No model is recorded as having written it, so the application may have added to it.
        span_id = turn.span.span_id if turn else "".join(span.span_id for span in self.run.spans[:1])
        result = Passage(CONTEXT, text, span_id, self.run.end_ns, turn)
        result.order = len(self.passages)
        self.passages.append(result)
        return result

    def first(self, passage: Passage, value: Value) -> Mention:
        """The earliest mention of exactly this value, which may be the one in `passage`."""
        if value not in self._firsts:
            self._firsts[value] = self._find_first(passage, value)
        return self._firsts[value]

    def _find_first(self, passage: Passage, value: Value) -> Mention:
        if value.kind is NAME:
            name = value.text.lower()
            for other in self.passages[: passage.order]:
                if name in other.lowered and (found := find_in(other, value)):
                    return Mention(other, found)
            return Mention(passage, value)
        for holder, earliest in self._mentions(value, passage.order):
            if earliest is value or same_value(value, earliest):
                if holder is passage or not self._is_coincidence(passage, value):
                    return Mention(holder, earliest)
                self.coincidences.add(value)
                break
        return Mention(passage, value)

    def _is_coincidence(self, passage: Passage, value: Value) -> bool:
        """A worker cannot have copied a value from a part of the run that it was never shown."""
        if passage.voice is not ANSWER or not passage.turn or not passage.turn.input or not passage.turn.dispatcher:
            return False
        for other, _ in self._mentions(value, passage.order):
            if other is not passage and other.turn in (passage.turn, None):
                return False
        return bool(self._prompt(passage)) and not self.restated_from(passage, value)

    def _mentions(self, value: Value, order: int) -> Iterable[tuple[Passage, Value]]:
        """Mentions that share a key with the value, in order.

        The first few look-ups parse only passages that hold the value's digits, so a short result needs no index.
        """
        if len(self._firsts) < _LOOK_UPS_BEFORE_INDEXING and value.kind is NUMBER:
            return self._mentions_by_digits(value, order)
        if self._indexed <= order:
            self._index_through(order)
        keys = keys_of(value)
        mentions = [mention for key in keys for mention in self._index.get(key, ()) if mention[0].order <= order]
        return mentions if len(keys) == 1 else sorted(mentions, key=lambda mention: mention[0].order)

    def _mentions_by_digits(self, value: Value, order: int) -> Iterator[tuple[Passage, Value]]:
        digits = significant_digits(value)[:8]
        for holder in compress(self.passages[: order + 1], map(contains, self._digits, repeat(digits))):
            for amount, same in product(value.amounts, holder.values):
                if amount in same.amounts:
                    yield holder, same

    @lazy
    def _digits(self) -> list[str]:
        """Each passage's digits as one string. All passages are filtered in one pass, which is faster."""
        texts = b"\xff".join([normalize("NFKC", passage.text).encode("ascii", "ignore") for passage in self.passages])
        return texts.translate(None, _NOT_DIGITS).decode("latin-1").split("\xff")

    def _index_through(self, order: int) -> None:
        for passage in self.passages[self._indexed : order + 1]:
            for value in passage.values:
                for key in keys_of(value):
                    mentions = self._index.setdefault(key, [])
                    if len(mentions) < _MENTIONS_OF_ONE_KEY:
                        mentions.append((passage, value))
        self._indexed = order + 1

    @lazy
    def earlier(self) -> list["Ledger"]:
        """Ledgers of the conversation's earlier runs, latest first."""
        return [Ledger(run) for run in self.run.conversation[-2 : -_EARLIER_RUNS - 2 : -1]]

    @lazy
    def _said_before(self) -> str:
        runs = self.run.conversation[-_EARLIER_RUNS - 1 : -1]
        # If this run has tool results, an agent's earlier words are no source: it may be repeating a mistake.
        trusted = (step for run in runs for step in run.steps if step.kind is TOOL_STEP or not self._has_results)
        return "\n".join([*(run.request or "" for run in runs), *(step.output or "" for step in trusted)])

    @lazy
    def _has_results(self) -> bool:
        return any(passage.voice is TOOL_RESULT for passage in self.passages)

    def was_said_before(self, value: Value) -> bool:
        """Whether an earlier run holds the value verbatim. This clears most values without parsing."""
        return _appears_verbatim(self._said_before, value)

    def was_prompted(self, passage: Passage, value: Value) -> bool:
        """Whether the author's prompt holds the value verbatim. This often saves reading earlier runs."""
        if (step := passage.step) is None or passage.given:
            return False
        if step not in self._prompt_texts:
            self._prompt_texts[step] = "\0".join([message.text for message in step.prompt()])
        prompt = self._prompt_texts[step]
        if _appears_verbatim(prompt, value):
            return True
        self._prompt_texts[step] = plain = unescaped(prompt)
        return plain != prompt and _appears_verbatim(plain, value)

    def was_first_prompted(self, passage: Passage, value: Value) -> bool:
        """Whether the first agent to write the value had it in its prompt. Clears most values without parsing."""
        if passage.order > _MOST_PASSAGES_SEARCHED:
            return False
        written = value.text.lstrip(CURRENCY_SIGNS)
        for earlier in self.passages:
            if earlier is passage or (not earlier.given and written in earlier.text):
                return self.was_prompted(earlier, value)
        return False

    def recalled(self, passage: Passage) -> list[Passage]:
        """The latest results of earlier runs, which the author may still be working from."""
        results = [other for run in self.earlier for other in reversed(run.passages) if other.voice is TOOL_RESULT]
        own = {other.text for other in self.received(passage)}
        in_prompt = (part for part in reversed(self._prompt(passage)) if part.text[0] in "{[" and part.text not in own)
        return (results or list(in_prompt))[:_RECENT_ANSWERS]

    def last_mention(self, value: Value) -> Mention | None:
        """The last mention of exactly this value. `value` may belong to another run."""
        for passage in reversed(self.passages):
            held = [find_in(passage, value)] if value.kind is NAME else passage.holding_exactly(value)
            if held and held[0]:
                return Mention(passage, held[0])
        return None

    def is_new(self, passage: Passage, value: Value) -> bool:
        return self.first(passage, value).passage is passage

    def is_copied_within_run(self, passage: Passage, value: Value) -> bool:
        """Whether the value was stated earlier, or reached the author's turn in another form."""
        return not self.is_new(passage, value) or any(map(find_in, self.received(passage), repeat(value)))

    def is_copied(self, passage: Passage, value: Value) -> bool:
        if value not in self._copied:
            self._copied[value] = self.is_copied_within_run(passage, value) or self.was_said_before(value)
        return self._copied[value]

    def is_complete(self, passage: Passage) -> bool:
        """False when something that the author saw was not recorded, so that a value's absence proves nothing."""
        if passage.turn is None or passage.turn in self._unrecorded:
            return False
        if self.unseen(passage) or self.run.unread_history:
            return False
        return passage.turn.input is not None or self.run.request is not None or bool(self.surroundings(passage))

    def unseen(self, passage: Passage) -> tuple[str, ...]:
        """What the passage's author could draw on that the trace does not show."""
        if passage not in self._unseen:
            steps = [passage.step, *(source.step for source in self.received(passage))]
            self._unseen[passage] = tuple(dict.fromkeys(what for step in steps if step for what in step.unseen()))
        return self._unseen[passage]

    @lazy
    def _unrecorded(self) -> set[Turn | None]:
        turns = self.run.turns
        if not any(turn.steps for turn in turns):
            return set(turns)  # Only what the agents said was recorded, so each may have used tools unseen.
        return {
            turn.dispatcher
            for turn in turns
            if (turn.output is None and turn.role is Role.WORKER and not turn.error) or was_withheld(turn)
        } | {
            turn
            for turn in turns
            if only_proxy_saw(turn)
            or any(step.kind is TOOL_STEP and step.output is None and step.error is None for step in turn.steps)
        }

    def later(self, passage: Passage) -> list[Passage]:
        return self.passages[passage.order + 1 :]

    @lazy
    def _by_turn(self) -> dict[Turn | None, list[Passage]]:
        """What came to each turn: its task, its tools' results, and the answers of the turns that it dispatched."""
        received: dict[Turn | None, list[Passage]] = {}
        for passage in self.passages:
            if passage.given:
                received.setdefault(passage.turn, []).append(passage)
            elif passage.voice is ANSWER and passage.turn:
                received.setdefault(passage.turn.dispatcher, []).append(passage)
        return received

    @lazy
    def answers(self) -> list[Passage]:
        return [passage for passage in self.passages if passage.voice is ANSWER]

    def received(self, passage: Passage) -> list[Passage]:
        """What had come to the author's own turn, nearest first."""
        return _before(self._by_turn.get(passage.turn, []), passage, _RECENT_PASSAGES)

    def sources(self, passage: Passage) -> list[Passage]:
        """What the author was working from, nearest first."""
        own = self.received(passage)
        if TOOL_RESULT not in map(_VOICE, own):
            answers = [answer for answer in _before(self.answers, passage, _RECENT_ANSWERS) if answer not in own]
            own += [
                answer for answer in answers if not _same_agent(answer, passage) and self._was_shown(answer, passage)
            ]
        request, turn = self.passages[0], passage.turn
        has_own_task = turn is not None and turn.dispatcher is not None and turn.input not in (None, self.run.request)
        if request.voice is REQUEST and (not has_own_task or self._was_shown(request, passage)):
            own.append(request)
        return list(dict.fromkeys(own))

    def _prompt(self, passage: Passage) -> list[Passage]:
        if passage not in self._prompts:
            self._prompts[passage] = prompt_passages(passage)
        return self._prompts[passage]

    def _was_shown(self, other: Passage, passage: Passage) -> bool:
        """Assumed true if no prompt was recorded."""
        prompt = self._prompt(passage)
        opening = other.unquoted[:_OPENING]
        return other.turn is passage.turn or not prompt or any(opening in part.unquoted for part in prompt)

    def surroundings(self, passage: Passage) -> list[Passage]:
        """All that the author may have seen, its prompt included."""
        if passage not in self._surroundings:
            recent = [
                other for other in _before(self.passages, passage, _RECENT_PASSAGES) if self._was_shown(other, passage)
            ]
            known = dict.fromkeys(self.sources(passage) + recent)
            texts = {other.text for other in known}
            self._surroundings[passage] = [*known, *(part for part in self._prompt(passage) if part.text not in texts)]
        return self._surroundings[passage]

    def restated_from(self, passage: Passage, value: Value) -> Mention | None:
        """A source that `value` repeats in another form, or one that only the author's prompt holds."""
        return next(self._restatements(passage, value), None)

    def _restatements(self, passage: Passage, value: Value) -> Iterator[Mention]:
        # The source is nearly always in the turn's own passages, which saves parsing the prompt.
        received = self.received(passage)
        yield from (Mention(other, found) for other in received if (found := find_in(other, value)))
        surroundings = self.surroundings(passage)
        further = (other for other in surroundings if other not in received)
        yield from (Mention(other, found) for other in further if (found := find_in(other, value)))
        for earlier in self.earlier:
            mention = earlier.last_mention(value)
            if mention and (not self._has_results or earlier.first(*mention).passage.given):
                yield mention
        key = value.key or grouped_digits(value)
        for other in surroundings:
            if value.kind is NUMBER:
                yield from (Mention(other, word) for word in other.spelled if same_value(value, word))
            if len(key) >= 4 and key in squeeze(other.text):  # Spaced or punctuated differently.
                yield Mention(other, Value(value.kind, other.text, 0, 0, key=key))


def _same_agent(left: Passage, right: Passage) -> bool:
    return left.turn is not None and right.turn is not None and left.turn.agent == right.turn.agent


def _before(passages: list[Passage], passage: Passage, most: int) -> list[Passage]:
    end = bisect_left(passages, passage.order, key=_ORDER)
    return passages[end - most if end > most else 0 : end][::-1]
