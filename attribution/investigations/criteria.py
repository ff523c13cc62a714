"""How often sampled runs keep each criterion of a contract."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Max, Q
from django.utils import timezone

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.investigation.case_file import Criterion
from attribution.analysis.model import Run
from attribution.analysis.proportions import wilson_interval
from attribution.investigations.models import Judgement
from attribution.projects.models import Project
from attribution.web.timerange import TimeRange
from ingest.times import from_ns


@dataclass(frozen=True, slots=True)
class Estimate:
    contract: Contract
    criterion: str
    kept: int = 0
    judged: int = 0
    latest_broken_run: str = ""

    @property
    def share(self) -> float | None:
        return self.kept / self.judged if self.judged else None

    @property
    def broken(self) -> int:
        return self.judged - self.kept

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.kept, self.judged)


@transaction.atomic
def record_judgements(project: Project, run: Run, judged: list[tuple[Criterion, bool]]) -> None:
    """A run counts once, by its latest investigation."""
    project.judgements.filter(run_id=run.run_id).delete()
    started_at = min(from_ns(run.start_ns), timezone.now())
    about = {"run_id": run.run_id, "run_started_at": started_at, "environment": _plain(run.environment)}
    Judgement.objects.bulk_create(
        Judgement(project=project, contract_id=each.contract.id, criterion=_plain(each.text), kept=kept, **about)
        for each, kept in judged
    )


def estimates(project: Project, contracts: list[Contract], during: TimeRange, environment: str = "") -> list[Estimate]:
    """A criterion keeps its history through versions that do not reword it."""
    if not (stated := [(contract, text) for contract in contracts for text in contract.criteria]):
        return []
    rows = project.judgements.filter(run_started_at__gte=during.start, run_started_at__lt=during.end)
    counted = (
        (rows.filter(environment=environment) if environment else rows)
        .values_list("contract_id", "criterion")
        .annotate(
            times_kept=Count("id", filter=Q(kept=True)), judged=Count("id"), latest=Max("id", filter=Q(kept=False))
        )
    )
    runs = dict(project.judgements.filter(pk__in=[row[4] for row in counted]).values_list("pk", "run_id"))
    found = {(name, text): (kept, judged, runs.get(latest, "")) for name, text, kept, judged, latest in counted}
    return [Estimate(contract, text, *found.get((contract.id, _plain(text)), ())) for contract, text in stated]


def _plain(text: str) -> str:
    """PostgreSQL's text cannot hold NUL."""
    return text.replace("\0", "")
