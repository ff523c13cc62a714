"""A project's rules for analysis."""

from attribution import extensions
from attribution.analysis.rules import EvaluatorRule, Price, Rules
from attribution.runs.models import Evaluator, ModelPrice
from attribution.sources.models import Masking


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
    for name in extensions.RULES:
        extensions.extension(name)(project_id, rules)
    return rules
