"""Drafts a case from an incident, and tries it on the bad run and a good one before it is saved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import msgspec
from django.utils import timezone

from attribution.analysis.calls import calls_of
from attribution.analysis.findings import Analysis
from attribution.analysis.guards.guard import Guard
from attribution.analysis.guards.matching import GuardState, check_guard
from attribution.analysis.model import Role, Turn
from attribution.analysis.text.words import terms
from attribution.contract_tests.case_from_turn import UntestableError, case_of, contrast, matching_guards, needs_traces
from attribution.contract_tests.models import SavedCase
from attribution.contract_tests.suites.cases import Case, WrongValue, answer_in
from attribution.contract_tests.suites.judging import input_key, judge_case, users_words
from attribution.contract_tests.suites.replay_context import history_before, turns_of
from attribution.contract_tests.suites.results import Judgement, Status
from attribution.incidents.causes import Cause, find_causes
from attribution.incidents.models import Incident, guards_of
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.runs import typical_runs
from attribution.projects.models import Project
from attribution.runs.loading import load_analysis
from attribution.runs.queries.lists import list_runs
from attribution.runs.queries.run_filter import RunFilter
from attribution.web.timerange import ALL_TIME, TimeRange
from ingest.values import storable

TRIED_RUNS = 5
OFFERED_TURNS = 30
LISTED_GOOD_RUNS = 200


@dataclass(frozen=True)
class Example:
    """A recorded turn that a case is tried on."""

    analysis: Analysis
    turn: Turn
    is_twin: bool = False  # It had the bad turn's question and tool results, so the same answer is right for both.

    @property
    def is_marked_good(self) -> bool:
        return bool(self.analysis.outcome and not self.analysis.outcome.bad)


@dataclass(frozen=True)
class Draft:
    row: SavedCase  # It has no id until it is saved.
    case: Case
    bad: Example | None  # None once a saved case has outlived its run.
    good: Example | None = None
    cause: Cause | None = None
    source_id: str = ""  # The incident's run that the draft came from. The bad turn may be in an earlier run.
    choices: Sequence[Turn] = ()  # The turns to choose from when the incident has no root.

    def edited(self, **changes: object) -> "Draft":
        return replace(self, case=msgspec.structs.replace(self.case, **changes))

    @cached_property
    def tested(self) -> Case:
        """The case as it would be saved. If it has no other check, it rules out the bad answer itself."""
        case = self.case
        if self.is_weak and case.bad_answer:
            case = msgspec.structs.replace(case, wrong_values=[WrongValue(answer_in(case.bad_answer))])
        if self.bad and self.cause:
            case = msgspec.structs.replace(case, needs_traces=needs_traces(case, self.cause, self.bad.turn))
        return case

    @property
    def is_weak(self) -> bool:
        case = self.case
        parts = [wrong for wrong in case.wrong_values if wrong.value != answer_in(case.bad_answer or "") or wrong.field]
        checks = (case.expected, parts, case.wrong_calls, case.guards, case.needed, case.contract)
        return not any(checks) and not (self.bad and self.bad.turn.error)

    @cached_property
    def on_bad(self) -> Judgement:
        case = self.tested
        if self.bad:
            return judge_case("bad", case, self.bad.analysis, self.bad.turn)
        if case.bad_answer is not None and (faults := list(case.faults(case.bad_answer, is_recorded=True))):
            return Judgement("bad", Status.FAILED, "; ".join(faults))
        if case.bad_answer is None or case.guards or case.contract or any(case.faults(case.bad_answer)):
            return Judgement("bad", Status.SKIPPED, "its trace is no longer stored")
        return Judgement("bad", Status.PASSED)

    @cached_property
    def on_good(self) -> Judgement | None:
        good, case = self.good, self.tested
        if good and not (good.is_twin or case.contract or any(_had_occasion(one, good) for one in case.guards)):
            return Judgement("good", Status.SKIPPED, "nothing that the case asks applies to this run")
        return judge_case("good", case, good.analysis, good.turn, with_answer=good.is_twin) if good else None

    @property
    def fails_good_run(self) -> bool:
        return bool(self.on_good and self.on_good.status is Status.FAILED)

    def objection(self, despite_good_run: bool = False) -> str:
        """Why the case cannot be saved, or "" if it can."""
        case = self.tested
        if self.on_bad.status is Status.ERROR:
            return f"The bad run does not fail this case, as {self.on_bad.message.rstrip('.')}."
        if self.on_bad.status is Status.PASSED:
            return "The bad run does not fail this case, so it would not catch the fault. Change the expected answer."
        if case.expected and (wrong := [one for one in case.wrong_values if one.is_in(answer_in(case.expected))]):
            return f"The expected answer has “{wrong[0].value}”, which the case also rules out."
        if self.on_good and self.fails_good_run and not despite_good_run:
            return f"A good run fails this case: {self.on_good.message}."
        return ""

    def save(self, despite_good_run: bool = False) -> SavedCase:
        """Raises UntestableError."""
        if objection := self.objection(despite_good_run):
            raise UntestableError(objection)
        row = self.row
        details = {"document": msgspec.json.encode(self.tested).decode()}
        if row.pk and row.case == self.tested:
            return row
        # The case has been edited, so its last test result no longer applies.
        changes = details | {"status": "", "tested_at": None}
        kept = ("incident", "name", "worker", "trace_ids", "user_id", "conversation_id", "quoted_ids")
        details |= {name: getattr(row, name) for name in kept}
        place = {"run_id": row.run_id, "span_id": row.span_id}
        return SavedCase.objects.update_or_create(changes, details, project=row.project, **place)[0]


def draft_for(incident: Incident, run_id: str = "", span_id: str = "") -> Draft:
    """Drafts a case from that run, or else from the most typical testable run. Raises UntestableError."""
    typical = typical_runs(IncidentRows.of(incident), incident.began_at, TRIED_RUNS) if incident.has_runs else []
    refusals = []
    for trace_id in [run_id] if run_id else [run.run_id for run in typical]:
        if analysis := load_analysis(incident.project, trace_id):
            try:
                return _drafted(incident, analysis, span_id)
            except UntestableError as refusal:
                refusals.append(refusal)
    missing = "That run is not stored." if run_id else "No run of this incident is stored now."
    raise refusals[0] if refusals else UntestableError(missing)


def draft_of(saved: SavedCase) -> Draft:
    """A saved case as a draft, with any guards that its incident has gained since."""
    case, analysis = saved.case, load_analysis(saved.project, saved.run_id)
    turns = [turn for turn in analysis.run.turns if turn.span.span_id == saved.span_id] if analysis else []
    if not (analysis and turns):
        return Draft(saved, case, None)
    bad = Example(analysis, turns[0])
    gained = matching_guards(_guards(saved.incident), analysis) if saved.incident else []
    case = msgspec.structs.replace(case, guards=list(dict.fromkeys([*case.guards, *gained])))
    cause = saved.incident and _cause_in(saved.incident, analysis)
    return Draft(saved, case, bad, _good_example(saved.project, saved.incident, bad, case), cause or None)


def _drafted(incident: Incident, complained: Analysis, span_id: str) -> Draft:
    if not (cause := _cause_in(incident, complained)):
        raise UntestableError("That run does not have this incident's fault.")
    guards = _guards(incident)
    turns = _answered_turns(complained)
    choices = [] if cause.turn or cause.violation else list(turns)[:OFFERED_TURNS][::-1]
    turn = _failing_turn(complained, cause, guards, turns)
    if span_id and not (turn and turn.span.span_id == span_id):
        turn = next((one for one in turns if choices and one.span.span_id == span_id), None)
    if not turn:
        unknown = "That is no turn of the conversation, or the root is known to lie in another."
        raise UntestableError(unknown if span_id else "The failing turn is not among the spans that arrived.")
    bad = Example(turns.get(turn, complained), turn)
    run, suspect = bad.analysis.run, next((one for one in complained.chain.suspects if one.turn is turn), None)
    if saved := incident.project.test_cases.filter(run_id=run.run_id, span_id=turn.span.span_id).first():
        return draft_of(saved)
    case = case_of(bad.analysis, cause, turn, suspect, guards)
    quoted = complained.run.conversation
    good = _good_example(incident.project, incident, bad, case)
    if good and good.is_twin and not case.expected and not case.contract:
        case = msgspec.structs.replace(case, expected=contrast(turn.output or "", good.turn.output or ""))
        quoted += [good.analysis.run] if case.expected else []
    row = SavedCase(
        project=incident.project,
        incident=incident,
        name=f"incident {incident.pk}, turn {turn.span.span_id}",
        worker=storable(turn.agent),
        run_id=run.run_id,
        span_id=turn.span.span_id,
        trace_ids=[trace_id for each in quoted for trace_id in each.trace_ids],
        user_id=storable(run.user_id or complained.run.conversation_user),
        conversation_id=storable(run.conversation_id),
        quoted_ids={
            "user_id": sorted({storable(each.conversation_user) for each in quoted} - {""}),
            "conversation_id": sorted({storable(each.conversation_id) for each in quoted} - {""}),
        },
    )
    return Draft(row, case, bad, good, cause, complained.run.run_id, choices)


def _cause_in(incident: Incident, analysis: Analysis) -> Cause | None:
    keys = {incident.key, *incident.merged.values_list("key", flat=True)}
    environment = analysis.run.environment
    return next((one for one in find_causes(analysis) if incident.is_overflow or one.key(environment) in keys), None)


def _guards(incident: Incident) -> list[Guard]:
    return [saved.guard for saved in guards_of(incident)]


def _answered_turns(analysis: Analysis) -> dict[Turn, Analysis]:
    """The agents' turns in the conversation so far, latest first, each with its run's analysis."""
    turns: dict[Turn, Analysis] = {}
    holder: Analysis | None = analysis
    while holder:
        turns |= {turn: holder for turn in reversed(holder.run.turns) if turn.role is not Role.HUMAN}
        holder = holder.previous
    return turns


def _failing_turn(analysis: Analysis, cause: Cause, guards: list[Guard], turns: dict[Turn, Analysis]) -> Turn | None:
    """With no root, picks the turn where a guard matches, else the best lead, else the last answer."""
    if cause.turn or cause.violation:
        return cause.turn
    runs = dict.fromkeys(turns.values())
    guarded = (found.turn for each in runs for guard in guards if (found := check_guard(guard, each).finding))
    leads = (suspect.turn for suspect in analysis.chain.suspects)
    answers = (each.run.result_turn for each in runs)
    return next((turn for turn in chain(guarded, leads, answers, turns) if turn in turns), None)


def _good_example(project: Project, incident: Incident | None, bad: Example, case: Case) -> Example | None:
    """The good turn that tests the case best: a twin, or else the one to which the most guards apply."""

    def worth(good: Example) -> tuple[bool, int, bool]:
        return good.is_twin, sum(_had_occasion(guard, good) for guard in case.guards), good.is_marked_good

    return max(_good_examples(project, incident, bad, TRIED_RUNS if case.guards else 1), key=worth, default=None)


def _had_occasion(guard: Guard, example: Example) -> bool:
    return check_guard(guard, example.analysis).state is not GuardState.IDLE


def _good_examples(project: Project, incident: Incident | None, bad: Example, least: int) -> Iterator[Example]:
    """Most wrong answers get no complaint, so an unjudged run counts as good only from before the incident."""
    run, asked = bad.analysis.run, terms(bad.analysis.run.request)
    own = RunFilter(project.id, TimeRange(ALL_TIME.start, timezone.now()), env=run.environment, worker=bad.turn.agent)
    choices = [replace(own, outcome="good", verdict="clean")]
    if incident:
        before = TimeRange(ALL_TIME.start, incident.first_seen_at)
        choices.append(replace(own, during=before, has="unknown", verdict="clean"))
    for chosen in choices:
        listed = [
            one
            for one in list_runs(chosen, LISTED_GOOD_RUNS)
            if not (run.conversation_id and one.conversation_id == run.conversation_id)
        ]
        listed.sort(key=lambda one: -len(asked & terms(one.request)) / (len(asked | terms(one.request)) or 1))
        # Loading a run analyses its whole conversation, so beyond the first `least`, load only possible twins.
        likest = [one for at, one in enumerate(listed[:TRIED_RUNS]) if at < least or terms(one.request) == asked]
        for analysis in filter(None, (load_analysis(project, one.run_id) for one in likest)):
            for turn in turns_of(analysis.run, bad.turn.agent)[-1:]:
                good = Example(analysis, turn)
                is_twin = _situation(good) == _situation(bad)
                if good.is_marked_good or turn.output != bad.turn.output:
                    yield replace(good, is_twin=is_twin)


def _situation(example: Example) -> tuple[object, ...]:
    turn = example.turn
    results = {(step.name, input_key(step.output or "")) for step in calls_of(turn)}
    return input_key(turn.input or ""), users_words(history_before(example.analysis.run, turn)), results
