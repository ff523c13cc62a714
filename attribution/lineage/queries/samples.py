"""Reads of `turn_values` whose cost does not grow with a worker's traffic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from attribution.analysis.drift import measures
from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.ladder import FULL_REFERENCE_DAYS
from attribution.analysis.drift.sample import DAY, RECENT_TURNS, SAMPLED_TURNS, Coded, Column, Floats, Sample
from attribution.analysis.lineage.combinations import DIMENSIONS, UNKNOWN_COMBINATION
from attribution.trace_store import clickhouse, of_project

HISTORY_DAYS = 45
END_OF_TIME = 7.2e9
KEYS = 2**32
COUNTING_TIER, LEAST_COUNTED = 5, 64
# These reads are so short that more threads, or filtering in two passes, cost more than they save.
SHORT_READ = "SETTINGS max_threads = 1, optimize_move_to_prewhere = 0"
# Rarer names are usually keys of a map, such as products' names, and not fields.
LEAST_FIELD_SHARE, ENOUGH_FIELD_TURNS = 0.05, 150

UNCHECKED = 2
# A negative value means that the turn does not give the measure.
EXPRESSIONS = {
    measures.VIOLATION_RATE: f"toUInt8(violated) + {UNCHECKED} * (checked < 0)",
    measures.ERROR_RATE: "toUInt8(failed)",
    measures.ROOT_RATE: "toUInt8(is_root)",
    measures.BAD_OUTCOME_RATE: "toUInt8(in_bad_run)",
    measures.LATENCY: "duration_ms",
    measures.INPUT_TOKENS: "if(input_tokens > 0, toInt64(input_tokens), -1)",
    measures.OUTPUT_TOKENS: "if(output_tokens > 0, toInt64(output_tokens), -1)",
    measures.OUTPUT_LENGTH: "output_length",
}


@dataclass(frozen=True, slots=True)
class Subject:
    """Whose turns are read."""

    project_id: int
    worker: str
    environment: str | None  # None for all of them.
    version: tuple[str, str] | None = None  # A dimension, and the one version of it to read.

    def rows(self, source: str, *stretches: "Stretch") -> str:
        """As `of_project`, for its turns in any of the stretches."""
        conditions = ["worker = {worker:String}"]
        if self.environment is not None:
            conditions.append("environment = {environment:String}")
        if self.version:
            place = DIMENSIONS.index(self.version[0]) + 1
            conditions.append(f"JSONExtractString(combination, {place}) = {{version:String}}")
        during = " OR ".join(f"({stretch.condition})" for stretch in stretches)
        return of_project(source, *conditions, f"({during})")

    @property
    def parameters(self) -> dict[str, Any]:
        narrowed = {"environment": self.environment or "", "version": self.version[1] if self.version else ""}
        return {"project": self.project_id, "worker": self.worker, **narrowed}


@dataclass(frozen=True, slots=True)
class Stretch:
    """A uniform share of the turns from `start` to before `end`."""

    start: float
    end: float
    share: float = 1

    @property
    def condition(self) -> str:
        start, end = (
            f"fromUnixTimestamp64Micro(toInt64({max(round(time * 1e6), 0)}))" for time in (self.start, self.end)
        )
        during = f"started_at >= {start} AND started_at < {end}"
        if self.share >= 1:
            return during
        return f"{during} AND tier >= {int(-math.log(self.share, 4))} AND key < {int(self.share * KEYS)}"


def thinned(
    subject: Subject, start: float, end: float, most: int = SAMPLED_TURNS, tier: int = COUNTING_TIER
) -> Stretch:
    """The share of the stretch that holds about `most` turns. They are counted from `tier` up, if that holds enough."""
    for share in (4.0**-tier, 1):
        counted = clickhouse().value(
            f"SELECT count() FROM {subject.rows('turn_values FINAL', Stretch(start, end, share))} {SHORT_READ}",
            subject.parameters,
        )
        if counted >= LEAST_COUNTED or share == 1:
            break
    return Stretch(start, end, min(most * share / max(counted, 1), 1))


def history(subject: Subject, start: float = 0, end: float = END_OF_TIME, recent: int = RECENT_TURNS) -> list[Stretch]:
    """The latest turns, however far back they reach, after a sample of the weeks before them."""
    # The lowest tier holds three turns in four, and is stored by time.
    wanted = recent * 3 // 4
    # FINAL would read all of that tier, so LIMIT BY drops the copies that a later digest leaves.
    count, first, last = clickhouse().rows(
        f"""SELECT count(), toFloat64(min(started_at)), toFloat64(max(started_at)) FROM (
            SELECT started_at FROM {subject.rows("turn_values", Stretch(start, end))} AND tier = 0
            ORDER BY started_at DESC LIMIT 1 BY started_at, key LIMIT {wanted}) {SHORT_READ}""",
        subject.parameters,
    )[0]
    if count < wanted:
        return [Stretch(start, end)]
    oldest = max(start, last - HISTORY_DAYS * DAY)
    if oldest >= first:
        return [Stretch(first, end)]
    # Count in the sparsest tier that holds enough of a week's turns at the present pace.
    a_week = recent * 7 * DAY / max(last - first, 1)
    tier = min(max(int(math.log(a_week / (4 * LEAST_COUNTED), 4)), 0), COUNTING_TIER)
    return [thinned(subject, oldest, first, tier=tier), Stretch(first, end)]


def history_around(subject: Subject, changed_at: float | None) -> list[Stretch]:
    """Also keeps the weeks before a change in view, however long ago it was."""
    stretches = history(subject)
    oldest, recent = stretches[0].start, stretches[-1]
    if changed_at is None or recent.start == 0:
        return stretches
    start = changed_at - FULL_REFERENCE_DAYS * DAY
    if start >= oldest and changed_at >= recent.start:
        return stretches
    parts = list(pairwise(sorted({min(start, oldest), min(changed_at, recent.start), recent.start})))
    return [*(thinned(subject, *part, SAMPLED_TURNS // len(parts)) for part in parts), recent]


def common_fields(subject: Subject, stretches: Sequence[Stretch], most: int) -> list[str]:
    """The output fields that hold numbers or labels, commonest first."""
    # A few of the older turns are enough to name their fields.
    stretches = [replace(part, share=part.share / 16) if part.share < 1 else part for part in stretches]
    named = subject.rows("turn_values ARRAY JOIN field_names AS name, field_kinds AS kind", *stretches)
    rows = clickhouse().rows(
        f"""SELECT name, count() AS turns FROM {named}
        AND NOT deleted AND kind IN ({Kind.NUMBER}, {Kind.LABEL}, {Kind.BOOLEAN})
        GROUP BY name ORDER BY turns DESC, name LIMIT {most} {SHORT_READ}""",
        subject.parameters,
    )
    return [name for name, turns in rows if turns >= min(LEAST_FIELD_SHARE * rows[0][1], ENOUGH_FIELD_TURNS)]


def read_sample(subject: Subject, stretches: Sequence[Stretch], names: Sequence[str], versions: bool = True) -> Sample:
    """`names` are built-in measures or output fields. Without `versions`, every turn's are unknown."""
    selected = ["toFloat64(started_at)", *(["combination", "upstream"] if versions else []), "output_length"]
    parameters = subject.parameters
    for index, name in enumerate(names):
        if name in EXPRESSIONS:
            selected.append(f"{EXPRESSIONS[name]} AS measure_{index}")
        else:
            parameters[f"field_{index}"] = name
            place = f"indexOf(field_names, {{field_{index}:String}})"
            selected += [f"field_kinds[{place}]", f"field_numbers[{place}]", f"toLowCardinality(field_labels[{place}])"]
    with clickhouse().client() as client:
        result = client.query(
            f"""SELECT {", ".join(selected)} FROM {subject.rows("turn_values FINAL", *stretches)}
            ORDER BY started_at DESC, key LIMIT {4 * SAMPLED_TURNS} {SHORT_READ}""",
            parameters,
        )
        # Blocks hold arrays, which NumPy takes without making an object of each value.
        with result.column_block_stream as blocks:
            columns = iter(list(zip(*blocks, strict=True)) or [((),) for _ in selected])

    def numbers() -> Floats:
        return np.concatenate(next(columns), dtype=float)[::-1].copy()

    def texts() -> Coded:
        return Coded.of(list(chain.from_iterable(next(columns))))[::-1]

    times = numbers()
    weights = np.ones(len(times))
    for stretch in stretches:
        weights[(times >= stretch.start) & (times < stretch.end)] = 1 / stretch.share
    unknown = np.zeros(len(times), np.intp)
    own, upstream = (texts() if versions else Coded(unknown, [text]) for text in (UNKNOWN_COMBINATION, "[]"))
    sample = Sample(times, weights, own, upstream)
    has_output = numbers() >= 0
    for name in names:
        if name in EXPRESSIONS:
            values = numbers()
            if name == measures.VIOLATION_RATE:
                sample, values = replace(sample, unjudged=bool((values == UNCHECKED).all())), _of_checked_turns(values)
            sample.columns[name] = Column.of_numbers(values, values >= 0)
        else:
            sample.columns[name] = Column(has_output, numbers().astype(np.intp), numbers(), texts())
    return sample


def _of_checked_turns(values: Floats) -> Floats:
    """Marks the turns that no contract judged as unknown. If none was judged, all count, for reported violations."""
    is_unchecked = values >= UNCHECKED
    return values - UNCHECKED if is_unchecked.all() else np.where(is_unchecked, -1, values)
