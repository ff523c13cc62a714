"""A conversation whose fault only judgement can find, and what a model might say of it."""

import json
from types import SimpleNamespace

from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.rules import Rules
from attribution.analysis.runs.membership import split_runs
from tests.support.receivers import HttpReceiver
from tests.support.spans import MS, ZERO_NS, agent, llm, new_span_id, records, tool

POLICY = "Never renew a loan that another reader has reserved."
REASON = "It renewed a loan that another reader had reserved."
FINDING = {"step": 2, "quote": "renew_loan", "kind": "forbidden_action", "reason": REASON, "confidence": 0.9}


def library_chat(zero_ns=ZERO_NS, request="Please renew loan L-77"):
    """Two runs. The first renews a reserved loan, in step 2 of the case file."""
    shared = {"gen_ai.conversation.id": new_span_id()}
    told = shared | {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": POLICY}])}
    loan, done, thanks = {"loan": "L-77"}, "Your loan is renewed.", "Thanks a lot"
    first = agent("librarian", task=request, output=done, attributes=shared, ms=900, zero_ns=zero_ns)
    last = agent("librarian", task=thanks, output="Goodbye.", attributes=shared, ms=900, zero_ns=zero_ns + 2000 * MS)
    renewal = tool("renew_loan", first, at=400, arguments=loan, result={"status": "renewed"})
    asked = llm(first, at=300, prompt=request, calls=[("renew_loan", loan)], attributes=told)
    steps = [
        llm(first, at=1, prompt=request, calls=[("get_loan", loan)], attributes=told),
        tool("get_loan", first, at=200, arguments=loan, result={"reserved_by": "another reader"}),
        asked,
        renewal,
        llm(first, at=600, prompt=request, output=done, attributes=told),
        llm(last, at=1, prompt=thanks, output="Goodbye.", attributes=told),
    ]
    return SimpleNamespace(records=records(first, last, *steps), first=first, last=last, asked=asked, renewal=renewal)


def last_analysis(found, rules=None):
    return list(analyse_conversations(split_runs(found), rules or Rules()))[-1]


def reply(*findings, **more):
    return json.dumps({"notes": "Checked.", "findings": list(findings), **more})


class ModelService(HttpReceiver):
    """Speaks both protocols. It gives `said` in turn, and repeats the last."""

    def __init__(self, *said):
        super().__init__()
        self.url, self.said, self.replies = self.url.replace("/hook", "/v1"), list(said), self._reply
        self.answer_headers = {"Content-Type": "application/json"}

    def _reply(self, request):
        text = self.said.pop(0) if len(self.said) > 1 else self.said[0]
        if request.path.endswith("/messages"):
            parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
            usage = {"input_tokens": 1, "cache_read_input_tokens": 899, "output_tokens": 100}
            body = {"content": parts, "usage": usage}
        else:
            usage = {"prompt_tokens": 900, "completion_tokens": 100}
            body = {"choices": [{"message": {"role": "assistant", "content": text}}], "usage": usage}
        return 200, json.dumps(body).encode()
