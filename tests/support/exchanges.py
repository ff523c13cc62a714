"""Conversations with one agent, as a chat application traces them."""

import json

from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.rules import Rules
from ingest.records import OUTCOME_EVENT
from tests.support.spans import agent, event, llm, records, tool


def exchange(at, request, *calls, answer, tools=(), conversation="chat-1"):
    """One run. Each call is a tool's name, its arguments and its result."""
    offered = {
        "gen_ai.tool.definitions": json.dumps([{"name": name} for name in (*tools, *(call[0] for call in calls))])
    }
    root = agent(
        "helper", task=request, output=answer, at=at * 100_000, attributes={"gen_ai.conversation.id": conversation}
    )
    spans = [root]
    for number, (name, arguments, result) in enumerate(calls):
        spans.append(llm(root, calls=[(name, arguments)], at=1000 * number, attributes=offered))
        spans.append(tool(name, root, arguments=arguments, result=result, at=1000 * number + 500))
    return records(*spans, llm(root, prompt=request, output=answer, at=50_000, attributes=offered))


def complained(run, **said):
    run.events.append(event(OUTCOME_EVENT, run.spans[0], {"verdict": "bad", **said}))
    return run


def analysed(*runs):
    return sorted(analyse_conversations(runs, Rules()), key=lambda analysis: analysis.run.start_ns)


def last_chain(*runs):
    return analysed(*runs)[-1].chain
