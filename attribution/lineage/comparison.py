"""Two versions of a worker, measure by measure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from attribution.analysis.drift import measures
from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.sample import Column, Sample
from attribution.analysis.drift.tracks import Form, fit_scale
from attribution.analysis.lineage.distributions import Distributions, of_categories, of_numbers
from attribution.analysis.lineage.intervals import Estimate, mean_estimate, quantile_estimate, share_estimate
from attribution.lineage.queries.samples import Stretch, Subject, common_fields, read_sample
from attribution.lineage.queries.versions import version_totals
from attribution.runs.queries.row_filter import RowFilter

TURNS_A_VERSION = 3000
MAX_FIELDS = 12
SIZES = (measures.LATENCY, measures.INPUT_TOKENS, measures.OUTPUT_TOKENS, measures.OUTPUT_LENGTH)
SHARE, DOLLARS = "share", "USD"


@dataclass(frozen=True, slots=True)
class Difference:
    measure: str
    unit: str
    first: Estimate | None
    second: Estimate | None
    better: int = 0  # 1 where more is better, -1 where less is, 0 where neither.
    note: str = ""  # What the estimates leave out.
    is_comparable: bool = True

    @property
    def change(self) -> Estimate | None:
        return self.second - self.first if self.first and self.second and self.is_comparable else None

    @property
    def verdict(self) -> str:
        if (change := self.change) is None:
            return "unknown"
        if not change.excludes_zero:
            return "unclear"
        return "different" if not self.better else "better" if change.value * self.better > 0 else "worse"


@dataclass(frozen=True, slots=True)
class Comparison:
    turns: tuple[int, int]
    differences: list[Difference]
    distributions: dict[str, Distributions]


def compare(scope: RowFilter, worker: str, dimension: str, first: str, second: str) -> Comparison | None:
    """None unless both versions ran in the scope. Rates and cost count every turn; the rest is from a sample."""
    totals = version_totals(scope, worker, dimension, [first, second])
    if first not in totals or second not in totals:
        return None
    start, end = scope.during.start.timestamp(), scope.during.end.timestamp()
    plans = [
        (
            Subject(scope.project_id, worker, scope.env or None, (dimension, name)),
            [Stretch(start, end, min(TURNS_A_VERSION / totals[name]["turns"], 1))],
        )
        for name in (first, second)
    ]
    fields = list(dict.fromkeys(name for plan in plans for name in common_fields(*plan, MAX_FIELDS)))
    one, other = (read_sample(*plan, [*SIZES, *fields]) for plan in plans)
    differences = [*_rates(totals[first], totals[second]), *_sizes(one, other)]
    distributions = {}
    for name in fields:
        columns = one.columns[name], other.columns[name]
        if scale := fit_scale(name, columns[0]) or fit_scale(name, columns[1]):
            title = measures.measure_named(name).title
            distributions[title] = (of_numbers if scale.form is Form.NUMBER else of_categories)(*columns)
            differences += _field(title, scale.form, columns, distributions[title])
    distributions["latency (ms)"] = of_numbers(one.columns[measures.LATENCY], other.columns[measures.LATENCY])
    return Comparison((totals[first]["turns"], totals[second]["turns"]), differences, distributions)


def _rates(*totals: dict[str, Any]) -> Iterator[Difference]:
    # Only turns that a contract judged count. If there are none, all turns count once a violation has been reported.
    if any(row["checked"] for row in totals):
        counts = [(row["checked_violations"], row["checked"]) for row in totals]
    else:
        counts = [(row["violations"], row["turns"] * any(other["violations"] for other in totals)) for row in totals]
    one, other = (share_estimate(turns - violated, turns) for violated, turns in counts)
    yield Difference("compliance", SHARE, one, other, 1)
    one, other = (share_estimate(row["bad"], row["good"] + row["bad"]) for row in totals)
    yield Difference("bad outcomes, of those judged", SHARE, one, other, -1)
    one, other = (share_estimate(row["failures"], row["turns"]) for row in totals)
    yield Difference("error rate", SHARE, one, other, -1)
    yield _cost(*totals)


def _cost(*totals: dict[str, Any]) -> Difference:
    """Neither version is called cheaper if any turn has no price, since those may be the expensive ones."""
    one, other = (mean_estimate(row["mean_cost"], row["cost_deviation"], row["priced"]) for row in totals)
    is_partial = (one or other) and any(row["priced"] < row["turns"] for row in totals)
    shares = " and ".join(f"{row['priced']:,} of {row['turns']:,}" for row in totals)
    note = f"Only turns with a price count: {shares}." if is_partial else ""
    return Difference("mean cost of a turn", DOLLARS, one, other, -1, note, not any(row["unpriced"] for row in totals))


def _sizes(*samples: Sample) -> Iterator[Difference]:
    for name, word, share in [(measures.LATENCY, "p95", 0.95), *((name, "median", 0.5) for name in SIZES)]:
        measure, columns = measures.measure_named(name), [sample.columns[name] for sample in samples]
        one, other = (quantile_estimate(column.numbers[column.known], share) for column in columns)
        if one or other or name == measures.LATENCY:
            unit = measure.unit if name == measures.LATENCY else ""
            yield Difference(f"{word} {measure.title}", unit, one, other, -(name == measures.LATENCY))


def _field(title: str, form: Form, columns: tuple[Column, Column], spread: Distributions) -> Iterator[Difference]:
    if form is Form.NUMBER:
        numbers = [column.numbers[column.holds(Kind.NUMBER)] for column in columns]
        one, other = (
            mean_estimate(float(part.mean()), float(part.std(ddof=1)), len(part)) if len(part) > 1 else None
            for part in numbers
        )
        yield Difference(f"mean {title}", "", one, other)
        known = [int(column.known.sum()) for column in columns]
        if known != [len(part) for part in numbers]:
            one, other = (share_estimate(total - len(part), total) for part, total in zip(numbers, known, strict=True))
            yield Difference(f"{title} is missing or no number", SHARE, one, other)
        return
    shares = [[share_estimate(count, sum(counts)) for count in counts] for counts in spread.counts]
    labels = [Difference(f"{title} is {name}", SHARE, *pair) for name, *pair in zip(spread.bins, *shares, strict=True)]
    yield from [label for label in labels if label.verdict == "different"][:3] or labels[:1]
