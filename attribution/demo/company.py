"""The simulated project, and what its teams would have set up."""

from datetime import timedelta
from pathlib import Path

from django.db.models import F
from msgspec.structs import replace

from attribution.analysis.contracts.reading import load_contracts
from attribution.contracts.registry import register
from attribution.demo import ci, releases
from attribution.demo.workflow import EVALUATOR
from attribution.projects.models import Project
from attribution.runs.models import Evaluator, ModelPrice

CONTRACTS = Path(__file__).with_name("contracts")
AUTHOR = "the simulation"
# How long before the first start each version number took effect.
CONTRACT_AGES = {1: timedelta(days=45), 2: timedelta(days=12)}
# US dollars for a million input and output tokens.
PRICES = {
    releases.LARGE_MODEL: (3.0, 15.0),
    releases.SMALL_MODEL: (0.4, 1.6),
    releases.STABLE_RATER: (1.5, 6.0),
    releases.WITHDRAWN_RATER: (0.9, 3.6),
    releases.NEW_RATER: (0.9, 3.6),
}


def demo_project() -> Project:
    return Project.objects.get_or_create(slug="demo", simulated=True, defaults={"name": "Larkspur Freight"})[0]


def origin_ns(project: Project) -> int:
    """The minute of the first start, from which all stories are timed."""
    return int(project.created_at.timestamp()) // 60 * 60 * 10**9


def configure(project: Project) -> None:
    contracts = [
        replace(contract, effective_from=project.created_at - CONTRACT_AGES[contract.version])
        for contract in load_contracts(CONTRACTS)
    ]
    register(project, sorted(contracts, key=lambda contract: contract.version), by=AUTHOR)
    # Backdate them, or they would crowd the story's releases out of the recent changes.
    project.contract_versions.filter(registered_by=AUTHOR).update(registered_at=F("effective_at"))
    ci.send_results(project)
    for model, (input_price, output_price) in PRICES.items():
        prices = {"input_price": input_price, "output_price": output_price}
        ModelPrice.objects.get_or_create(project=project, model=model, defaults=prices)
    Evaluator.objects.get_or_create(project=project, name=EVALUATOR, defaults={"bad_labels": "fail"})
