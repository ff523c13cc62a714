"""A contract proposed from a worker's stored turns."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec

from attribution.analysis.calls import is_action
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.drafting import as_next_version, draft_contract, with_further
from attribution.analysis.contracts.judging import work_of
from attribution.analysis.contracts.orderings import Sighting, sighting, usual_orderings
from attribution.analysis.contracts.policy import POLICY_CHARS, Briefing, Proposals, propose_clauses
from attribution.analysis.contracts.problems import shown, suggestion
from attribution.analysis.contracts.recorded_calls import RecordedCalls
from attribution.analysis.contracts.source import write_yaml
from attribution.analysis.contracts.work import Work
from attribution.analysis.model import Message
from attribution.contracts import queries
from attribution.contracts.backtests import Backtest, backtest
from attribution.contracts.books import contract_book
from attribution.contracts.samples import Sample, sample_turns
from attribution.runs.rules import project_rules

# With fewer turns, a draft warns that its limits may be too tight.
ENOUGH_TURNS = 30
MOST_ACTIONS_A_TURN = 20


class NoTurnsError(LookupError):
    pass


@dataclass(frozen=True, slots=True)
class Draft:
    contract: Contract
    yaml: str
    backtest: Backtest


@dataclass(frozen=True, slots=True)
class _PastTurn:
    worker: str
    started_ns: int
    suspect: bool
    work: Work


def draft(project_id: int, worker: str, environment: str, ask: Callable[[list[Message]], str] | None = None) -> Draft:
    """Drafts the next version if the worker has a contract. `ask` calls a model to turn its policy into clauses."""
    sample = sample_turns(project_id, worker, environment)
    briefing = Briefing()
    ended, sightings = _observed(sample, briefing if ask else None)
    if not ended:
        hint = f" in {environment}." if environment else f".{suggestion(worker, queries.worker_names(project_id))}"
        raise NoTurnsError(f"No finished turns of {shown(worker)} are stored{hint}")
    sound = [turn.work for turn in ended if not turn.suspect] or [turn.work for turn in ended]
    latencies = [turn.work.latency_ms or 0 for turn in ended]
    name = ended[0].worker[:200]
    proposals = propose_clauses(briefing, ask) if ask and briefing.policy and briefing.tools else Proposals()
    conduct = with_further(proposals.clauses, usual_orderings(sightings))
    contract = _with_free_id_or_next_version(project_id, draft_contract(name, sound, latencies, conduct))
    trial = backtest(contract, sample)
    notes = [
        f"Drafted from {len(sound):,} of the latest {len(ended):,} turns.",
        "Those known to be faulty were left out.",
    ]
    if len(sound) == len(ended):
        notes = [f"Drafted from the latest {len(ended):,} {'turn' if len(ended) == 1 else 'turns'}."]
    if len(sound) < ENOUGH_TURNS:
        notes.append("That is few: ranges and the budget may be too tight.")
    if not contract.owner:
        notes.append("Add an owner. Under intent_stack, say what the worker is for.")
    notes += _policy_notes(briefing, proposals, trial) if ask else []
    text = "".join(f"# {''.join(filter(str.isprintable, note))}\n" for note in notes) + write_yaml(contract.document())
    return Draft(contract, text, trial)


def _policy_notes(briefing: Briefing, proposals: Proposals, trial: Backtest) -> Iterator[str]:
    if not briefing.policy or not briefing.tools:
        yield f"The model was not asked: these turns record no {'tool' if briefing.policy else 'system prompt'}."
        return
    yield f"A model wrote {len(proposals.clauses)} of the conduct clauses from the system prompt. Read them first."
    if len(briefing.policy) > POLICY_CHARS:
        yield f"It read only the prompt's first {POLICY_CHARS:,} characters."
    keys = {clause.key for clause in proposals.clauses}
    for tally in (tally for tally in trial.clauses if tally.clause in keys):
        doubt = " That is most, so it may misread the policy." * (tally.broken > tally.kept)
        counts = f"kept in {tally.kept:,} turns, unchecked in {tally.unchecked:,}, broken in {tally.broken:,}"
        yield f"  {tally.clause}: {counts}.{doubt}"
    yield from (f"  Left out: {refusal}" for refusal in proposals.refusals)


def _observed(sample: Sample, briefing: Briefing | None) -> tuple[list[_PastTurn], list[Sighting]]:
    """The finished turns, newest first, and the actions of conversations with no known fault."""
    turns, sightings, faulty = [], [], set()
    for stored, turn, analysis in sample.analysed(project_rules(sample.project_id)):
        run = analysis.run
        conversation = (run.environment, run.conversation_id or run.run_id)
        if stored.suspect:
            faulty.add(conversation)
        if briefing:
            briefing.add(turn)
        if turn.ended:
            turns.append(_PastTurn(turn.agent, turn.span.start_ns, stored.suspect, work_of(turn)))
            occasions = RecordedCalls(run).occasions(turn) or []
            actions = [one for one in occasions if one.step and is_action(one.step)][:MOST_ACTIONS_A_TURN]
            sightings += [seen for action in actions if (seen := sighting(conversation, action))]
    turns.sort(key=lambda turn: -turn.started_ns)
    return turns, [seen for seen in sightings if seen.conversation not in faulty]


def _with_free_id_or_next_version(project_id: int, contract: Contract) -> Contract:
    book = contract_book(project_id)
    if existing := book.for_worker(contract.worker, time.time_ns()):
        return as_next_version(contract, book.versions(existing[0].id)[0])
    free_id, number = contract.id, 1
    while book.versions(free_id):
        number += 1
        free_id = f"{contract.id[:90]}-{number}"
    return msgspec.structs.replace(contract, id=free_id)
