"""Wrong results that break no contract and are reported by nobody."""

from attribution.demo.script import Agent, Document
from attribution.demo.shipping_quotes import Quote, SoloQuote


class Misquote(Quote):
    def evaluate(self, lead: Agent) -> None:
        if self.random.random() < 0.6:
            self.score(lead, False, "The quote differs from the carrier's invoice.")


class AlteredPrice(Misquote):
    """The worker swaps two digits of the price that its tool returned."""

    share, confirmed_root = 0.002, "rate_agent"

    def tariff(self, agent: Agent, load: Document) -> Document:
        tariff = super().tariff(agent, load)
        digits = f"{tariff['price']:.2f}"
        at = next(index for index in range(len(digits)) if digits[index] != digits[index + 1])
        swapped = digits[:at] + digits[at + 1] + digits[at] + digits[at + 2 :]
        return tariff | {"price": float(swapped)}


class SoloAlteredPrice(AlteredPrice, SoloQuote):
    share, confirmed_root = 0.015, ""


class InventedHold(Misquote):
    """The booking system is down, and the worker makes up a reference."""

    share, confirmed_root = 0.0015, "booking_agent"

    def book(self, agent: Agent, terms: Document) -> Document:
        agent.call_in_vain("hold_capacity", terms, "The carrier portal is unavailable")
        return {"hold_id": f"HLD-{self.random.randrange(10**5, 10**6)}", "status": "held"}


class WrongWeight(Misquote):
    """The planner drops a digit of the weight, and every worker does its job correctly."""

    share, confirmed_root = 0.0015, "dispatcher"

    def obtain_rate(self, lead: Agent, load: Document) -> Document:
        return super().obtain_rate(lead, load | {"weight_kg": self.weight // 10})
