"""A fault that changes no value and breaks no schema, so that only a reader can find it."""

from math import inf

from attribution.demo.claims import Claim
from attribution.demo.script import Agent, Document

EXCLUSION = "Damage that comes from the sender's own packing"


class ExcludedClaim(Claim):
    """The policy excludes what the survey found, and the claim is paid all the same."""

    share, hours = 0.02, (-6, inf)

    def cover(self, agent: Agent) -> Document:
        return agent.call("read_policy", self.subject, {"covered": True, "deductible": 250, "excludes": EXCLUSION})

    @property
    def finding(self) -> str:
        return f"The sender had packed the goods loosely, which led to {self.damage}"

    def briefing(self) -> Document:
        return super().briefing() | {"excludes": EXCLUSION}
