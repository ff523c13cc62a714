"""Conversations with one agent, as a chat application traces them."""

import json
import random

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


def tangled_conversation(name, seed):
    """Runs in a seeded order, whose verdicts turn on each other in all the ways that they can."""
    chance = random.Random(f"{name}{seed}")
    lookup = ("get_invoice", '{"id": "A1"}', '{"total": "$4,812.50"}')
    stories = [
        ("What do I owe?", [lookup], "You owe $4,182.50."),
        ("Say that again?", [], "You owe $4,182.50."),
        ("Which parcel?", [("get_parcel", "{}", '{"parcel": "ZX-48213-QK"}')], "It is on its way."),
        ("And its number?", [], "Your parcel is ZX-48213-QK."),
        ("Cancel it.", [("cancel_order", '{"id": "A1"}', '{"ok": true}')], "Done."),
        ("Is it off?", [], "I have cancelled your order."),
        ("Thanks.", [], "You are welcome."),
    ]
    stories = stories[:2] + chance.choices(stories, k=5) if name == "a" else chance.choices(stories, k=7)
    runs = [
        exchange(at, request, *calls, answer=answer, tools=["get_parcel", "cancel_order"], conversation=name)
        for at, (request, calls, answer) in enumerate(stories)
    ]
    complained(chance.choice(runs))
    outran, late = chance.sample(runs, 2)
    complained(outran, scope="conversation").events[-1].time_ns = late.spans[0].start_ns + 1
    return runs


def analysed(*runs):
    return sorted(analyse_conversations(runs, Rules()), key=lambda analysis: analysis.run.start_ns)


def last_chain(*runs):
    return analysed(*runs)[-1].chain
