"""Finds the agents named in a call or an answer."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

from attribution.analysis.dialects.values import first, mapping, parsed, text
from attribution.analysis.text.words import name_key

_SEPARATORS = re.compile(r"[\W_]+")
_VERB = re.compile(r"(?:transfer|handoff|hand_off|delegate|route|ask|call|consult|invoke|run)(?:_back)?(?:_to)?_(.+)")
_HANDING_TOOL = re.compile(r"transfer|handoff|delegate|dispatch|route|assign|forward|sendmessage|agent|^task$")
_TARGET_KEYS = (
    *("agent_name", "agent", "to_agent", "target_agent", "agent_id", "member_id", "subagent_type"),
    *("worker", "coworker", "assignee", "recipient", "target", "to", "name"),
)
_TASK_KEYS = (
    "task",
    "input",
    "request",
    "instruction",
    "instructions",
    "query",
    "question",
    "prompt",
    "message",
    "reason",
)
_MAX_NAME_WORDS = 4
_MAX_NAME_LENGTH, _MOST_SPACES_IN_A_NAME = 200, 11
_MAX_SCANNED = 4000


def agent_key(name: str) -> str:
    """`name_key` without punctuation, since a tool named after the agent cannot contain any."""
    return _folded(name[:_MAX_NAME_LENGTH])


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    return name_key(_SEPARATORS.sub("", name)) or name


def _key_of(value: Any) -> str | None:
    """None for a value that is no name. Most are prose, which is slow to fold."""
    return _folded(value) if isinstance(value, str) and len(value) < _MAX_NAME_LENGTH else None


def called_agent(tool: str, arguments: str | None, agents: Container[str]) -> str:
    """The key of the agent that a call hands work to. A `transfer_to_savings` that names no agent is just a tool."""
    names, may_hand_over = _read_tool_name(tool[:_MAX_NAME_LENGTH])
    for key in names:
        if key in agents:
            return key
    if may_hand_over:
        target = first(mapping(arguments), _TARGET_KEYS)
        if isinstance(target, str) and agent_key(target) in agents:
            return agent_key(target)
    return ""


@lru_cache(maxsize=1024)
def _read_tool_name(tool: str) -> tuple[tuple[str, ...], bool]:
    """The agent keys that a tool's name could stand for, and whether its arguments could name an agent."""
    key, verb = agent_key(tool), _VERB.fullmatch(_SEPARATORS.sub("_", tool.casefold()))
    return (key, agent_key(verb[1])) if verb else (key,), _HANDING_TOOL.search(key) is not None


def task_in(arguments: Any, target: str) -> str | None:
    """The task in a dispatch's arguments, without the field that names the agent."""
    fields = parsed(arguments)
    if not isinstance(fields, dict):
        return text(arguments) or None
    rest = {key: value for key, value in fields.items() if value not in (None, "") and _key_of(value) != target}
    if len(rest) == 1 and (task := first(rest, _TASK_KEYS)) is not None:
        return text(task)
    return text(rest) if rest else None


def assignments(output: str, agents: Container[str]) -> list[tuple[str, str | None]]:
    """The agents, each with its task, that an output picks: by a JSON value, or by being only a name."""
    if output[:1].isalnum() and (len(output) >= _MAX_NAME_LENGTH or output.count(" ") > _MOST_SPACES_IN_A_NAME):
        return []
    value = parsed(output.removeprefix("```json").strip("`") if output.startswith("```") else output)
    if isinstance(value, str):
        return [(key, None)] if (key := _key_of(value)) and key in agents else []
    found: list[tuple[str, str | None]] = []
    stack = [value]
    while stack:
        holder = stack.pop()
        items = list(holder.values()) if isinstance(holder, dict) else holder
        found += [
            (key, task_in(holder, key) if isinstance(holder, dict) else None)
            for key in map(_key_of, items)
            if key and key in agents
        ]
        stack += [item for item in reversed(items) if isinstance(item, (dict, list))]
    return found


def mentioned(output: str, agents: Container[str]) -> set[str]:
    words = _SEPARATORS.split(output[:_MAX_SCANNED].casefold())
    phrases = ("".join(words[at : at + size]) for size in range(1, _MAX_NAME_WORDS + 1) for at in range(len(words)))
    return {phrase for phrase in phrases if phrase in agents}
