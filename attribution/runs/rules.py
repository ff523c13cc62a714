"""A project's rules for analysis. Higher apps add theirs with `rules_source`, from their `tables` module."""

from collections.abc import Callable

from django.dispatch import Signal

from attribution.analysis.rules import EvaluatorRule, Price, Rules
from attribution.runs.models import Evaluator, ModelPrice
from attribution.sources.models import Masking

RulesSource = Callable[[int, Rules], None]
_SOURCES: list[RulesSource] = []
# Sent with `project` when a change has made its stored runs stale.
rules_changed = Signal()


def rules_source(source: RulesSource) -> RulesSource:
    """Decorates a function that fills its part of a project's rules."""
    _SOURCES.append(source)
    return source


def project_rules(project_id: int) -> Rules:
    rules = Rules(drops_content=Masking.objects.filter(project_id=project_id, drop_content=True).exists())
    for evaluator in Evaluator.objects.filter(project_id=project_id):
        labels = frozenset(filter(None, (label.strip().lower() for label in evaluator.bad_labels.split(","))))
        rules.evaluators[evaluator.name] = EvaluatorRule(evaluator.bad_below, evaluator.bad_above, labels)
    for price in ModelPrice.objects.filter(project_id=project_id):
        rules.prices[price.model] = Price(
            price.input_price,
            price.output_price,
            price.cache_read_price,
            price.cache_write_price,
            price.reasoning_price,
        )
    for source in _SOURCES:
        source(project_id, rules)
    return rules
