"""Releases that break things. The timetable is in `releases`, and the models' confidence in `shipping_quotes`."""

from functools import cached_property
from math import inf

from attribution.demo import releases
from attribution.demo.claims import Claim
from attribution.demo.script import Agent, Document
from attribution.demo.shipping_quotes import Quote


class PriceInCents(Quote):
    """The new model states some prices in cents."""

    share, hours = 0.25, (releases.FULL_ROLLOUT, inf)

    @cached_property
    def rate_model(self) -> str:
        return releases.NEW_RATER

    def rate(self, agent: Agent, load: Document) -> Document:
        rate = super().rate(agent, load)
        cents = round(rate["price"] * 100)
        self.problem = f"{cents} is above the maximum of 20000"
        self.report(agent, "freight-rate", "obligation_fail", "price", self.problem, "escalate")
        return rate | {"price": cents}

    def book(self, agent: Agent, terms: Document) -> Document:
        self.report(agent, "capacity-hold", "precondition_fail", "price", self.problem, "escalate")
        return {"status": "refused"}

    def evaluate(self, lead: Agent) -> None:
        if self.random.random() < 0.6:
            self.score(lead, False, "The quote is far above the carrier's invoice.")


class CanaryPriceInCents(PriceInCents):
    """The warning that was missed before the full roll-out."""

    share, hours = PriceInCents.share * releases.CANARY_SHARE, (releases.FIRST_MISREADING, releases.FULL_ROLLOUT)


class UnacceptedSchema(Claim):
    """The surveyor moves to a schema that the payout contract does not accept yet."""

    share, hours = 0.12, (releases.NEW_SURVEY_SCHEMA, inf)
    survey_schema = "3"
