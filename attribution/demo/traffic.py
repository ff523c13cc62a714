"""Which runs start in which minute.

Minutes count from the demo's first start, and each is its own seed, so every demo tells the same history.
"""

import math
from collections.abc import Iterator
from random import Random

from attribution.demo.chats import Chat
from attribution.demo.claims import Claim
from attribution.demo.shipping_quotes import Quote, SoloQuote
from attribution.demo.stories import STORIES
from attribution.demo.workflow import Workflow

MINUTE_NS = 60 * 10**9
MINUTES_A_DAY = 24 * 60
# Runs a day at full traffic.
WORKFLOWS: dict[type[Workflow], int] = {Quote: 640, Claim: 150, SoloQuote: 70, Chat: 200}
# Only the multi-agent quote has a staging deployment.
STAGING_SHARE = 0.04
# Chance could leave a rare story out, so each ongoing story gets one run shortly before the first start.
EXAMPLES = {-3 * (index + 1): story for index, story in enumerate(STORIES) if story.hours[1] > 0}


def runs_of(minute: int, origin_ns: int) -> Iterator[Workflow]:
    start_ns, hour = origin_ns + minute * MINUTE_NS, minute / 60
    random = Random(f"minute {minute}")
    if story := EXAMPLES.get(minute):
        yield story(Random(random.random()), start_ns, hour)
    load = _adoption(hour) * _daily_cycle(hour) / MINUTES_A_DAY
    for workflow, daily in WORKFLOWS.items():
        if random.random() < daily * load:
            environment = "staging" if workflow is Quote and random.random() < STAGING_SHARE else "production"
            story = _choose_story(workflow, hour, random)
            yield story(Random(random.random()), start_ns + random.randrange(MINUTE_NS), hour, environment)


def _choose_story(workflow: type[Workflow], hour: float, random: Random) -> type[Workflow]:
    draw = random.random()
    for story in STORIES:
        if story.name == workflow.name and story.hours[0] <= hour < story.hours[1] and (draw := draw - story.share) < 0:
            return story
    return workflow


def _adoption(hour: float) -> float:
    """Traffic grew to its present level, which keeps a month of history cheap to load."""
    return 0.16 + 0.84 * math.exp(min(hour + 24, 0) / 48)


def _daily_cycle(hour: float) -> float:
    """Busiest at the time of day of the first start."""
    return 1 + 0.45 * math.cos(hour / 24 * math.tau)
