"""An error that did no harm."""

from attribution.demo.script import Agent, Document
from attribution.demo.shipping_quotes import Quote


class RetriedTariff(Quote):
    share = 0.04

    def tariff(self, agent: Agent, load: Document) -> Document:
        agent.call_in_vain("get_tariff", load, "The tariff service timed out")
        return super().tariff(agent, load)
