"""When each of a worker's versions ran, and where each stands now."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import pairwise
from typing import Literal

from attribution.analysis.lineage.combinations import DIMENSIONS, Combination, dimension_title, known_versions
from attribution.analysis.lineage.fingerprints import FINGERPRINTED

MAX_VERSIONS = 30
LEAST_IDLE = timedelta(days=1)
LEAST_TURNS_SINCE = 30
# A version has stopped if its share would have given it this many later turns, and it got none.
MISSED_TURNS = 7


@dataclass(frozen=True, slots=True)
class Traffic:
    """A worker's turns on one combination in one bucket of time."""

    combination: Combination
    bucket: int
    turns: int
    violated: int
    first_at: datetime
    last_at: datetime
    judged: int = 0  # The turns that a contract judged.
    broken: int = 0  # Those of them that were violated.


@dataclass(frozen=True, slots=True)
class LatestChange:
    lane: "Lane"  # The version that came, came back or took over.
    at: datetime
    verb: Literal["changed", "went back", "switched fully"] = "changed"

    @property
    def is_rollback(self) -> bool:
        return self.verb == "went back"


class Standing(StrEnum):
    CURRENT = "current"
    CANARY = "canary"
    PHASING_OUT = "phasing_out"
    REPLACED = "replaced"
    ROLLED_BACK = "rolled_back"


@dataclass(slots=True)
class Lane:
    dimension: str
    version: str
    first_at: datetime
    last_at: datetime
    by_bucket: Counter[int] = field(default_factory=Counter)
    violated: int = 0
    judged: int = 0
    broken: int = 0
    share: float = 0  # Of the latest turns.
    standing: Standing = Standing.CURRENT
    can_retire: bool = False

    @property
    def title(self) -> str:
        return dimension_title(self.dimension)

    @property
    def turns(self) -> int:
        return self.by_bucket.total()

    @property
    def is_running(self) -> bool:
        return self.standing not in (Standing.REPLACED, Standing.ROLLED_BACK)


def _latest(lanes: Iterable[Lane]) -> list[Lane]:
    """The latest versions, in the order they began. A service released on every commit has too many to show."""
    kept = sorted(lanes, key=lambda lane: lane.last_at)[-MAX_VERSIONS:]
    return sorted(kept, key=lambda lane: (lane.first_at, lane.version))


class Timeline:
    def __init__(
        self, traffic: Iterable[Traffic], bucket_width: timedelta, now: datetime | None, cut_at: datetime | None = None
    ) -> None:
        """`now` is None when the traffic ends in the past, and so cannot show that a version is unused."""
        self._traffic = list(traffic)
        self.cut_at = cut_at  # Set if earlier turns were left out.
        self.totals: Counter[int] = Counter()
        lanes: dict[str, dict[str, Lane]] = defaultdict(dict)
        for row in self._traffic:
            self.totals[row.bucket] += row.turns
            for dimension, version in known_versions(row.combination).items():
                lane = lanes[dimension].setdefault(version, Lane(dimension, version, row.first_at, row.last_at))
                lane.first_at, lane.last_at = min(lane.first_at, row.first_at), max(lane.last_at, row.last_at)
                lane.by_bucket[row.bucket] += row.turns
                lane.violated += row.violated
                lane.judged += row.judged
                lane.broken += row.broken
        self.version_counts = {dimension: len(found) for dimension, found in lanes.items()}  # With the oldest.
        self.dimensions = {
            dimension: _latest(lanes[dimension].values()) for dimension in DIMENSIONS if dimension in lanes
        }
        for rivals in self.dimensions.values():
            self._rank(rivals, bucket_width, now)

    @property
    def lanes(self) -> list[Lane]:
        return [lane for rivals in self.dimensions.values() for lane in rivals]

    @property
    def running(self) -> list[Lane]:
        return [lane for lane in self.lanes if lane.is_running]

    @property
    def turns(self) -> int:
        return self.totals.total()

    @property
    def latest_change(self) -> LatestChange | None:
        return max(self._arrivals(), key=lambda change: (change.at, change.is_rollback), default=None)

    def changes(self, since: datetime) -> list[LatestChange]:
        """Also counts it as a change when a version that was already running took all turns."""
        changes = self._arrivals()
        arrived = {change.lane.dimension for change in changes if not change.is_rollback}
        for dimension, rivals in self.dimensions.items():
            heir, *others = (lane for lane in rivals if lane.is_running)
            ends = [lane.last_at for lane in rivals if lane.standing is Standing.REPLACED]
            if ends and not others and (heir.first_at < since or dimension not in arrived):
                changes.append(LatestChange(heir, max(ends), "switched fully"))
        return [change for change in changes if change.at >= since]

    def _arrivals(self) -> list[LatestChange]:
        """Each time that a version joined or replaced another, was rolled back, or was rolled out again."""
        changes = []
        for rivals in self.dimensions.values():
            for lane in rivals[1:]:
                if self._arrived(lane, rivals):
                    changes.append(LatestChange(lane, lane.first_at))
                if lane.standing is Standing.ROLLED_BACK:
                    heirs = (
                        other for other in rivals if other.first_at < lane.first_at and lane.last_at < other.last_at
                    )
                    heir = max(heirs, key=lambda other: other.last_at)
                    changes.append(LatestChange(heir, lane.last_at, "went back"))
            if len(rivals) > 1 and self._arrived(rivals[-1], rivals) and (again := self._resumed_at(rivals[-1])):
                changes.append(LatestChange(rivals[-1], again))
        return changes

    @property
    def latest_edits(self) -> list[tuple[Lane, Lane]]:
        """For instructions and for tools, the two versions that began last."""
        rivals = (self.dimensions.get(dimension, []) for dimension in FINGERPRINTED)
        return [(lanes[-2], lanes[-1]) for lanes in rivals if len(lanes) > 1]

    def _arrived(self, lane: Lane, rivals: list[Lane]) -> bool:
        """Whether the version came later, rather than running from the start."""
        first = min(lane.by_bucket)
        earlier = sum(turns for bucket, turns in self.totals.items() if bucket < first)
        return earlier * lane.by_bucket[first] / self.totals[first] >= 2 or rivals[0].last_at <= lane.first_at

    def _resumed_at(self, lane: Lane) -> datetime | None:
        """When the version last came back, after a pause that is too long for its share of the turns until then."""
        own = total = missed = resumed = 0
        for bucket in range(min(lane.by_bucket), max(lane.by_bucket) + 1):
            if not lane.by_bucket[bucket]:
                missed += self.totals[bucket]
                continue
            if missed and missed * own / total >= MISSED_TURNS:
                resumed = bucket
            own, total, missed = own + lane.by_bucket[bucket], total + missed + self.totals[bucket], 0
        rows = [row for row in self._traffic if row.bucket == resumed] if resumed else []
        place = DIMENSIONS.index(lane.dimension)
        return min((row.first_at for row in rows if row.combination[place] == lane.version), default=None)

    def _rank(self, rivals: list[Lane], bucket_width: timedelta, now: datetime | None) -> None:
        stopped = [lane for lane in rivals if self._has_stopped(lane, rivals)]
        running = [lane for lane in rivals if all(lane is not other for other in stopped)]
        for lane in stopped:
            heirs = [other for other in rivals if other.first_at <= lane.last_at < other.last_at]
            is_undone = bool(heirs) and all(other.first_at < lane.first_at for other in heirs)
            # Of two versions that both ran from the start, it is not known which is the older.
            lane.standing = Standing.ROLLED_BACK if is_undone and self._arrived(lane, rivals) else Standing.REPLACED
            pause = max((later - earlier for earlier, later in pairwise(sorted(lane.by_bucket))), default=1) - 1
            is_idle = now is not None and now - lane.last_at >= max(LEAST_IDLE, 2 * pause * bucket_width)
            lane.can_retire = is_idle and self._turns_after(lane) >= LEAST_TURNS_SINCE
        latest, buckets = Counter[str](), sorted(self.totals, reverse=True)
        for bucket in buckets:
            latest.update({lane.version: lane.by_bucket[bucket] for lane in running})
            if latest.total() >= LEAST_TURNS_SINCE and bucket <= min(max(lane.by_bucket) for lane in running):
                break
        main = max(running, key=lambda lane: latest[lane.version])
        for lane in running:
            lane.share = latest[lane.version] / latest.total()
            if lane.first_at > main.first_at and self._arrived(lane, rivals):
                lane.standing = Standing.CANARY
            elif lane.first_at < main.first_at and self._arrived(main, rivals):
                lane.standing = Standing.PHASING_OUT

    def _turns_after(self, lane: Lane) -> float:
        """Within a bucket, turns are taken to be evenly spread."""
        last = lane.last_at
        return sum(
            row.turns * (1 if row.first_at > last else (row.last_at - last) / (row.last_at - row.first_at))
            for row in self._traffic
            if row.last_at > last
        )

    def _has_stopped(self, lane: Lane, rivals: list[Lane]) -> bool:
        if all(other.last_at <= lane.last_at for other in rivals):
            return False
        buckets = sorted(lane.by_bucket)[-3:]
        beside = sum(turns for bucket, turns in self.totals.items() if buckets[0] <= bucket <= buckets[-1])
        share = sum(lane.by_bucket[bucket] for bucket in buckets) / beside
        return self._turns_after(lane) * share >= MISSED_TURNS
