"""What a run says about its own coordination: flags, and a coverage map."""

from collections.abc import Iterator

from attribution.analysis.coordination.flags import KINDS, Family, Flag, FlagKind
from attribution.analysis.coordination.marks import Marks, names
from attribution.analysis.coordination.model import Status, Subtask
from attribution.analysis.coordination.phrases import listed
from attribution.analysis.dialects.values import label, mapping
from attribution.analysis.excerpts import excerpt, sentence
from attribution.analysis.text.words import name_key
from ingest.trajectories.names import COVERAGE_KEY, FLAG_EVENT, REVIEWED_KEY


def reported_flags(marks: Marks) -> Iterator[Flag]:
    for note in marks.named(FLAG_EVENT):
        stated, subject = label(note.attributes, ("kind",)).strip(), label(note.attributes, ("subject",))
        kind = KINDS.get(stated.lower(), FlagKind.OTHER)
        agents = names(note.attributes.get("agents"))
        turn = marks.turns_of.get(name_key(agents[0]), [None])[-1] if agents else marks.owners.get(note.span_id)
        what = (stated or "a fault") if kind is FlagKind.OTHER else kind.label.lower()
        message = label(note.attributes, ("message",)) or f"The run reports {what}{f': {subject}' if subject else ''}"
        yield Flag(
            kind,
            sentence(excerpt(message, 1000)),
            agents or ([turn.agent] if turn else []),
            {note.span_id: excerpt(message)},
            turn,
            subject or (stated if kind is FlagKind.OTHER else ""),
            reported=True,
        )


def reported_coverage(marks: Marks, reported: list[Flag]) -> tuple[list[Subtask], list[Flag]]:
    """A run that lists its own gaps, or its own conflicts, is taken at its word that there are no others."""
    subtasks, flags = [], []
    gaps = {flag.subject for flag in reported if flag.kind is FlagKind.UNCLAIMED_TASK}
    for span in marks.having(COVERAGE_KEY)[-1:]:
        reviewed = names(span.attributes.get(REVIEWED_KEY))
        for task, claimants in mapping(span.attributes[COVERAGE_KEY]).items():
            agents = names(claimants)
            turns = [turn for agent in agents for turn in marks.turns_of.get(name_key(agent), [])[-1:]]
            evidence = {span.span_id: f"{task}: {listed(agents) or 'nobody'}"}
            status = Status.DONE if agents else Status.DROPPED if task in gaps else Status.SKIPPED
            if not agents and Family.GAP not in reviewed:
                status = Status.DROPPED
                flags.append(Flag(FlagKind.UNCLAIMED_TASK, f"No agent claimed {task}.", [], evidence, None, task))
            elif len(agents) > 1 and Family.CONFLICT not in reviewed:
                message = f"{listed(agents)} each worked on {task}."
                flags.append(Flag(FlagKind.OVERLAPPING_CLAIM, message, agents, evidence, None, task))
            subtasks.append(Subtask(task, status, agents, turns))
    return subtasks, flags
