"""Proposes guards from what an incident's conversations have in common and the others lack."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from attribution.analysis.calls import calls_of, is_action
from attribution.analysis.contracts.payloads import payload
from attribution.analysis.contracts.recorded_calls import RecordedCalls
from attribution.analysis.dialects.retrieval import document_names
from attribution.analysis.findings import Basis, Suspect
from attribution.analysis.guards.backtesting import Backtest, Group, Past, backtest, merit
from attribution.analysis.guards.circumstances import Condition, Moment, conditions, facts_before, fields_of
from attribution.analysis.guards.guard import Guard, GuardError, read_guard
from attribution.analysis.guards.matching import GUARD_KIND, is_negated, statements
from attribution.analysis.model import TOOL_STEP, Run, Turn
from attribution.analysis.proportions import chance_of_rise
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import name_key

# A proposal must catch this share of the incident's conversations.
LEAST_CAUGHT = 0.4
LEAST_MERIT = 0.35
# The merit that an off-topic phrase must add to its condition, since every answer has stock courtesies.
LEAST_ADDED = 0.15
CHANCE = 0.005
MOST_PROPOSALS = 4
_MOST_TOOLS, _MOST_PAIRED, _LONGEST_PHRASE, _READ_CHARS = 3, 60, 3, 2_000
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?|\S*\d\S*")
# Every answer or action has a finding of these kinds, so they tell nothing apart.
_GENERAL = ("answer", "action", "early_work", GUARD_KIND)


def propose(worker: str, history: Sequence[Past]) -> list[Backtest]:
    """Best first. They were chosen on this history, so they will do somewhat less well on later runs."""
    search = _Search(worker, history)
    tried = []
    for guard in dict.fromkeys((*search.on_calls(), *search.on_answers(), *search.on_findings())):
        # Names from traces can be too long or too odd for a guard.
        with suppress(GuardError):
            tried.append(backtest(read_guard(guard.document()), history))
    useful = (
        one for one in tried if one.merit >= LEAST_MERIT and (one.groups[Group.INCIDENT].share or 0) >= LEAST_CAUGHT
    )
    return sorted(useful, key=lambda one: -one.merit)[:MOST_PROPOSALS]


def first_suspects(history: Iterable[Past]) -> list[Suspect]:
    return [suspect for past in history if past.group is Group.INCIDENT for suspect in past.last.chain.suspects[:1]]


@dataclass(frozen=True, slots=True)
class _Telltale:
    """Something wrong in an answer: a phrase, or a field's value."""

    moments: frozenset[int]
    says: str = ""
    require: str = ""
    aptness: float = 0  # It only breaks ties.
    is_topical: bool = True


class _Search:
    def __init__(self, worker: str, history: Sequence[Past]) -> None:
        self.worker, self.history = worker, history
        self.sizes = Counter(past.group for past in history)
        self.turns: list[tuple[int, Run, Turn]] = [
            (place, analysis.run, turn)
            for place, past in enumerate(history)
            for analysis in past.analyses
            for turn in analysis.run.turns
            if name_key(turn.agent) == name_key(worker)
        ]
        self.own = [(place, run, turn) for place, run, turn in self.turns if history[place].group is Group.INCIDENT]
        self.calls = {run: RecordedCalls(run) for _, run, _ in self.turns}

    def on_calls(self) -> Iterator[Guard]:
        suspected = {one.step for one in first_suspects(self.history)}
        used = {
            (step.name, place)
            for place, _, turn in self.own
            for step in calls_of(turn)
            if is_action(step) or step in suspected
        }
        for tool, _ in Counter(tool for tool, _ in sorted(used)).most_common(_MOST_TOOLS):
            moments = [
                Moment(place, facts_before(occasion.earlier(), occasion.call))
                for place, run, turn in self.turns
                for occasion in self.calls[run].occasions(turn) or ()
                if occasion.call.tool == tool
            ]
            best = max(self._conditions(moments), key=lambda one: self._merit(moments, one.moments) - one.cost)
            # Calling the tool is no fault in itself, so a condition is needed.
            if best.fails and self._is_significant(moments, best.moments):
                yield Guard(form="conduct", worker=self.worker, tool=tool, require=best.fails)

    def on_answers(self) -> Iterator[Guard]:
        # If a call is at fault, a phrase in the answer would only reveal which call was made.
        suspects = first_suspects(self.history)
        if 2 * sum(bool(one.step and is_action(one.step)) for one in suspects) > len(suspects):
            return
        answered = [(place, run, turn, turn.output) for place, run, turn in self.turns if turn.output]
        moments = [
            Moment(place, facts_before(self.calls[run].after(turn)), said) for place, run, turn, said in answered
        ]
        telltales = self._likeliest(moments, [*self._phrases(moments), *self._values(moments)])
        pairs = (
            (self._merit(moments, when.moments & one.moments) - when.cost, one.aptness, when, one)
            for when in self._conditions(moments)[:_MOST_PAIRED]
            # That a tool was called says nothing against an answer.
            if not when.holds.endswith("!= null")
            for one in telltales
            if one.is_topical
            or self._merit(moments, when.moments & one.moments) >= self._merit(moments, when.moments) + LEAST_ADDED
        )
        if best := max(pairs, key=lambda pair: (round(pair[0], 6), pair[1]), default=None):
            *_, when, one = best
            yield Guard(form="invariant", worker=self.worker, when=when.holds, says=one.says, require=one.require)

    def on_findings(self) -> Iterator[Guard]:
        retrieved = {
            (name, place)
            for place, _, turn in self.own
            for step in calls_of(turn)
            for name in document_names(step.span)
        }
        documents = [name for name, _ in Counter(name for name, _ in sorted(retrieved)).most_common(_MOST_TOOLS)]
        found = Counter(
            (one.kind, one.step.name if one.step and one.step.kind is TOOL_STEP else one.field)
            for one in first_suspects(self.history)
            if one.basis in (Basis.RULE, Basis.REVIEW) and one.kind not in _GENERAL
        )
        for (kind, source), _ in found.most_common(1):
            for each in [source] if source or not documents else documents[:1]:
                yield Guard(form="finding", worker=self.worker, kind=kind, source=each)
        yield from (Guard(form="finding", worker=self.worker, source=name) for name in documents)

    def _conditions(self, moments: Sequence[Moment]) -> list[Condition]:
        """Candidate conditions, best first, after an empty one that always holds."""
        found = [one for one in conditions(moments, self._faulty(moments)) if self._is_common(moments, one.moments)]
        found.sort(key=lambda one: one.cost - self._merit(moments, one.moments))
        return [Condition("", "", frozenset(range(len(moments))), 0), *found]

    def _likeliest(self, moments: Sequence[Moment], telltales: list[_Telltale]) -> list[_Telltale]:
        """The best telltales, keeping only the aptest of those found in the same answers."""
        aptest = {one.moments: one for one in sorted(telltales, key=lambda one: one.aptness)}
        common = (one for one in aptest.values() if self._is_common(moments, one.moments))
        return sorted(common, key=lambda one: -self._merit(moments, one.moments))[:_MOST_PAIRED]

    def _phrases(self, moments: Sequence[Moment]) -> Iterator[_Telltale]:
        holders: dict[tuple[str, bool], set[tuple[int, int]]] = defaultdict(set)
        phrases: dict[str, set[int]] = defaultdict(set)
        faulty = self._faulty(moments)
        for place, moment in enumerate(moments):
            for start, end in statements(moment.answer[:_READ_CHARS]) if not moment.answer.startswith("{") else ():
                negated = is_negated(clause := moment.answer[start:end])
                for stem in stems(clause):
                    holders[stem, negated].add((place, start))
                for phrase in _phrases_in(clause, negated) if place in faulty else ():
                    phrases[phrase].add(moment.conversation)
        asked, named = self._topics()
        for phrase, conversations in sorted(phrases.items()):
            if len(conversations) >= LEAST_CAUGHT / 2 * self.sizes[Group.INCIDENT]:
                own, negated = set(stems(phrase)), is_negated(phrase)
                clauses = set.intersection(*(holders[stem, negated] for stem in own))
                aptness = (
                    10 * len(own & named) + len(own & asked) - len(own) / 4 + len(max(phrase.split(), key=len)) / 50
                )
                yield _Telltale(
                    frozenset(place for place, _ in clauses), phrase, "", aptness, bool(own & (asked | named))
                )

    def _values(self, moments: Sequence[Moment]) -> Iterator[_Telltale]:
        outputs = [Moment(moment.conversation, fields_of("output", payload(moment.answer))) for moment in moments]
        for found in conditions(outputs, self._faulty(moments)):
            yield _Telltale(found.moments, require=found.fails, aptness=-found.cost)

    def _topics(self) -> tuple[set[str], set[str]]:
        """The usual words of the incident's requests, and those of its complaints."""
        said = {(stem, place) for place, run, _ in self.own for stem in stems((run.request or "")[:_READ_CHARS])}
        least = LEAST_CAUGHT * self.sizes[Group.INCIDENT]
        asked = {stem for stem, times in Counter(stem for stem, _ in said).items() if times >= least}
        outcomes = (past.last.outcome for past in self.history if past.group is Group.INCIDENT)
        return asked, {stem for outcome in outcomes if outcome for stem in stems(f"{outcome.value} {outcome.note}")}

    def _faulty(self, moments: Sequence[Moment]) -> frozenset[int]:
        return frozenset(at for at, one in enumerate(moments) if self.history[one.conversation].group is Group.INCIDENT)

    def _shares(self, moments: Sequence[Moment], places: frozenset[int]) -> dict[Group, float]:
        hits = Counter(self.history[place].group for place in {moments[at].conversation for at in places})
        return {group: hits[group] / max(self.sizes[group], 1) for group in Group}

    def _is_significant(self, moments: Sequence[Moment], places: frozenset[int]) -> bool:
        """Whether, among conversations that made the call, the condition favours the incident's beyond chance."""
        every, held = (
            Counter(
                self.history[place].group is Group.INCIDENT for place in {moments[at].conversation for at in chosen}
            )
            for chosen in (range(len(moments)), places)
        )
        return chance_of_rise(held[False], every[False], held[True], every[True]) < max(CHANCE, 0.2 ** held[True])

    def _is_common(self, moments: Sequence[Moment], places: frozenset[int]) -> bool:
        return self._shares(moments, places)[Group.INCIDENT] >= LEAST_CAUGHT

    def _merit(self, moments: Sequence[Moment], places: frozenset[int]) -> float:
        shares = self._shares(moments, places)
        return merit(shares) if shares[Group.INCIDENT] >= LEAST_CAUGHT else -3


def _phrases_in(clause: str, negated: bool) -> Iterator[str]:
    """Runs of two or three telling words, with no figure among them."""
    telling = [word for word in _WORD.finditer(clause) if stems(word[0]) and not is_negated(word[0])]
    for at, first in enumerate(telling):
        for last in telling[at + 1 : at + _LONGEST_PHRASE]:
            phrase = " ".join(clause[first.start() : last.end()].lower().split())
            if not any(map(str.isdigit, phrase)):
                yield f"not {phrase}" if negated and not is_negated(phrase) else phrase
