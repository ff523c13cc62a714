"""Conversations whose model calls repeat their instructions and all that was said."""

import json

from tests.support.spans import agent, llm

FILLER = " and so on" * 110


def message(text, role="user"):
    return {"role": role, "parts": [{"type": "text", "content": f"{text}{FILLER}"}]}


def calls(*said, instructions="Be brief", conversation="talk", **options):
    """For each thing said, a trace of a turn and its model call. The turn's workflow is `turn0`, `turn1` and so on."""
    traces = []
    for number in range(len(said)):
        root = agent(f"turn{number}", at=100 * number, attributes={"session.id": conversation}, **options)
        prompt = {
            "session.id": conversation,
            "gen_ai.system_instructions": f"{instructions}{FILLER}",
            "gen_ai.input.messages": json.dumps([message(text) for text in said[: number + 1]]),
        }
        traces.append([root, llm(root, output=f"reply{number}", attributes=prompt)])
    return traces
