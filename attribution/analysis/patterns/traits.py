"""What a run did, in terms that other runs can share."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

from attribution.analysis.calls import RECENT_RUNS, calls_of, found_nothing, is_action
from attribution.analysis.detectors.catalogue import DETECTORS
from attribution.analysis.detectors.values import doubtful_values
from attribution.analysis.dialects.retrieval import document_names
from attribution.analysis.dialects.values import mapping
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Analysis, Basis, Finding
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Run, Step

# Stored with every run's traits, to tell a run with none from one whose traits were never computed.
READ = ""
MOST_TRAITS = 100
# These restate a call or an answer, or follow from the outcome itself.
_UNTELLING = frozenset(
    ("action", "answer", "early_work", "handed_over", "refused_action", "failed_call", "failed_evaluation")
)
# Doubtful values cost twice as much as all other leads together, and an evaluator may pass every run.
_LEADS = [one.find for one in DETECTORS if one.on_demand and one.find is not doubtful_values]
_PART_CHARS = 100
_STATUS = r"(?:^|(?:http|status|code|error)\W{0,3})[45]\d\d\b"
_INSTANCE = re.compile(
    rf"""({_STATUS})|(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`)|[^\s(),;]*(?:[\d@\\]|/\S*[/.])[^\s(),;]*(?<![.:])""",
    re.IGNORECASE,
)
_BLANKS = re.compile(r"…(?:[\s,:.-]*…)+")
_OPENING = re.compile(r"^\W*error[\]:\s-]+", re.IGNORECASE)


class Sort(StrEnum):
    """In order of preference, where the same runs have two traits."""

    ERROR = "error"
    DOCUMENT = "document"
    FINDING = "finding"
    LEAD = "lead"  # A finding that is sought only in a run with an outcome.
    NOTHING = "nothing"
    ACTION = "action"
    SEQUENCE = "sequence"
    CALL = "call"
    FAILURE = "failure"


class Trait(NamedTuple):
    sort: Sort
    agent: str
    tool: str
    detail: str = ""  # The error's text, the document, the finding's kind, or the tool that came before.

    @classmethod
    def read(cls, text: str) -> "Trait":
        sort, *parts = text.split("\t")
        return cls(Sort(sort), *parts)


@lru_cache(maxsize=8192)
def written(sort: Sort, agent: str, tool: str, detail: str = "") -> str:
    """A trait as it is stored and compared."""
    return "\t".join(
        (sort, *(part.replace("\t", " ").replace("\0", "") for part in (agent, tool[:_PART_CHARS], detail)))
    )


def run_traits(analysis: Analysis) -> list[str]:
    """This run's traits alone. A good run also gets leads, so that it can be compared with bad ones."""
    is_good = analysis.outcome is not None and not analysis.outcome.bad
    return sorted({READ, *_own(analysis), *(_leads(analysis.run) if is_good else ())})


def conversation_traits(analysis: Analysis) -> list[str]:
    """The traits of a bad run, and of its conversation's earlier runs in the same workflow."""
    found, earlier = {READ, *_leads(analysis.run)}, analysis
    for _ in range(RECENT_RUNS):
        if earlier.run.workflow == analysis.run.workflow:
            found.update(_own(earlier))
        if earlier.previous is None:
            break
        earlier = earlier.previous
    return sorted(found)


def suspect_trait(suspect: Finding) -> str:
    """The trait that the suspect step stands for. An answer, which every run has, stands for none."""
    if (step := suspect.step) and step.kind is TOOL_STEP:
        return written(Sort.ACTION if is_action(step) else Sort.CALL, suspect.turn.agent, step.name)
    return next(_of_findings(Sort.LEAD, [suspect]), READ)


def error_wording(step: Step) -> str:
    """The error without ids, figures, paths, quotations or the call's own arguments."""
    text = excerpt(step.error or "", 2 * _PART_CHARS)
    given = (
        value for value in mapping(step.arguments).values() if isinstance(value, str) and 2 < len(value) < len(text)
    )
    for value in sorted(given, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", text) if value in text else text
    text = _BLANKS.sub("…", _INSTANCE.sub(lambda match: match[1] or "…", text))
    return excerpt(_OPENING.sub("", text), _PART_CHARS).rstrip(".")


def _own(analysis: Analysis) -> list[str]:
    found = (*_of_findings(Sort.FINDING, analysis.findings), *_of_calls(analysis.run))
    return list(dict.fromkeys(found))[:MOST_TRAITS]


def _leads(run: Run) -> Iterator[str]:
    return _of_findings(Sort.LEAD, (found for find in _LEADS for found in find(run)))


def _of_findings(sort: Sort, findings: Iterable[Finding]) -> Iterator[str]:
    # Only rules count, since a model reads mostly bad runs and so its findings would always stand out.
    for found in findings:
        if found.basis is Basis.RULE and found.kind not in _UNTELLING:
            tool = found.step.name if found.step and found.step.kind is TOOL_STEP else ""
            yield written(sort, found.turn.agent, tool, found.kind)


def _of_calls(run: Run) -> Iterator[str]:
    latest: dict[str, str] = {}
    for agent, steps in (*((turn.agent, calls_of(turn)) for turn in run.turns), ("", run.loose_steps)):
        for step in steps:
            if step.kind is not TOOL_STEP:
                continue
            yield written(Sort.ACTION if is_action(step) else Sort.CALL, agent, step.name)
            before = latest[agent] if agent in latest else _call_before(run, agent)
            yield written(Sort.SEQUENCE, agent, step.name, before[:_PART_CHARS])
            latest[agent] = step.name
            if step.error is not None:
                yield written(Sort.FAILURE, agent, step.name)
                if (wording := error_wording(step)).strip("… "):
                    yield written(Sort.ERROR, agent, step.name, wording)
            elif len(step.output or "") < 2 * _PART_CHARS and found_nothing(step):
                yield written(Sort.NOTHING, agent, step.name)
            yield from (written(Sort.DOCUMENT, agent, "", name) for name in document_names(step.span))


def _call_before(run: Run, agent: str) -> str:
    """The agent's last tool in the conversation's earlier runs. A recorded prompt shows it without reading them."""
    if not run.conversation_id:
        return ""
    thoughts = (step for turn in run.turns if turn.agent == agent for step in turn.steps if step.kind is LLM_STEP)
    if (opening := next(thoughts, None)) and (prompt := opening.prompt()):
        earlier_messages = dropwhile(lambda message: message.role != "user", reversed(prompt))
        if not (names := [call.name for message in earlier_messages for call in reversed(message.requests)]):
            return ""
        # A history that agents share also holds the calls of the others.
        own = opening.offered_tools() or names
        return next((name for name in names if name in own), "")
    for earlier in reversed(run.conversation[-RECENT_RUNS:-1]):
        if calls := [step for turn in earlier.turns if turn.agent == agent for step in calls_of(turn)]:
            return calls[-1].name
    return ""
