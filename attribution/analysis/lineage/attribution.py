"""Names the version change that best explains a shift in a measure, or says that none does.

Two hypotheses compete: the measure changed at some time, or it differs by version. The second wins if it fits at least
as well, or if the versions also differ while both ran.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from attribution.analysis.drift.ladder import contrast
from attribution.analysis.drift.sample import Flags, Floats, Sample
from attribution.analysis.lineage.candidates import Candidate, candidates, parties
from attribution.analysis.lineage.combinations import known_versions
from attribution.analysis.lineage.explanation import Basis, Change, ClearedChange, Explanation, SuspectChange

# In log-likelihood ratios.
LEAST_EVIDENCE = 6
TIMING_TOLERANCE, TIMING_TOLERANCE_SHARE = 6, 0.03
LEAST_SIDE_BY_SIDE_Z = 3.3
LEAST_EXPLAINED_SHARE = 0.4
BLOCK_TURNS = 30
PROMOTION_TURNS, LEAST_PROMOTION = 200, 0.4
LEAST_STABLE_TURNS = 10
MAX_LISTED = 5
# Among changes made on the same turns, the one that most often alters behaviour is named.
LIKELIEST_FIRST = (
    "model_version",
    "prompt_version",
    "instructions_version",
    "tools_version",
    "business_policy_version",
    "schema_version",
    "service_version",
    "contract_version",
)


@dataclass(frozen=True, slots=True)
class Symptom:
    """A measure from 0 to 1 on each turn of the sample, which shifted at `split`."""

    sample: Sample
    values: Floats
    split: int
    describe: Callable[[Flags], str]  # Formats the measure for some turns, in its unit.

    @property
    def shift(self) -> float:
        return float(self.values[self.split :].mean() - self.values[: self.split].mean())

    @property
    def shift_error(self) -> float:
        return math.sqrt(sum(part.var() / len(part) for part in np.split(self.values, [self.split])))

    def fit(self, group: Flags, among: Flags) -> float:
        """The evidence that the group differs from the other turns. 0 unless it differs in the shift's direction."""
        inside, outside = self.values[group & among], self.values[~group & among]
        if not len(inside) or not len(outside) or (inside.mean() - outside.mean()) * self.shift <= 0:
            return 0.0
        mean = self.values[among].mean()
        dispersion = max(float(self.values[among].var() / (mean * (1 - mean))), 0.02)
        parts = (len(inside), inside.mean(), len(outside), outside.mean())
        return float(contrast(*map(np.array, parts))) / dispersion


@dataclass(frozen=True, slots=True)
class Trial:
    candidate: Candidate
    fit: float
    basis: Basis | None  # None when the change is cleared.
    sentence: str


def steepest_rise(values: Floats) -> int:
    """The index that best splits a lower rate from a later, higher one."""
    counts = np.arange(1.0, len(values))
    sums = np.cumsum(values)[:-1]
    before, after = sums / counts, (values.sum() - sums) / counts[::-1]
    return int((contrast(counts, before, counts[::-1], after) * (after > before)).argmax()) + 1


def explain(worker: str, symptom: Symptom) -> Explanation:
    began_at = datetime.fromtimestamp(symptom.sample.times[symptom.split], UTC)
    return replace(_weigh_changes(worker, symptom), began_at=began_at)


def _weigh_changes(worker: str, symptom: Symptom) -> Explanation:
    trials = [
        _try(symptom, candidate)
        for party in parties(worker, symptom.sample)
        for candidate in candidates(party, symptom.split)
    ]
    if not trials:
        return Explanation(f"No version change explains it: none was made in {worker} or upstream of it.")
    trials.sort(
        key=lambda trial: (trial.candidate.party.worker != worker, LIKELIEST_FIRST.index(trial.candidate.dimension))
    )
    upheld = [trial for trial in trials if trial.basis]
    # The worker's own change goes before one upstream that fits barely better.
    best = max(upheld, key=lambda trial: trial.fit + 2 * (trial.candidate.party.worker == worker), default=None)
    if best is None or best.basis is None:
        sentence = f"No version change in {worker} or upstream of it explains it."
        return Explanation(sentence, None, _cleared(symptom, trials))
    twins = [trial for trial in upheld if trial is not best and trial.fit > best.fit - 2]
    rest = [trial for trial in trials if trial is not best and all(trial is not twin for twin in twins)]
    rest = [
        replace(trial, sentence=_outdone(symptom, trial.candidate, best.candidate)) if trial.basis else trial
        for trial in rest
    ]
    change = SuspectChange(
        *_identity(symptom, best.candidate),
        upstream=best.candidate.party.worker != worker,
        basis=best.basis,
        evidence=best.sentence,
        rollback=_last_stable(symptom, best.candidate),
        alongside=[Change(*_identity(symptom, twin.candidate)) for twin in twins[:MAX_LISTED]],
    )
    return Explanation(f"{change.title}. {change.evidence}", change, _cleared(symptom, rest))


def _try(symptom: Symptom, candidate: Candidate) -> Trial:
    on_new, known, old, new = candidate.on_new, candidate.known, candidate.old, candidate.new
    fit = symptom.fit(on_new, known)
    timing = symptom.fit(np.arange(len(known)) >= symptom.split, known)
    timely = max(timing * (1 - TIMING_TOLERANCE_SHARE) - TIMING_TOLERANCE, LEAST_EVIDENCE)
    contrasted = _by_contrast(symptom, candidate, fit)
    if contrasted and contrasted.basis:
        return contrasted
    if fit >= timely and (not contrasted or fit >= timing):
        with_new, without = symptom.describe(known & on_new), symptom.describe(known & ~on_new)
        return Trial(
            candidate, fit, Basis.TIMING, f"The shift began with it: {with_new} on {new} against {without} on {old}."
        )
    if found := _by_promotion(symptom, candidate, timely) or contrasted:
        return found
    if fit < LEAST_EVIDENCE:
        return Trial(candidate, fit, None, f"The turns on {new} are not clearly different.")
    first, last = sorted((candidate.began, symptom.split))
    side = "before" if candidate.began < symptom.split else "after"
    return Trial(
        candidate, fit, None, f"It came {symptom.sample.weights[first:last].sum():,.0f} turns {side} the shift."
    )


def _by_contrast(symptom: Symptom, candidate: Candidate, fit: float) -> Trial | None:
    """None where the versions did not run together for long enough to settle it either way."""
    difference, error, together = _side_by_side(symptom, candidate)
    if not together.any():
        return None
    on_new, after = candidate.on_new, np.arange(len(together)) >= symptom.split
    share_after = on_new[candidate.known & after].mean()
    gained = share_after - on_new[candidate.known & ~after].mean()
    # A fault may start some time after its version did, so the contrast is also taken from the shift on.
    late_difference, late_error, _ = _side_by_side(symptom, candidate, symptom.split)
    explained = max(difference * gained, late_difference * share_after)
    proven = max(difference / error, late_difference / late_error) >= LEAST_SIDE_BY_SIDE_Z
    with_new, without = symptom.describe(together & on_new), symptom.describe(together & ~on_new)
    figures = f"{with_new} on {candidate.new} against {without} on {candidate.old}"
    both = f"While both ran, over {together.sum():,} turns: {figures}"
    if proven and explained >= LEAST_EXPLAINED_SHARE * abs(symptom.shift) and fit >= LEAST_EVIDENCE:
        return Trial(candidate, fit, Basis.SIDE_BY_SIDE, f"{both}.")
    # After only a few turns, the shift's own size is too uncertain to clear a version by.
    if difference * gained + 2.5 * math.hypot(error * gained, symptom.shift_error) < abs(symptom.shift):
        return Trial(candidate, fit, None, f"{both}, which cannot account for the shift.")
    return None


def _by_promotion(symptom: Symptom, candidate: Candidate, timely: float) -> Trial | None:
    """A version that was sound as a canary may fail under the full load."""
    places = np.flatnonzero(candidate.known)
    middle = int(np.searchsorted(places, symptom.split))
    near = places[max(middle - PROMOTION_TURNS, 0) : middle + PROMOTION_TURNS]
    on_new = candidate.on_new[near].astype(float)
    jump = steepest_rise(on_new)
    before, after = on_new[:jump].mean(), on_new[jump:].mean()
    if min(jump, len(near) - jump) < LEAST_STABLE_TURNS or before < 0.02 or after - before < LEAST_PROMOTION:
        return None
    if (fit := symptom.fit(np.arange(len(candidate.known)) >= near[jump], candidate.known)) < timely:
        return None
    sentence = f"The shift began as {candidate.new} went from {before:.0%} to {after:.0%} of the turns."
    # Penalised, so that the simpler explanation wins: that the version itself differs.
    return Trial(candidate, fit - TIMING_TOLERANCE, Basis.TIMING, sentence)


def _outdone(symptom: Symptom, candidate: Candidate, suspect: Candidate) -> str:
    apart = candidate.known & ~suspect.on_new
    on_new, on_old = apart & candidate.on_new, apart & ~candidate.on_new
    if min(on_new.sum(), on_old.sum()) < LEAST_STABLE_TURNS:
        return f"{suspect.new} fits the turns better."
    figures = f"{symptom.describe(on_new)} on {candidate.new} against {symptom.describe(on_old)} on {candidate.old}"
    return f"{suspect.new} fits the turns better. Without it: {figures}."


def _side_by_side(symptom: Symptom, candidate: Candidate, first: int = 0) -> tuple[float, float, Flags]:
    """The difference within short blocks of turns, towards the shift; its standard error; and the turns that count."""
    known = candidate.known & (np.arange(len(candidate.known)) >= first)
    values, on_new = symptom.values[known], candidate.on_new[known]
    blocks = np.arange(len(values)) // BLOCK_TURNS
    sizes = np.bincount(blocks)
    shares = np.bincount(blocks, on_new) / sizes
    # A block in which one version merely follows the other compares times, not versions.
    switches = np.bincount(blocks[1:], (on_new[1:] != on_new[:-1]) & (blocks[1:] == blocks[:-1]), len(sizes))
    mixed = (switches >= 2)[blocks]
    together = np.zeros(len(known), bool)
    together[np.flatnonzero(known)[mixed]] = True
    if min(on_new[mixed].sum(), (~on_new)[mixed].sum()) < 5:
        return 0.0, math.inf, np.zeros(len(known), bool)
    exposure = (on_new - shares[blocks])[mixed]
    residuals = (values - (np.bincount(blocks, values) / sizes)[blocks])[mixed]
    information = float(exposure @ exposure)
    difference = float(exposure @ residuals) / information
    # A rare fault may be absent from the few mixed blocks by chance, which must not read as certainty.
    variance = max(float((residuals - difference * exposure).var()), float(values.var()) / 2, 1e-9)
    return difference * math.copysign(1, symptom.shift), math.sqrt(variance / information), together


def _last_stable(symptom: Symptom, candidate: Candidate) -> dict[str, str]:
    """The latest combination without the suspect version whose turns measured as they did before the shift."""
    party, others = candidate.party, candidate.known & ~candidate.on_new
    normal = symptom.values[: symptom.split][others[: symptom.split]]
    if not len(normal):
        return {}
    latest = Counter(party.combinations[code] for code in party.codes.codes[others][-200:])
    last_place = {party.combinations[code]: place for place, code in enumerate(party.codes.codes[others])}
    for combination in sorted(last_place, key=lambda found: (latest[found] < LEAST_STABLE_TURNS, -last_place[found])):
        values = symptom.values[np.array([other == combination for other in party.combinations])[party.codes.codes]]
        if len(values) >= LEAST_STABLE_TURNS and (values.mean() - normal.mean()) / symptom.shift < 0.5:
            return known_versions(combination)
    return {}


def _identity(symptom: Symptom, candidate: Candidate) -> tuple[str, str, str, str, datetime]:
    began_at = datetime.fromtimestamp(symptom.sample.times[candidate.began], UTC)
    return candidate.party.worker, candidate.dimension, candidate.old, candidate.new, began_at


def _cleared(symptom: Symptom, trials: list[Trial]) -> list[ClearedChange]:
    nearest = sorted(trials, key=lambda trial: abs(trial.candidate.began - symptom.split))[:MAX_LISTED]
    return [ClearedChange(*_identity(symptom, trial.candidate), trial.sentence) for trial in nearest]
