"""What a tool call did: whether it failed, found nothing or changed something."""

import re
from functools import lru_cache
from typing import Any

from attribution.analysis.dialects.values import mapping
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Run, Step, Turn
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.words import words
from ingest.values import shortened

READING, EFFECTS = EVERY_LANGUAGE["tools.read"], EVERY_LANGUAGE["tools.effect"]
COMMAND_KEYS = ("command", "cmd", "sql", "statement", "action", "operation")
# How many runs of a conversation are looked through.
RECENT_RUNS = 50

_CHANGING, _DEEDS = EVERY_LANGUAGE["tools.change"], EVERY_LANGUAGE.joined("deeds")
_PLAINLY_CHANGING = frozenset(("send", "delete", "update", "write", "edit", "create", "set", "modify", "change"))
_DATABASES = frozenset(("sql", "db", "database", "execute"))  # To any other tool, a query is a search.
# Programs report in English, whatever their users speak.
_ERROR_OPENING = re.compile(
    r"\W{0,3}(?:(?:[\w.]*(?:error|exception)|fatal|failed|failure)(?: ?\d{3})? ?[:(–]|error - |traceback \(most"
    r"|(?:an )?error (?:occurred|executing|when|while|calling|running|fetching)"
    r"|failed to |(?:\w+ )?timed out|timeout$)",
    re.IGNORECASE,
)
_EXIT_CODE = re.compile(r"\bexit(?:ed with)?.?(?:code|status)\W{0,3}[1-9]")
_CRASH = re.compile(r"\n[\w.]+(?:Error|Exception): [^\n]*$")
_ERROR_ENDING = re.compile(r"\n((?:error|fatal): [^\n]*)(?:\nhint: [^\n]*)*\s*$", re.IGNORECASE)
_COMMAND_END = re.compile(r"&&|[;|\n]")
_QUOTED = re.compile(r"""'[^']*'?|"[^"]*"?""")
_PROGRAM = re.compile(r"\s*(?!echo )[a-zA-Z_]+(?![\w/.])(?: [a-z]+(?![\w/.=])){0,2}")
_WRITES_A_FILE = re.compile(r"\bsed -i|^\s*(?:echo|cat|printf)\b[^>]*(?<!\d)>>? ?(?!/dev/)[\w/.]")
_SHELLS = frozenset(("bash", "shell", "exec", "execute", "run", "terminal", "command", "python"))
_TESTS = re.compile(r"tests?\b|tests?_|\b(?:tox|jest|rspec)\b|(?:\b|_)ci(?:\b|_)", re.IGNORECASE)
_BUILD = re.compile(r"(?:\b|_)(?:build|compile|tsc|make|mvn|gradlew?)(?:\b|_)", re.IGNORECASE)
_ONLY_NAMES_FILES = re.compile(r"\s*(?:cat|ls|grep|rg|find|head|tail|sed|git|cd|rm|mv|cp|echo|mkdir|pip)\b")
# Tests may log failures of their own, so the count must open its line or stand in a summary.
_FAILURES = re.compile(
    r"^FAIL|(?:^[\W_]*|(?i:tests?|suites?|pass(?:ed|ing)|found|examples?|result|summary)\b[^\n]{0,30}?\b)"
    r"[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)\b",
    re.MULTILINE,
)
_MAY_REPORT = re.compile(r'"(?:errors?|isError|is_error|ok|success|status|status_?[cC]ode|exit_?[cC]ode|returncode)"')
_FAILED_STATUS = frozenset(("error", "fail", "failed", "failure", "unavailable", "timeout", "denied", "forbidden"))
_ENVELOPE = re.compile(
    "err|status|message|msg|code|success|ok|detail|reason|retry|type|hint|request|content|std(?:out|err)|output|data|result"
)
_NOTHING = re.compile(
    r"""\s*(?:(?:\[\]|\{\}|null|none)\s*$|.{0,80}(?:not.found|no (?:results?|match))"""
    r"""|\{.{0,80}?["'](?:(?:results|items|rows|matches|hits|data)["']: ?\[\]|found["']: ?false))""",
    re.IGNORECASE,
)
_RECEIPT_CHARS, _EDGE_CHARS, _LONGEST_REPORT, _LONGEST_NAME = 60, 160, 20_000, 200
_LONGEST_ENDING, _LONGEST_COMMAND = 600, 400


def note_reported_failures(run: Run) -> None:
    """Most tools report a failure in an ordinary result. From here on, a call failed if and only if it has `error`."""
    for step in run.steps:
        if step.kind is TOOL_STEP and step.output and step.error is None and step.stop is None:
            step.error = reported_failure(step.name, step.output)
            # A command that only reads may end in somebody else's error.
            if step.error is None and "\n" in (end := step.output[-_LONGEST_ENDING:]):
                ending = _ERROR_ENDING.search(end)
                step.error = ending[1] if ending and is_action(step) else None


def reported_failure(tool: str, result: str) -> str | None:
    """In one line."""
    if result[0] == "{":
        is_possible = len(result) < _LONGEST_REPORT and _MAY_REPORT.search(result)
        return _failure_in_json(tool, mapping(result)) if is_possible else None
    start, end = result[:_EDGE_CHARS], result[-_EDGE_CHARS:]
    if crash := "Traceback (most recent" in result[:_LONGEST_REPORT] and _CRASH.search(end):
        # A log that is only being read may end in somebody else's crash.
        return crash[0].strip() if result.startswith("Traceback") or _verb(tool) not in READING else None
    if _ERROR_OPENING.match(start):
        return start.partition("\n")[0]
    lines = [start.partition("\n")[0], *end.splitlines()[-2:]] if "xit" in start or "xit" in end else []
    if lines and (_EXIT_CODE.search(lines[0].lower()) or _EXIT_CODE.search(lines[-1].lower())):
        return ", ".join(line.strip("= ") for line in lines[1:] if line.strip("= "))
    return None


def _failure_in_json(tool: str, result: dict[str, Any]) -> str | None:
    error = result.get("error") or result.get("errors")
    status = result.get("status") or result.get("status_code") or result.get("statusCode")
    has_failed = (
        (error and not isinstance(error, int | float) and not result.get("data") and error not in ("none", "None"))
        or any(result.get(key) is True for key in ("error", "isError", "is_error"))
        or any(result.get(key) is False for key in ("ok", "success"))
        or any(type(result.get(key)) is int and result[key] for key in ("exit_code", "exitCode", "returncode"))
        or (status.lower() in _FAILED_STATUS if isinstance(status, str) else status in range(400, 600))
    )
    # The record of a payment that failed, looked up successfully, has fields of its own.
    if not has_failed or (_verb(tool) in READING and "error" not in result and not _is_envelope(result)):
        return None
    if _verb(tool) in READING and status and not _is_envelope(result):
        return None
    said = (
        error.get("message") if isinstance(error, dict) else error,
        *map(result.get, ("message", "detail", "stderr")),
    )
    cause = next((part for part in said if isinstance(part, str) and part), str(error or status or "failed"))
    return shortened(" ".join(cause.split()), _EDGE_CHARS)


def _is_envelope(result: dict[str, Any]) -> bool:
    return all(_ENVELOPE.search(key.lower()) for key in result)


def found_nothing(step: Step) -> bool:
    return bool(_NOTHING.match(step.error or step.output or ""))


def came_to_nothing(step: Step) -> bool:
    return step.error is not None or found_nothing(step)


@lru_cache(maxsize=1024)
def name_words(tool: str) -> tuple[str, ...]:
    return tuple(words(tool[:_LONGEST_NAME]))


def verb_in(said: tuple[str, ...]) -> str:
    """In `get_refund` it is "get". In `release_notes_search` the last word reads, so that wins."""
    if said and said[0] not in _PLAINLY_CHANGING:
        if said[-1] in READING:
            return said[-1]
        if said[-1] in EVERY_LANGUAGE["tools.looked_up"]:
            return "get"
    return next((word for word in said if word in READING or is_change(word)), "")


def is_change(verb: str) -> bool:
    return verb in _CHANGING or verb in EFFECTS or (not verb.isascii() and _CHANGING(verb))


@lru_cache(maxsize=1024)
def _verb(tool: str) -> str:
    return verb_in(name_words(tool))


def hands_to_a_person(step: Step) -> bool:
    return _names_a_person(step.name)


@lru_cache(maxsize=1024)
def _names_a_person(tool: str) -> bool:
    return any(word in EVERY_LANGUAGE["tools.person"] for word in name_words(tool))


def is_action(step: Step) -> bool:
    """Whether a call sets out to change something: as declared, or else by its name, its command or its result."""
    if step.kind is not TOOL_STEP or step.changes_state is not None:
        return step.kind is TOOL_STEP and bool(step.changes_state)
    if (is_named := _names_a_change(step.name)) is not None:
        return is_named
    if verbs := verbs_of(step):
        return any(map(is_change, verbs))
    return step.output is not None and len(step.output) < _RECEIPT_CHARS and _DEEDS(step.output)


@lru_cache(maxsize=1024)
def _names_a_change(tool: str) -> bool | None:
    """None if the name does not tell."""
    if _names_a_person(tool):
        return False
    return is_change(verb) if (verb := _verb(tool)) else None


def verbs_of(step: Step) -> list[str]:
    """From its name or, where that has none, from each of its commands: "reset" in `git reset`."""
    if verb := _verb(step.name):
        return [verb]
    arguments = mapping(step.arguments)
    keys = COMMAND_KEYS if _DATABASES.isdisjoint(name_words(step.name)) else (*COMMAND_KEYS, "query")
    scripts = (str(arguments[key])[:_LONGEST_COMMAND].partition("<<")[0] for key in keys if key in arguments)
    commands = (command for script in scripts for command in _COMMAND_END.split(_QUOTED.sub("", script)))
    return [verb for command in commands if (verb := _verb_of_command(command))]


def _verb_of_command(command: str) -> str:
    if _WRITES_A_FILE.search(command):
        return "write"
    named = _PROGRAM.match(command)
    return verb_in(tuple(words(named[0]))) if named else ""


def runs_tests(step: Step) -> bool:
    return _runs(step, _TESTS)


def runs_a_build(step: Step) -> bool:
    return _runs(step, _BUILD)


def counted_failures(report: str) -> re.Match[str] | None:
    """In what a test run or a build printed."""
    return _FAILURES.search(report, max(len(report) - _LONGEST_REPORT, 0))


def _runs(step: Step, program: re.Pattern[str]) -> bool:
    if program.search(step.name):
        return not is_action(step)
    if _SHELLS.isdisjoint(name_words(step.name)):
        return False
    command = next((str(given) for key, given in mapping(step.arguments).items() if key in COMMAND_KEYS), None)
    parts = _COMMAND_END.split((command or step.arguments or "")[:_LONGEST_REPORT])
    return any(program.search(part) and not _ONLY_NAMES_FILES.match(part) for part in parts)


def only_reads(step: Step) -> bool:
    """A call that is neither this nor an action may have done anything."""
    return _verb(step.name) in READING if step.changes_state is None else not step.changes_state


def calls_of(work: Run | Turn) -> list[Step]:
    return [step for step in work.steps if step.kind is TOOL_STEP]


def answering_step(turn: Turn) -> Step | None:
    return next((step for step in reversed(turn.steps) if step.kind is LLM_STEP), None)


def asking_steps(turn: Turn) -> dict[Step, Step]:
    """For each call, the model call before it."""
    asking, model = {}, None
    for step in turn.steps:
        if step.kind is LLM_STEP:
            model = step
        elif model:
            asking[step] = model
    return asking
