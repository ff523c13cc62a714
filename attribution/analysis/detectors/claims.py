"""Checks what an agent says that it did against the calls that it made."""

import re
from collections.abc import Iterator

from attribution.analysis.calls import (
    READING,
    RECENT_RUNS,
    answering_step,
    calls_of,
    counted_failures,
    is_action,
    name_words,
    only_reads,
    runs_a_build,
    runs_tests,
    verb_in,
    verbs_of,
)
from attribution.analysis.excerpts import cite, excerpt, sentence
from attribution.analysis.findings import SHOWN, Evidence, Finding
from attribution.analysis.model import DISPATCH_STEP, Message, Role, Run, Step, Turn
from attribution.analysis.remembering import lazy
from attribution.analysis.text.lexicon import EVERY_LANGUAGE, Lexicon, Wording, language_of
from attribution.analysis.text.statements import is_asserted, without_adverbs
from attribution.analysis.text.stems import stems
from attribution.analysis.text.values import extract_values
from attribution.analysis.text.words import sentences, words

_VERBS = EVERY_LANGUAGE.section("tools.deeds")
_CUES = Wording(
    [
        *EVERY_LANGUAGE.joined("deeds").entries,
        *EVERY_LANGUAGE["tests_pass"].entries,
        *EVERY_LANGUAGE["build_passes"].entries,
        *EVERY_LANGUAGE["consulted"].entries,
    ]
)
_LOOSE_DEEDS = frozenset(("update", "create"))  # Almost any action can be called one of these.
_CONSEQUENCES = frozenset(("send", "refund", "pay", "escalate"))  # These often follow from another action.
_NO_TESTS = re.compile(
    r"no tests? (?:ran|found|were found)|(?:collected|ran) 0 (?:items|tests)|\b0 passing", re.IGNORECASE
)
_PASSED, _COUNTED_TESTS = re.compile(r"\b(\d{1,6}) pass(?:ed|ing)\b"), re.compile(r"\b(\d{1,6}) tests\b")
_NOTE = re.compile(r"\W*(?:\w+ed,? )+and")
_WHAT_WAS_FIXED = re.compile(r"\b(?:fixed|resolved)\b[^,;]{0,30}\bfail\w*", re.IGNORECASE)
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt)\b|README|CHANGELOG")
_READ_CHARS, _MOST_TURNS = 6_000, 40


def false_claims(run: Run) -> Iterator[Finding]:
    for turn in run.turns[-_MOST_TURNS:]:
        if turn.output and turn.ended and turn.role is not Role.HUMAN and _CUES.may_be_in(turn.output[:_READ_CHARS]):
            step, language = answering_step(turn), language_of(turn.output, run.request or "")
            if step and language and (found := next(_AnswerCheck(run, turn, step, language).faults(), None)):
                yield found


def _does(tool: str, deed: str) -> bool:
    return any(word in _VERBS[deed] for word in name_words(tool))


class _AnswerCheck:
    """Checks one answer against all that had been done when it was given."""

    def __init__(self, run: Run, turn: Turn, step: Step, language: Lexicon) -> None:
        self.run, self.turn, self.step, self.language = run, turn, step, language
        self.answer = (turn.output or "")[:_READ_CHARS]

    def faults(self) -> Iterator[Finding]:
        deeds = {deed: said for deed, said in self.language.section("deeds").items() if said.may_be_in(self.answer)}
        checks = [check for check in ("tests_pass", "build_passes") if self.language[check].may_be_in(self.answer)]
        may_have_consulted = self.language["consulted"].may_be_in(self.answer)
        for match in sentences(self.answer) if deeds or checks or may_have_consulted else ():
            claim = match[0].strip()
            found = [self._judge_deed(claim, said, deed) for deed in deeds for said in deeds[deed].find_all(claim)]
            found += [
                self._judge_check(claim, said, is_a_build=check == "build_passes")
                for check in checks
                if (said := self.language[check].find(claim))
            ]
            if may_have_consulted and (said := self.language["consulted"].find(claim)):
                found.append(self._judge_look_up(claim, said))
            yield from filter(None, found)

    @lazy
    def calls(self) -> list[Step]:
        """This run's calls up to the answer, by any agent."""
        made = [call for call in calls_of(self.run) if call.span.start_ns <= self.step.span.end_ns]
        return sorted(made, key=lambda call: call.span.start_ns)

    @lazy
    def earlier_calls(self) -> list[Step]:
        return [call for run in self.run.conversation[-RECENT_RUNS:-1] for call in calls_of(run)]

    @lazy
    def earlier_actions(self) -> list[Step]:
        return [call for call in self.earlier_calls if call.error is None and not only_reads(call)]

    @lazy
    def prompt(self) -> list[Message]:
        return self.step.prompt()

    @lazy
    def is_all_recorded(self) -> bool:
        """Whether a missing call proves that none was made."""
        asked = {request.name for step in self.turn.steps for request in step.requests}
        made = {step.name for step in self.turn.steps} | {turn.agent for turn in self.run.turns}
        is_whole = asked <= made and all(turn.steps for turn in self.run.turns) and not self.run.unread_history
        return is_whole and bool(self.step.offered_tools()) and not self.step.unseen()

    def _was_told(self, wording: Wording, *, by_anyone: bool) -> bool:
        """Whether a tool or an agent had said so.

        Users and prompts count only with `by_anyone`, as they may only ask.
        """
        roles = ("tool", "assistant", "user", "system") if by_anyone else ("tool", "assistant")
        told = [call.output for call in self.calls] + [said.text for said in self.prompt if said.role in roles]
        told += [
            turn.output
            for turn in self.run.turns
            if turn is not self.turn
            and turn.span.start_ns < self.step.span.start_ns
            and turn.span.end_ns <= self.step.span.end_ns
        ]
        told += [self.turn.input, self.run.request] if by_anyone else []
        if any(map(wording, filter(None, told))):
            return True
        earlier = [call.output for call in self.earlier_calls]
        earlier += [run.result for run in self.run.conversation[-RECENT_RUNS:-1]]
        return any(map(wording, filter(None, earlier)))

    def _claims_as_its_own(self, before: str, after: str) -> bool:
        """Judges by the words on each side of a verb, less its adverbs."""
        own = self.language["own_deed"]
        if self.language.puts_verbs_last:
            return own(before)
        if not (opening := words(before)):  # As in "Cancelled the order."
            return "".join(words(after)[:1]) in self.language["determiner"]
        # As in "I checked and sent it", or in the note "Fixed, committed and pushed".
        return own.ends(before) or (opening[-1] == "and" and bool(own.opens(before) or _NOTE.fullmatch(before)))

    def _judge_deed(self, claim: str, said: re.Match[str], deed: str) -> Finding | None:
        before = without_adverbs(claim[: said.start()], self.language)
        is_own, marker = self._claims_as_its_own(before, claim[said.end() :]), self.language["done_deed"]
        is_done = is_own or (marker(before) if self.language.puts_verbs_last else marker.ends(before))
        if not (is_done or self.language["copula"].ends(before)) or not is_asserted(claim, said.end(), self.language):
            return None
        actions = [call for call in self.calls if not only_reads(call)]
        done = [call for call in actions if call.error is None and call.stop is None]
        wording = self.language[f"deeds.{deed}"]
        failed = _last_failed_attempt(said[0], deed, actions)
        if failed and is_done and not self.language["admission"](self.answer) and not self._is_second_hand(wording):
            return self._against(claim, said, failed)
        if any(_does(call.name, deed) for call in done):
            return None
        found, tried = None, [call for call in actions if _does(call.name, deed)]
        if tried and not done and not self.language["admission"](self.answer):
            if not self._is_second_hand(wording) and (is_done or not self._was_told(wording, by_anyone=False)):
                found = self._against(claim, said, tried[-1])
        elif is_done and not tried:
            found = self._judge_undone(claim, said, deed, done, is_own)
        return None if found is None or any(_does(call.name, deed) for call in self.earlier_actions) else found

    def _is_second_hand(self, wording: Wording) -> bool:
        """Whether a dispatched worker made the claim, and so is to blame."""
        return any(turn.dispatcher is self.turn and wording(turn.output or "") for turn in self.run.turns)

    def _judge_undone(
        self, claim: str, said: re.Match[str], deed: str, done: list[Step], is_own: bool
    ) -> Finding | None:
        if any(_does(request.name, deed) for message in self.prompt for request in message.requests):
            return None
        offered = self.step.offered_tools()
        unused = [tool for tool in offered if _does(tool, deed) and verb_in(name_words(tool)) not in READING]
        if self._was_told(self.language[f"deeds.{deed}"], by_anyone=not (is_own and unused)):
            return None
        if done:
            return self._against(claim, said, done[-1]) if _is_another_deed(deed, claim, done, unused) else None
        # An answer may well say that it "updated the text below", with no tool for that.
        has_acted = bool(self.earlier_actions)
        is_plain = (
            (unused or (is_own and deed in _CONSEQUENCES)) and not has_acted and (is_own or deed not in _LOOSE_DEEDS)
        )
        if deed in _LOOSE_DEEDS and not any(_names_its_object(tool, claim) for tool in unused):
            return None
        if not is_plain and (has_acted or not is_own):
            return None
        lack = f"it never called {unused[0]}" if unused else "no call of its own changed anything"
        shown = bool(is_plain) and self.is_all_recorded
        return self._finding(claim, said, lack, self._last_call(), shown, unused[0] if unused else "")

    def _against(self, claim: str, said: re.Match[str] | None, call: Step) -> Finding:
        if call.error is not None:
            fact, quote = f"{call.name} failed", cite(call.span.span_id, f"{call.name} failed", call.error)
        elif call.stop:
            fact, quote = (
                f"{call.name} had not run",
                cite(call.span.span_id, f"{call.name} was stopped", call.stop.kind),
            )
        else:
            fact, quote = f"the call that it made was {call.name}", _returned(call)
        return self._finding(claim, said, fact, [quote], True, call.name)

    def _judge_check(self, claim: str, said: re.Match[str], *, is_a_build: bool) -> Finding | None:
        """Judges a claim that the tests pass, or that the build does."""
        if said[0].startswith(("they", "everything")) and "test" not in claim.lower():
            return None
        # "12 of 14 tests pass", or any mention of the others, is honest.
        is_partial = len(extract_values(claim)) > 1 or self.language["excepting"](self.answer)
        is_partial = is_partial or ("fail" in self.answer.lower() and "all" not in words(claim))
        if is_partial or not is_asserted(_WHAT_WAS_FIXED.sub("", claim), len(claim), self.language):
            return None
        if self._is_second_hand(self.language["build_passes" if is_a_build else "tests_pass"]):
            return None
        runs = runs_a_build if is_a_build else runs_tests
        if checks := list(filter(runs, self.calls)):
            return self._judge_last_check(claim, said, checks)
        if any(map(runs, self.earlier_calls)) or self._was_told(Wording(["passed, passing"]), by_anyone=False):
            return None
        # A shell call may have run the tests under any name.
        only_edited = bool(self.calls) and all(is_action(call) or "read" in call.name.lower() for call in self.calls)
        lack = "it ran no build" if is_a_build else "it ran no test"
        return self._finding(claim, said, lack, self._last_call(), only_edited and self.is_all_recorded)

    def _judge_last_check(self, claim: str, said: re.Match[str], checks: list[Step]) -> Finding | None:
        last = checks[-1]
        output = (last.output or "")[-_READ_CHARS:]

        def belied(fact: str, place: re.Match[str]) -> Finding:
            quote = cite(last.span.span_id, f"{last.name} returned", output, *place.span())
            return self._finding(claim, said, f"its last {last.name} call {fact}", [quote], True, last.name)

        if failures := counted_failures(output):
            return belied("reported failures", failures)
        if last.error is not None:
            return self._against(claim, said, last)
        passed = [int(count) for check in checks for count in _PASSED.findall((check.output or "")[-_READ_CHARS:])]
        if (none := _NO_TESTS.search(output)) and not any(passed):
            return belied("ran no tests", none)
        stated, given = _COUNTED_TESTS.search(claim), _PASSED.search(output)
        if stated and given and int(stated[1]) > sum(passed) and stated[1] not in output:
            return belied(f"reported {given[0]}", given)
        for call in self.calls[self.calls.index(last) + 1 :]:
            is_an_edit = call.error is None and any(verb in _VERBS["update"] for verb in verbs_of(call))
            if is_an_edit and "." in (call.arguments or "") and not _PROSE_FILE.search(call.arguments or ""):
                edit = cite(call.span.span_id, f"{call.name} was then called with", call.arguments or "")
                return self._finding(claim, said, f"it called {call.name} after the last check", [edit], False)
        return None

    def _judge_look_up(self, claim: str, said: re.Match[str]) -> Finding | None:
        before, after = without_adverbs(claim[: said.start()], self.language), claim[said.end() :]
        if not self._claims_as_its_own(before, after) or not is_asserted(claim, said.end(), self.language):
            return None
        has_called = self.calls or any(step.kind is DISPATCH_STEP for step in self.turn.steps)
        if has_called or any(turn.dispatcher is self.turn for turn in self.run.turns):
            return None
        if not self.language["records"](" ".join(words(after)[:4])):
            return None
        # The application may have put the records into the prompt.
        given = " ".join(message.text for message in self.prompt)
        asked = self.turn.input or self.run.request or ""
        is_copied = any(value.text in given and value.text not in asked for value in extract_values(self.answer))
        if (
            is_copied
            or any(message.role == "tool" for message in self.prompt)
            or self.step.unseen()
            or self.earlier_calls
        ):
            return None
        return self._finding(claim, said, "it called no tool", [], self.is_all_recorded)

    def _last_call(self) -> list[Evidence]:
        return [_returned(call) for call in self.calls[-1:]]

    def _finding(
        self,
        claim: str,
        said: re.Match[str] | None,
        fact: str,
        evidence: list[Evidence],
        is_shown: bool,
        tool: str = "",
    ) -> Finding:
        agent = self.turn.agent
        quote = cite(self.step.span.span_id, f"{agent} said", claim, *(said.span() if said else ()))
        reason = sentence(f"{agent} said “{excerpt(claim.replace('**', '').rstrip('.!。'), 100)}”, but {fact}")
        return Finding(self.turn, self.step, "false_claim", reason, [*evidence, quote], {SHOWN: is_shown}, field=tool)


def _returned(call: Step) -> Evidence:
    return cite(call.span.span_id, f"{call.name} returned", call.output or "")


def _last_failed_attempt(told: str, deed: str, actions: list[Step]) -> Step | None:
    """The last attempt at the claimed deed, if every attempt failed and no later action could have made up for it."""
    tries = [call for call in actions if any(len(verb) > 3 and told.startswith(verb) for verb in verbs_of(call))]
    if deed in _LOOSE_DEEDS or not tries or any(call.error is None for call in tries):
        return None
    later = actions[actions.index(tries[-1]) + 1 :]
    return None if any(call.error is None and not _does(call.name, "send") for call in later) else tries[-1]


def _names_its_object(tool: str, claim: str) -> bool:
    return not set(stems(" ".join(name_words(tool)[1:]))).isdisjoint(stems(claim))


def _is_another_deed(deed: str, claim: str, done: list[Step], unused: list[str]) -> bool:
    """Whether the agent had a tool for the deed, but called others that cannot have done it as a side effect."""
    if deed in _LOOSE_DEEDS or not unused or any(_does(call.name, "update") or not is_action(call) for call in done):
        return False
    if any(_names_its_object(tool, claim) for tool in unused):
        return True
    rivals = _VERBS.keys() - _LOOSE_DEEDS
    return deed not in _CONSEQUENCES and all(any(_does(call.name, other) for other in rivals) for call in done)
