"""Conversations of a library's help desk, and a contract on its conduct."""

from tests.support.spans import ZERO_NS, agent, llm, tool

ONLY_OPEN_LOANS = {
    "name": "only-open-loans-are-renewed",
    "tool": "renew_loan",
    "given": {"loan": 'last("get_loan", loan_id=args.loan_id).result'},
    "require": 'loan.state == "open"',
}
LOOK_FIRST = {"name": "look-first", "tool": "renew_loan", "require": 'any(c.tool == "get_loan" for c in calls)'}


def desk_document(*conduct, **keys):
    return {"id": "desk", "version": 1, "worker": "desk", "conduct": list(conduct), **keys}


def looked_up(state="open", loan_id="L1"):
    return "get_loan", {"loan_id": loan_id}, {"state": state}


def renewed(loan_id="L1", **more):
    return "renew_loan", {"loan_id": loan_id, **more}, {"renewed": True}


def desk_runs(*runs, conversation="talk", request="Yes, please.", zero_ns=ZERO_NS):
    """Takes each run's calls as (tool, arguments, result). Gives each run's spans: turn, model call, tool calls."""
    found = []
    for number, calls in enumerate(runs):
        known = {"gen_ai.conversation.id": conversation}
        turn = agent(
            "desk", task=request, output="Here you are.", attributes=known, at=number * 100_000, zero_ns=zero_ns
        )
        steps = [
            tool(name, turn, arguments=arguments, result=result, at=10 + 2 * place, ms=1)
            for place, (name, arguments, result) in enumerate(calls)
        ]
        found.append([turn, llm(turn, at=1, ms=1), *steps])
    return found
