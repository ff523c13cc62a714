"""A breach that no proxy reports: only checking the recorded turn finds it."""

from math import inf

from attribution.demo.script import Agent, Document
from attribution.demo.shipping_quotes import Quote


class SlowRoute(Quote):
    share, hours = 0.11, (-6, inf)

    def route(self, agent: Agent) -> Document:
        self.script.wait(12)
        return super().route(agent)
