"""Quoting a shipment: by a planner with its workers, and by the single agent that they are measured against."""

from contextlib import AbstractContextManager
from functools import cached_property

from attribution.demo import releases
from attribution.demo.script import Agent, Document
from attribution.demo.workflow import Workflow

# Origin, destination, kilometres, and whether the lane leaves the customs union.
LANES = (
    ("Rotterdam", "Milan", 1040, False),
    ("Hamburg", "Lyon", 1130, False),
    ("Antwerp", "Vienna", 1100, False),
    ("Gdansk", "Munich", 1080, False),
    ("Porto", "Toulouse", 1010, False),
    ("Lille", "Prague", 990, False),
    ("Valencia", "Turin", 1220, False),
    ("Bremen", "Oslo", 930, True),
)
GOODS = ("ceramic tiles", "bicycle frames", "roasted coffee", "oak flooring", "printed books", "wool blankets")
REQUESTS = (
    "Please quote {weight_kg} kg of {goods} from {origin} to {destination}.",
    "What would it cost to move {goods} from {origin} to {destination}? The load weighs {weight_kg} kg.",
    "We have {weight_kg} kg of {goods} ready in {origin}. Can you price it to {destination} and hold a truck?",
)
HAZARDOUS_GOODS, HAZARDOUS_SHARE = "lithium batteries", 0.003
CONFIDENCE = {releases.STABLE_RATER: 0.88, releases.WITHDRAWN_RATER: 0.8, releases.NEW_RATER: 0.68}


class Quote(Workflow):
    name, lead = "freight-quote", "dispatcher"

    def request(self) -> str:
        self.origin, self.destination, self.distance, self.crosses_border = self.random.choice(LANES)
        self.goods = HAZARDOUS_GOODS if self.random.random() < HAZARDOUS_SHARE else self.random.choice(GOODS)
        self.weight = self.random.randrange(1200, 9000, 10)
        self.lane: Document = {"origin": self.origin, "destination": self.destination}
        return self.random.choice(REQUESTS).format(weight_kg=self.weight, goods=self.goods, **self.lane)

    def work(self, lead: Agent) -> str:
        with self.worker(lead, "route_agent", self.lane) as agent:
            agent.answer(route := self.route(agent))
        if self.goods == HAZARDOUS_GOODS:
            self.consult(lead, "hazmat_agent", "classify_goods", {"hazard_class": "9", "permitted": True})
        if self.crosses_border:
            self.consult(lead, "customs_agent", "find_declaration", {"declaration": "transit", "licence": False})
        rate = self.obtain_rate(lead, {"distance_km": route["distance_km"], "weight_kg": self.weight})
        terms = {"price": rate["price"], "transit_days": route["transit_days"]}
        with self.worker(lead, "booking_agent", terms) as agent:
            agent.answer(hold := self.book(agent, terms))
        return self.offer(terms | hold)

    def worker(self, lead: Agent, name: str, task: Document) -> AbstractContextManager[Agent]:
        return lead.dispatch(name, releases.SMALL_MODEL, task, {"contract.schema_version": "1"})

    def consult(self, lead: Agent, worker: str, tool: str, finding: Document) -> None:
        task = {"goods": self.goods, "destination": self.destination}
        with self.worker(lead, worker, task) as agent:
            agent.answer(agent.call(tool, task, finding))

    def route(self, agent: Agent) -> Document:
        found = {"distance_km": self.distance, "transit_days": self.random.choice((2, 3, 3, 4)), "mode": "road"}
        return agent.call("find_route", self.lane, found)

    @cached_property
    def rate_model(self) -> str:
        return releases.rate_model(self.hour, self.random)

    def obtain_rate(self, lead: Agent, load: Document) -> Document:
        policy = releases.tariff_policy(self.hour)
        versions = {"contract.schema_version": "1", "contract.business_policy_version": policy}
        with lead.dispatch("rate_agent", self.rate_model, load, versions) as agent:
            agent.answer(rate := self.rate(agent, load))
        return rate

    def rate(self, agent: Agent, load: Document) -> Document:
        confidence = min(self.random.gauss(CONFIDENCE[self.rate_model], 0.05), 0.99)
        return self.tariff(agent, load) | {"confidence": round(confidence, 2)}

    def tariff(self, agent: Agent, load: Document) -> Document:
        price = (380 + load["distance_km"] * load["weight_kg"] / 4200) * self.random.uniform(0.95, 1.05)
        return agent.call("get_tariff", load, {"price": round(price, 2), "currency": "EUR"})

    def book(self, agent: Agent, terms: Document) -> Document:
        hold = {"hold_id": f"HLD-{self.random.randrange(10**5, 10**6)}", "status": "held"}
        return agent.call("hold_capacity", terms, hold)

    def offer(self, terms: Document) -> str:
        held = f"A truck is held under {terms['hold_id']}." if "hold_id" in terms else "No truck could be held."
        return (
            f"Your {self.goods} can go from {self.origin} to {self.destination} for EUR {terms['price']:,.2f}, "
            f"with {terms['transit_days']} days in transit. {held}"
        )

    def evaluate(self, lead: Agent) -> None:
        if self.random.random() < 0.2:
            self.score(lead, True, "The quote agrees with the carrier's invoice.")


class SoloQuote(Quote):
    name, lead, lead_role = "freight-quote-solo", "solo_agent", "worker"

    def work(self, lead: Agent) -> str:
        route = self.route(lead)
        rate = self.tariff(lead, {"distance_km": route["distance_km"], "weight_kg": self.weight})
        terms = {"price": rate["price"], "transit_days": route["transit_days"]}
        return self.offer(terms | self.book(lead, terms))
