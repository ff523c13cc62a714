"""The instructions and tools behind fingerprints. They are read from stored turns, so deletion and retention apply."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from difflib import SequenceMatcher

from django.utils import timezone

from attribution.analysis.lineage.fingerprints import (
    EVERYTHING,
    FINGERPRINTED,
    TOOLS,
    Gap,
    find_gaps,
    fingerprint,
    template_of,
    without_gaps,
)
from attribution.analysis.model import Turn
from attribution.analysis.runs.assemble import build_run
from attribution.lineage.models import VaryingText
from attribution.lineage.queries import fingerprints as queries
from attribution.projects.models import Project
from attribution.runs.gathering import gather_runs
from attribution.runs.loading import load_analyses
from ingest.history.names import CONTINUES_KEY

LOOK_AGAIN_AFTER = timedelta(minutes=10)
MOST_GAPS = 200
CONTEXT_LINES = 1


@dataclass(frozen=True, slots=True)
class Edit:
    """A passage that differs, with the lines around it."""

    above: list[str]
    removed: str
    added: str
    below: list[str]


def learned_gaps(project_id: int) -> dict[tuple[str, str], frozenset[Gap]]:
    rows = VaryingText.objects.filter(project_id=project_id)
    return {(row.worker, row.dimension): frozenset(map(tuple, row.gaps)) for row in rows}


def edits_between(project: Project, worker: str, dimension: str, old: str, new: str) -> list[Edit] | None:
    """None when no stored turn shows one of the two any more."""
    before, after = (_text(project, worker, dimension, version) for version in (old, new))
    if before is None or after is None:
        return None
    return [
        Edit(
            after[max(start - CONTEXT_LINES, 0) : start],
            "\n".join(before[old_start:old_end]),
            "\n".join(after[start:end]),
            after[end : end + CONTEXT_LINES],
        )
        for tag, old_start, old_end, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        if tag != "equal"
    ]


def _text(project: Project, worker: str, dimension: str, version: str) -> list[str] | None:
    gaps = learned_gaps(project.id).get((worker, dimension), frozenset())
    for turn in _turns(project, queries.turns_on(project.id, worker, dimension, version)):
        if fingerprint(lines := without_gaps(template_of(turn, dimension), gaps)) == version:
            return lines
    return None


def _turns(project: Project, places: list[tuple[str, str]]) -> Iterator[Turn]:
    """Loads the whole conversation only for imported chat logs, whose prompts are rebuilt from earlier runs."""
    runs = [build_run(stored.records) for stored in gather_runs(project.id, [trace_id for trace_id, _ in places])]
    continued = load_analyses(project, [run.run_id for run in runs if CONTINUES_KEY in run.keys])
    for run in runs:
        turns = continued[run.run_id].run.turns if run.run_id in continued else run.turns
        yield from (turn for turn in turns if (turn.span.trace_id, turn.span.span_id) in places)


def learn_what_varies() -> None:
    """Many rare fingerprints mean that part of the text varies by request. This finds that part, to leave it out."""
    for dimension in FINGERPRINTED:
        for project_id, worker, places in queries.unsteady_workers(dimension):
            if project := Project.objects.filter(pk=project_id).first():
                _learn(project, worker, dimension, places)


def _learn(project: Project, worker: str, dimension: str, places: list[tuple[str, str]]) -> None:
    now = timezone.now()
    row, is_new = VaryingText.objects.get_or_create(
        project=project, worker=worker, dimension=dimension, defaults={"looked_at": now}
    )
    if not is_new and abs(now - row.looked_at) < LOOK_AGAIN_AFTER:
        return
    known, templates = set(map(tuple, row.gaps)), [template_of(turn, dimension) for turn in _turns(project, places)]
    new = find_gaps(templates) - known
    # Digesting an agent's runs again is worth its cost only if they then fall into a few versions.
    steadies = len({fingerprint(without_gaps(lines, known | new)) for lines in templates}) <= len(templates) // 3
    if not steadies:
        new = {EVERYTHING} if dimension == TOOLS else set()
    row.gaps, row.looked_at = [*row.gaps, *sorted(new - known)][-MOST_GAPS:], now
    row.save()
    if new and steadies:
        queries.queue_fingerprinted(project.id, worker, dimension)
