"""Violations that a proxy reports."""

from attribution.demo.script import Agent, Document
from attribution.demo.shipping_quotes import Quote


class ImpossibleTransit(Quote):
    """The route breaks its contract, and the booking that relies on it is refused."""

    share, confirmed_root = 0.002, "route_agent"

    def route(self, agent: Agent) -> Document:
        route = super().route(agent) | {"transit_days": 0}
        self.report(agent, "route-plan", "obligation_fail", "transit_days", "0 is below the minimum of 1", "escalate")
        return route

    def book(self, agent: Agent, terms: Document) -> Document:
        problem = "0 is below the minimum of 1"
        self.report(agent, "capacity-hold", "precondition_fail", "transit_days", problem, "escalate")
        return {"status": "refused"}

    def evaluate(self, lead: Agent) -> None:
        self.score(lead, False, "No carrier offers this transit time.")


class RepairedByFallback(Quote):
    share = 0.004

    def rate(self, agent: Agent, load: Document) -> Document:
        rate = {key: value for key, value in super().rate(agent, load).items() if key != "currency"}
        self.report(agent, "freight-rate", "obligation_fail", "currency", "currency is missing", "fallback")
        return rate

    def obtain_rate(self, lead: Agent, load: Document) -> Document:
        super().obtain_rate(lead, load)
        with self.worker(lead, "rate_backup_agent", load) as agent:
            agent.answer(rate := self.tariff(agent, load))
        return rate
