"""Each project's daily token budget. A call reserves its maximum first, and is corrected to its real use after."""

from datetime import UTC, datetime, time, timedelta

from django.db.models import F, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from attribution.analysis.costs import fill_costs
from attribution.analysis.investigation.dialogue import ModelError
from attribution.analysis.model import LLM_STEP, Run, Step
from attribution.investigations.models import Spend
from attribution.jobs.leases import lease
from attribution.runs.rules import project_rules
from ingest.records import Span
from ingest.times import to_ns


class OverBudgetError(ModelError):
    pass


def spent_today(project_id: int) -> int:
    rows = Spend.objects.filter(project_id=project_id, day=timezone.now().date())
    return rows.aggregate(tokens=Sum(F("input_tokens") + F("output_tokens")))["tokens"] or 0


def renewal() -> datetime:
    return datetime.combine(timezone.now().date() + timedelta(days=1), time(), UTC)


def book(project_id: int, model: str, purpose: str, tokens: tuple[int, int], limit: int) -> Spend:
    """`tokens` is (input, output)."""
    if sum(tokens) > limit:
        raise OverBudgetError(f"This could take {sum(tokens):,} tokens, and a day's budget allows it {limit:,}.")
    with lease(f"model-budget-{project_id}", wait=True):
        if spent_today(project_id) + sum(tokens) > limit:
            raise OverBudgetError("Today's budget is used up. It renews at midnight UTC.", temporary=True)
        today = timezone.now().date()
        spend, _ = Spend.objects.get_or_create(project_id=project_id, day=today, model=model, purpose=purpose)
        correct(spend, (0, 0), tokens)
    return spend


def correct(spend: Spend, booked: tuple[int, int], used: tuple[int, int]) -> None:
    Spend.objects.filter(pk=spend.pk).update(
        input_tokens=F("input_tokens") + used[0] - booked[0], output_tokens=F("output_tokens") + used[1] - booked[1]
    )


def add_cost(spend: Spend, used: tuple[int, int]) -> None:
    """A call is priced as a traced one would be."""
    now_ns = to_ns(timezone.now())
    call = Step(LLM_STEP, Span("", "", "", "", now_ns, now_ns), spend.model)
    call.input_tokens, call.output_tokens = used
    fill_costs(Run([], [], [], [], now_ns, now_ns, loose_steps=[call]), project_rules(spend.project_id).prices)
    if call.cost is not None:
        Spend.objects.filter(pk=spend.pk).update(cost=Coalesce("cost", 0.0) + call.cost)
