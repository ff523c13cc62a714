"""The stories. Each only changes what the agents do; finding it is left to the analysis."""

from attribution.demo.stories import (
    coordination,
    humans,
    judgement,
    old_terms,
    provenance,
    proxy,
    recoveries,
    rollout,
    slowdown,
)
from attribution.demo.workflow import Workflow

STORIES: tuple[type[Workflow], ...] = (
    rollout.PriceInCents,
    provenance.AlteredPrice,
    proxy.ImpossibleTransit,
    provenance.InventedHold,
    provenance.WrongWeight,
    proxy.RepairedByFallback,
    recoveries.RetriedTariff,
    slowdown.SlowRoute,
    rollout.UnacceptedSchema,
    provenance.SoloAlteredPrice,
    coordination.Gap,
    coordination.FactConflict,
    coordination.Deadlock,
    coordination.DuplicateDelivery,
    coordination.LossyHandoff,
    humans.AwaitingConfirmation,
    humans.AwaitingPhotos,
    humans.NeedsAdjuster,
    rollout.CanaryPriceInCents,
    judgement.ExcludedClaim,
    old_terms.FreeCancellation,
    old_terms.FreeCancellationAgain,
)
