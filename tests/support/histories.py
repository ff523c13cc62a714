"""A worker's turns over days, as spans that end about now."""

import random
import time
from datetime import timedelta

from django.utils import timezone

from attribution.drift.models import Series, Watch
from attribution.drift.schedule import evaluate_due
from tests.support.spans import agent


def start_times(count, days, ago=120):
    """Evenly spaced, in nanoseconds."""
    end = time.time() - ago
    return [round((end - days * 86400 * (count - 1 - index) / count) * 1e6) * 1000 for index in range(count)]


def turn(worker, start_ns, output, parent=None, at=0, **versions):
    attributes = {f"contract.{dimension}": version for dimension, version in versions.items()}
    return agent(worker, parent, output=output, attributes=attributes, zero_ns=start_ns, at=at, ms=500)


def scored_turns(worker="scorer", count=600, days=6, changed=range(0), seed=1, **options):
    """The turns in `changed` run on model m2, whose score is 0.25 lower. The policy changes halfway, to no effect."""
    rng = random.Random(seed)
    return [
        turn(
            worker,
            start_ns,
            {"score": round(rng.gauss(0.35 if index in changed else 0.6, 0.1), 3), "order_id": index},
            model_version="m2" if index in changed else "m1",
            business_policy_version="p1" if index < count / 2 else "p2",
        )
        for index, start_ns in enumerate(start_times(count, days, **options))
    ]


def evaluated(project, worker="scorer", later=0):
    """Runs the job, `later` seconds from now, and gives the worker's series by field."""
    Watch.objects.update(evaluated_at=None)
    evaluate_due(timezone.now() + timedelta(seconds=later), budget_seconds=60)
    return {series.field: series for series in Series.objects.filter(project=project, worker=worker)}
