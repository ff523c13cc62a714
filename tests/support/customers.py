"""A shop's chats with its customers, one trace for each message."""

import time

from tests.support.spans import MS, agent, llm, tool


def exchange(conversation, position, request, answer, *calls, user="", env="", hours_ago=1):
    """The spans of one run. Each call is a tool's name, its arguments and its result."""
    ids = {"gen_ai.conversation.id": conversation or None, "user.id": user or None}
    resource = {"deployment.environment.name": env} if env else {}
    zero_ns = time.time_ns() - (hours_ago * 3600 - position * 60) * 1000 * MS
    root = agent(
        "clerk",
        task=request,
        output=answer,
        attributes=ids,
        ms=1000 * len(calls) + 2000,
        zero_ns=zero_ns,
        resource=resource,
    )
    spans = [root]
    for index, (name, arguments, result) in enumerate(calls):
        spans.append(llm(root, prompt=request, calls=[(name, arguments)], at=1000 * index + 10, tokens=(900, 20)))
        spans.append(tool(name, root, arguments=arguments, result=result, at=1000 * index + 500))
    return [*spans, llm(root, prompt=request, output=answer, at=1000 * len(calls) + 1000, tokens=(1000, 50))]


def repair_chat(conversation, quoted="84.25", **options):
    """Three runs. The second quotes a price, which the tool gave as 84.25."""
    price = ("get_quote", {"bike": "B-417"}, {"bike": "B-417", "amount": 84.25, "currency": "EUR"})
    return [
        exchange(conversation, 0, f"Hello, this is about {conversation}.", "Hello! How can I help?", **options),
        exchange(
            conversation, 1, "What will B-417 cost to mend?", f"The amount is **{quoted} EUR**.", price, **options
        ),
        exchange(conversation, 2, "Thank you, that is all.", "You are welcome.", **options),
    ]
