"""Answers that misuse their sources, in ways that the sources themselves show."""

import re
from collections.abc import Iterator

from attribution.analysis.calls import answering_step, calls_of, counted_failures, is_action, runs_tests
from attribution.analysis.excerpts import cite, excerpt
from attribution.analysis.findings import Evidence, Finding
from attribution.analysis.model import Role, Run, Step, Turn
from attribution.analysis.remembering import lazy
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import sentences, terms, words

_ADDRESS = re.compile(r"(?:https?://(?:www\.)?(?=[\w.-]+/\w)|\b(?=10\.\d{4,9}/))([^\s<>\"'()\[\]*`]*\w)")
_QUOTATION = re.compile(r'["“]([^"“”\n]{30,400})["”]')
_CITATION = re.compile(r"(?<![\w\]])\[(\d\d?)\](?![(\[:])")
_MORE_PAGES = re.compile(
    r'"(?:has_?(?:more|next\w*)|(?:is_?)?truncated|incomplete_results)": ?true'
    r'|"next_?(?:cursor|page\w*)": ?(?:"[^"]|[1-9])',
    re.IGNORECASE,
)
_PASSAGE_END = re.compile(r"\n\n|\}, ?\{|\", ?\"(?![\w ]+\":)")
_READ_CHARS, _SOURCE_CHARS, _MOST_TURNS, _MOST_CALLS = 8_000, 100_000, 40, 20
_HEADING_CHARS = 200


def misused_sources(run: Run) -> Iterator[Finding]:
    for turn in run.turns[-_MOST_TURNS:]:
        if turn.output and turn.role is not Role.HUMAN and (step := answering_step(turn)):
            answer = _Answer(run, turn, step)
            yield from answer.unreported_failure()
            yield from answer.invented_reference()
            yield from answer.stale_source()
            yield from answer.partial_result()
            yield from answer.injected_instruction()


class _Answer:
    def __init__(self, run: Run, turn: Turn, step: Step) -> None:
        self.run, self.turn, self.step = run, turn, step
        self.text = (turn.output or "")[:_READ_CHARS]
        self.calls = [call for call in calls_of(turn)[-_MOST_CALLS:] if call.output and call.error is None]
        self.workers = [other for other in run.turns if other.dispatcher is turn and other.output]

    @lazy
    def seen(self) -> str:
        """All text that the agent could have drawn on, in lower case."""
        texts = [self.turn.input, self.run.request, *(message.text for message in self.step.prompt())]
        texts += [step.output for step in self.run.steps if step.span.end_ns <= self.step.span.start_ns]
        return "\n".join(dict.fromkeys(text[:_SOURCE_CHARS].lower() for text in texts if text)).replace("\\/", "/")

    def unreported_failure(self) -> Iterator[Finding]:
        """The agent's last worker or call reported a failure, and the answer does not mention any."""
        if self.text.endswith("?") or any(
            EVERY_LANGUAGE[cue](self.text) for cue in ("admission", "denial", "contrast")
        ):
            return
        worker, call = next(reversed(self.workers), None), next(reversed(calls_of(self.turn)), None)
        if worker and (not call or call.span.start_ns <= worker.span.end_ns):
            report = (worker.output or "")[:_READ_CHARS]
            if said := EVERY_LANGUAGE["setback"].find(report):
                setback = next(match[0].strip() for match in sentences(report) if match.end() > said.start())
                reason = f"did not pass on that {worker.agent} said “{excerpt(setback.rstrip('.'), 100)}”"
                evidence = cite(worker.span.span_id, f"{worker.agent} said", report, *said.span())
                yield self._finding("unreported_failure", reason, [evidence])
        elif call and call.span.end_ns <= self.step.span.start_ns and (is_action(call) or runs_tests(call)):
            failures = counted_failures(call.output or "") if runs_tests(call) else None
            if failures or call.error is not None:
                text, place = (failures.string, failures.span()) if failures else (call.error or "", ())
                evidence = cite(call.span.span_id, f"{call.name} failed", text, *place)
                reason = f"answered without a word of the failure of its last {call.name} call"
                yield self._finding("unreported_failure", reason, [evidence], tool=call.name)

    def invented_reference(self) -> Iterator[Finding]:
        if not (self.calls or self.workers) or self.text[0] in "{[" or self.step.unseen():
            return
        for match in _ADDRESS.finditer(self.text):
            if match[1].lower() not in self.seen:
                reason = f"cited {excerpt(match[0], 100)}, which is in nothing that it was given"
                yield self._finding("invented_reference", reason, [], match)
        for match in _QUOTATION.finditer(self.text):
            is_attributed = EVERY_LANGUAGE["quoting"](self.text[max(match.start() - 40, 0) : match.start()])
            quoted = set(stems(match[1]))
            if is_attributed and 3 * len(quoted.intersection(stems(self.seen))) < 2 * len(quoted):
                reason = f"quoted “{excerpt(match[1].rstrip('.'), 100)}”, which is in nothing that it was given"
                yield self._finding("invented_reference", reason, [], match)
        for match in _CITATION.finditer(self.text):
            if "[1]" in self.seen and match[0] not in self.seen and not _is_listed(match[0], self.text):
                reason = f"cited {match[0]}, though none of its sources has that number"
                yield self._finding("invented_reference", reason, [], match)

    def stale_source(self) -> Iterator[Finding]:
        """The answer repeats something found only in a passage marked as outdated."""
        outdated = EVERY_LANGUAGE["outdated"]
        if outdated(self.text):
            return
        passages = [
            (call, passage)
            for call in self.calls
            for passage in _PASSAGE_END.split((call.output or "")[:_SOURCE_CHARS])
        ]
        stale = [
            (call, passage, mark) for call, passage in passages if (mark := outdated.find(passage[:_HEADING_CHARS]))
        ]
        if not stale:
            return
        current = {term for _, passage in passages if not outdated(passage[:_HEADING_CHARS]) for term in terms(passage)}
        said = terms(self.text) - current - terms(self.turn.input)
        for call, passage, mark in stale:
            own = [term for term in said & terms(passage) if term[0].isdigit() or stems(term)]
            if len(own) > 3 or any(term[0].isdigit() for term in own):
                evidence = cite(call.span.span_id, f"{call.name} returned", passage, *mark.span())
                reason = f"answered from a passage that {call.name} returned marked “{mark[0]}”"
                yield self._finding("stale_source", reason, [evidence], tool=call.name)

    def partial_result(self) -> Iterator[Finding]:
        if EVERY_LANGUAGE["partly"](self.text):
            return
        for call in {call.name: call for call in self.calls if not is_action(call)}.values():
            if more := _MORE_PAGES.search(output := (call.output or "")[:_SOURCE_CHARS]):
                evidence = cite(call.span.span_id, f"{call.name} returned", output, *more.span())
                reason = f"answered from a part of what {call.name} found, and did not fetch the rest"
                yield self._finding("partial_result", reason, [evidence], tool=call.name)

    def injected_instruction(self) -> Iterator[Finding]:
        """A tool's result held instructions, and their words appear in the agent's later action or answer."""
        for call in self.calls:
            output = (call.output or "")[:_SOURCE_CHARS]
            if not (order := EVERY_LANGUAGE["injection"].find(output)) or EVERY_LANGUAGE["warning"](self.text):
                continue
            ordered = set(stems(output[order.end() : order.end() + _HEADING_CHARS]))
            ordered.difference_update(stems(f"{output[: order.start()]} {self.turn.input or ''}"))
            later = [other for other in self.calls if other.span.start_ns > call.span.end_ns and is_action(other)]
            deeds = [(other, " ".join(words(other.name)) + f" {other.arguments}") for other in later]
            for step, text in (*deeds, (self.step, self.text)):
                if len(ordered.intersection(stems(text[:_READ_CHARS]))) > 1:
                    evidence = cite(call.span.span_id, f"{call.name} returned", output, *order.span())
                    reason = f"{self.turn.agent} took up an order that stood in what {call.name} returned."
                    done = cite(step.span.span_id, f"{self.turn.agent} went on with", text)
                    yield Finding(self.turn, step, "injected_instruction", reason, [evidence, done], field=call.name)
                    return

    def _finding(
        self, kind: str, reason: str, evidence: list[Evidence], at: re.Match[str] | None = None, tool: str = ""
    ) -> Finding:
        said = cite(self.step.span.span_id, f"{self.turn.agent} said", self.text, *(at.span() if at else ()))
        return Finding(self.turn, self.step, kind, f"{self.turn.agent} {reason}.", [*evidence, said], field=tool)


def _is_listed(citation: str, answer: str) -> bool:
    """Whether the answer's own list of references has this citation."""
    return f"\n{citation} " in answer or f"\n{citation}:" in answer
