"""Fingerprints of an agent's instructions and tools, which change with an edit and not with the request."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from hashlib import blake2b
from itertools import pairwise

from attribution.analysis.dialects.tools import FIRST_ENTRY_KEY, LIST_KEYS
from attribution.analysis.model import LLM_STEP, Run, Step, Turn
from attribution.analysis.text.dates import MONTHS, WEEKDAYS
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.names import extract_names
from attribution.analysis.text.values import Kind, extract_values
from attribution.analysis.text.words import sentences

INSTRUCTIONS, TOOLS = FINGERPRINTED = ("instructions_version", "tools_version")
VARIES = "…"
START, END = "start", "end"

# A stretch that was seen to vary by request, as the digests of the lines on either side of it.
Gap = tuple[str, str]
EVERYTHING: Gap = START, END

_INSERTED, _REQUEST_DATA = EVERY_LANGUAGE["inserted_text"], EVERY_LANGUAGE["request_data"]
_TAGGED = re.compile(r"<([\w -]{1,40})[^<>]{0,200}>.*?</\1>", re.DOTALL)
_HEADING = re.compile(r"#{1,6} .{1,60}|\W{0,3}[^\W\d][\w ']{1,50}\W{0,2}[:：]\W{0,2}|[A-Z][A-Z _]{3,40}")
_LABELLED = re.compile(r"\W{0,4}([^\W\d][\w ']{0,30})\W{0,2}[:：=] ?(?=\S)")
_RULER = re.compile(r"[-=_*`~\"]{3,}\w*")
_CALENDAR = re.compile(rf"\b(?:{'|'.join(word.title() for word in (*WEEKDAYS, *MONTHS) if len(word) > 3)})\b")
_BLANKS = re.compile(rf"{VARIES}(?:[\s,.@/-]*(?:at |T|UTC|GMT)?{VARIES})+")
_MOST_CHARS, _MOST_LABEL_WORDS = 100_000, 4
_TOOL_KEYS = (FIRST_ENTRY_KEY, *LIST_KEYS)


def add_fingerprints(run: Run, gaps: dict[tuple[str, str], frozenset[Gap]]) -> None:
    """`gaps` are by agent and dimension."""
    for turn in run.turns:
        if call := _first_call(turn):
            instructions, tools = _instructions(call), _tools(turn, call)
            if instructions:
                turn.versions.instructions_version = _version(instructions, gaps.get((turn.agent, INSTRUCTIONS)))
            if tools:
                turn.versions.tools_version = _version(tools, gaps.get((turn.agent, TOOLS)))


@lru_cache(maxsize=256)
def _version(template: tuple[str, ...], gaps: frozenset[Gap] | None) -> str:
    return fingerprint(without_gaps(template, gaps or frozenset()))


def _first_call(turn: Turn) -> Step | None:
    for step in turn.steps:
        if step.kind is LLM_STEP:
            return step
    return None


def template_of(turn: Turn, dimension: str) -> tuple[str, ...]:
    """Line by line, with what varies by request left out. Empty where it was not recorded."""
    if (call := _first_call(turn)) is None:
        return ()
    return _tools(turn, call) if dimension == TOOLS else _instructions(call)


def _instructions(call: Step) -> tuple[str, ...]:
    prompt = call.prompt()
    return _template(prompt[0].text[:_MOST_CHARS]) if prompt and prompt[0].role == "system" else ()


def _tools(turn: Turn, call: Step) -> tuple[str, ...]:
    """Tools may be defined once on the agent's span, for all its calls that list none."""
    is_listed = not call.span.attributes.keys().isdisjoint(_TOOL_KEYS) or LIST_KEYS[0] in turn.span.attributes
    if not (is_listed or call.requests):
        return ()
    return tuple(sorted([_tool_line(tool.name, tool.description, tool.parameters) for tool in call.tool_definitions()]))


@lru_cache(maxsize=512)
def _tool_line(name: str, description: str, parameters: str) -> str:
    line = " ".join(f"{name}: {description} {parameters}"[:_MOST_CHARS].split()).rstrip(":")
    return _blanked(line, [(value.start, value.end) for value in extract_values(line) if value.kind is Kind.DATE])


@lru_cache(maxsize=64)
def _template(text: str) -> tuple[str, ...]:
    text = _TAGGED.sub(
        lambda block: f"<{block[1]}>{VARIES}" if _INSERTED(block[1].replace("_", " ")) else block[0], text
    )
    lines: list[str] = []
    skipping = closer = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if skipping and not closer and _RULER.fullmatch(line) and skipping == "opened":
            closer = line[:3]
        elif skipping and not (line.startswith(closer) if closer else _ends_inserted_text(line)):
            skipping = "within"
        else:
            labelled = _LABELLED.match(line)
            inserts = _introduces_inserted_text(line, labelled)
            skipping, closer = "opened" if inserts else "", ""
            if labelled and (inserts or _is_request_data(labelled[1])):
                lines.append(f"{labelled[0]}{VARIES}")
            else:
                lines += [_without_particulars(match[0].strip()) for match in sentences(line)]
    return tuple(lines)


def _introduces_inserted_text(line: str, labelled: re.Match[str] | None) -> bool:
    """As "Context:", "## Retrieved documents" and "Context information is below." do."""
    if labelled and len(labelled[1].split()) <= _MOST_LABEL_WORDS:
        return _INSERTED.ends(labelled[1])
    if _HEADING.fullmatch(line):
        return _INSERTED.ends(line.strip("#*:： "))
    return line.endswith((":", "：", "below.")) and _INSERTED(line[-80:])


def _ends_inserted_text(line: str) -> bool:
    """Inserted text has headings of its own, so only one that announces instructions can end it."""
    return (
        len(line) < 60
        and bool(_HEADING.fullmatch(line) or _LABELLED.match(line))
        and EVERY_LANGUAGE["instructing"](line.partition(":")[0])
    )


def _is_request_data(label: str) -> bool:
    return len(label.split()) <= _MOST_LABEL_WORDS and _REQUEST_DATA.ends(label.replace("_", " "))


@lru_cache(maxsize=4096)
def _without_particulars(sentence: str) -> str:
    """Blanks dates, ids and names. Plain numbers stay, since "30 days" becoming "14 days" is a real edit."""
    values = [
        value
        for value in extract_values(sentence)
        if value.kind is not Kind.NUMBER or (value.text.isdigit() and len(value.text) > 4)
    ]
    names = [name for name in extract_names(sentence) if not name.text.isupper()]
    places = [(value.start, value.end) for value in (*values, *names)] + [
        day.span() for day in _CALENDAR.finditer(sentence)
    ]
    return _blanked(sentence, places)


def _blanked(text: str, places: Iterable[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in sorted(places):
        kept += [text[position:start], VARIES]
        position = max(position, end)
    return _BLANKS.sub(VARIES, "".join([*kept, text[position:]]))


def fingerprint(lines: Sequence[str]) -> str:
    return _digest("\n".join(lines))[:7] if lines else ""


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


def without_gaps(lines: Sequence[str], gaps: Set[Gap]) -> list[str]:
    if not gaps:
        return list(lines)
    digests = [START, *map(_digest, lines), END]
    dropped: set[int] = set()
    for before, after in gaps:
        if before in digests and after in digests[(start := digests.index(before) + 1) :]:
            dropped.update(range(start, digests.index(after, start)))
    return [line for place, line in enumerate(lines, 1) if place not in dropped]


def find_gaps(templates: Sequence[Sequence[str]]) -> set[Gap]:
    """The stretches in which most templates differ. A line that one edit changed is still shared by many."""
    shared = {
        line for line in set().union(*templates) if 3 * sum(line in lines for lines in templates) >= len(templates)
    }
    gaps = set()
    for lines in templates:
        steady = [
            (0, START),
            *((place, _digest(line)) for place, line in enumerate(lines, 1) if line in shared),
            (len(lines) + 1, END),
        ]
        gaps |= {(before, after) for (start, before), (end, after) in pairwise(steady) if end > start + 1}
    return gaps
