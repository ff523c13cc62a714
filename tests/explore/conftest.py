import json
from random import Random

import pytest

from tests.support.spans import agent, llm, tool
from tests.support.storing import store

CUSTOMERS = [
    {"customer": "acme"},
    {"metadata": json.dumps({"customer": "acme"})},
    {"langfuse.trace.metadata.customer": '"Böll & Söhne"'},
    {"customer": ["acme", "<i>=1+1"]},
    {"customer": 42},
    {},
]


@pytest.fixture
def traffic(project):
    """Thirty runs that differ in every dimension, some of them with no value."""
    random, spans = Random(7), []
    for index in range(30):
        own = {
            "user.id": random.choice(["ann", "bo=b", None]),
            "gen_ai.conversation.id": f"chat-{index}" if index % 3 else None,
            **CUSTOMERS[index % len(CUSTOMERS)],
        }
        resource = {"service.name": "desk", "deployment.environment.name": random.choice(["live", "staging"])}
        root = agent(
            random.choice(["desk", "triage"]),
            task="Hello",
            output="Done",
            attributes=own,
            at=index * 60_000,
            resource=resource,
        )
        spans += [root, llm(root, output="Done", tokens=(1000, 0), attributes={"gen_ai.usage.cost": 1.0})]
        if index % 2:
            helper = agent("search", root, task="Look", output="Seen", at=200)
            spans += [helper, llm(helper, output="Seen", tokens=(10, 0), model="homegrown")]
        if index % 5 == 0:
            spans.append(tool("fetch", root, error="timeout", at=2000))
    store(project, *spans)
