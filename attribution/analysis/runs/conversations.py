"""Tells which traces of one conversation continue each other, and which answer a new request."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from attribution.analysis.dialects.values import equal, parsed, spellings
from attribution.analysis.model import LLM_STEP, Run, Step
from attribution.analysis.runs.naming import agent_key, assignments, called_agent

# Shorter texts, such as "yes" or a city, recur by chance.
_MIN_HANDED_LENGTH = 16
# A trace can take up the output of any of this many before it, since workers run in parallel.
_LOOK_BACK = 16
_USER_SPEAKS = re.compile(r"^\W{0,4}(?:user|human|customer)\W{0,4}:", re.I | re.M)


@dataclass(slots=True)
class _Part:
    trace_id: str
    agent: str
    heard: list[str]  # The newest message that it was given.
    said: str
    called: list[tuple[str, str]]  # The calls that its last reply asked for.
    start_ns: int
    tools: list[Step]  # Any of these may have called an agent without passing the trace on.


def continuations(runs: list[Run]) -> Iterator[tuple[str, str]]:
    """Pairs of traces that belong to one run. Takes one conversation's single-agent traces, each read alone."""
    # Keyed by the agent that took the request. A new request to that agent closes its earlier run.
    open_runs: dict[str, deque[_Part]] = {}
    for run in sorted(runs, key=lambda run: (run.start_ns, run.run_id)):
        if not run.turns:
            continue
        part = _part(run)
        for opener in list(reversed(open_runs))[:_LOOK_BACK]:
            members = open_runs[opener]
            if any(_continues(earlier, part) for earlier in _since_last_turn(members, part.agent, opener)):
                yield members[-1].trace_id, part.trace_id
                members.append(part)
                break
        else:
            open_runs.pop(part.agent, None)
            open_runs[part.agent] = deque([part], maxlen=_LOOK_BACK)


def _since_last_turn(members: deque[_Part], agent: str, opener: str) -> Iterator[_Part]:
    for earlier in reversed(members):
        if earlier.agent != agent:
            yield earlier
        if earlier.agent == opener:
            return


def _part(run: Run) -> _Part:
    first, last = run.turns[0], run.turns[-1]
    prompt = first.steps[0].prompt() if first.steps else []
    heard = [first.input or "", prompt[-1].text if prompt else ""]
    called = [(request.name, request.arguments) for step in last.steps[-1:] for request in step.requests]
    tools = [step for step in run.steps if step.kind is not LLM_STEP]
    return _Part(run.run_id, agent_key(first.agent), heard, last.output or "", called, run.start_ns, tools)


def _continues(earlier: _Part, later: _Part) -> bool:
    agents = {later.agent}
    if assignments(earlier.said, agents) or any(called_agent(*call, agents) for call in earlier.called):
        return True
    waiting = (step for step in earlier.tools if step.span.start_ns <= later.start_ns <= step.span.end_ns)
    if any(called_agent(step.name, step.arguments, agents) for step in waiting):
        return True
    texts = [text for text in _texts(earlier.said) if len(text) >= _MIN_HANDED_LENGTH]
    handed = {spelling for text in texts for spelling in spellings(text)}
    for heard in filter(None, later.heard):
        if equal(parsed(heard), parsed(earlier.said)):
            return True
        for text in handed:
            _, found, rest = heard.rpartition(text)
            if found and not _USER_SPEAKS.search(rest):
                return True
    return False


def _texts(output: str) -> list[str]:
    fields = parsed(output)
    values = fields.values() if isinstance(fields, dict) else ()
    return [output, *(value for value in values if isinstance(value, str) and " " in value)]
