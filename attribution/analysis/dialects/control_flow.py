"""Tells a failure from the exceptions and marks by which frameworks hand over, wait, cancel or block."""

import re
from collections.abc import Iterator

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.content import event_fields
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import label
from attribution.analysis.model import StopKind
from ingest.records import Span

# Each matches the start of an exception's type or message. The key None means that work goes on elsewhere.
_RAISED = {
    None: r"(?:Parent)?Command\(|(?:ParentCommand|GraphBubbleUp|StopAgentRun|MiddlewareTermination|WorkflowDone"
    r"|Skip(?:ModelRequest|ToolExecution|ToolValidation)|(?:Agent)?Hand[oO]ff(?:Signal|Exception|Requested))\b",
    StopKind.WAITING: r"Interrupt\(|\{\s*\"(?:id\":\s*\"\w+\",\s*\")?value\":.*\"resumable\""
    r"|(?:GraphInterrupt|NodeInterrupt(?:edError)?|InterruptException|ApprovalRequired|CallDeferred"
    r"|UserInputRequiredException|WaitingForEvent|HumanFeedbackPending)\b",
    StopKind.CANCELLED: r"(?:Cancell?edError|GeneratorExit|KeyboardInterrupt|(?:APIUser)?AbortError|ResponseAborted"
    r"|RunCancelled(?:Exception)?|WorkflowCancelledByUser|WorkflowInterrupted|GraphDrained|ClientDisconnect"
    r"|(?:Cancellation|OperationCanceled)Exception|context canceled|Th(?:is|e) operation was aborted"
    r"|Request was aborted)\b",
    StopKind.GUARDRAIL: r"(?:\w*GuardrailTripwireTriggered|(?:Input|Output)CheckError|GuardrailRaisedException|TripWire"
    r"|PIIDetectionError|Guardrail tripwire triggered|Guardrail \w+ triggered tripwire)\b",
}
_PATTERNS = {kind: re.compile(rf"[\s(\[]*(?:\w+\.)*(?:{pattern})", re.S) for kind, pattern in _RAISED.items()}
_MARKS = {"pydantic_ai.tool.deferral.name": StopKind.WAITING, "strands.cancellation.type": StopKind.CANCELLED}
MARK_KEYS = tuple(_MARKS)
FINISH_REASONS = {
    **dict.fromkeys(("abort", "aborted", "cancelled"), StopKind.CANCELLED),
    "guardrail_intervened": StopKind.GUARDRAIL,
}
_ASKS_APPROVAL = ("This tool call requires confirmation", "ToolApprovalItem(")
_REFUSAL = re.compile(r"block|violat|validation failed|trigger|reject", re.I)
_GUARDRAIL_NAME = re.compile(r"""['"]guardrail['"]: ['"]([^'"]{1,200})""")
_SPAN_ERROR = re.compile(r"\{'message': '([^']*)', 'data': (.*)\}", re.S)
_FRAME = re.compile(r"Traceback \(most recent call last\)|\n\s+at \S|\n\s+File \"")
TIMEOUT = re.compile(r"time.?out|timed out|deadline.?exceeded", re.I)
_MAX_ERROR_LENGTH = 500


def control_flow(node: Node) -> tuple[bool, StopKind | None]:
    """Whether a span ended by control flow, and the stop that this means, if any."""
    span = node.span
    for key, mark in _MARKS.items():
        if key in span.attributes:
            return True, mark
    if node.kind is kinds.TOOL and asks_approval(node):
        return True, StopKind.WAITING
    failed = span.failed or node.error is not None
    said = [words[:_MAX_ERROR_LENGTH] for words in raised(node)]
    for kind, pattern in _PATTERNS.items():
        # OpenInference gives an interrupted span a good status, and keeps its exception.
        if (failed or kind is StopKind.WAITING) and any(map(pattern.match, said)):
            timed_out = kind is StopKind.CANCELLED and any(TIMEOUT.search(one_line(words)) for words in said)
            return (False, None) if timed_out else (True, kind)
    refused = (
        failed and span.attributes.get("openinference.span.kind") == "GUARDRAIL" and any(map(_REFUSAL.search, said))
    )
    return (True, StopKind.GUARDRAIL) if refused else (False, None)


def asks_approval(node: Node) -> bool:
    opening = (node.output or "")[:_MAX_ERROR_LENGTH]
    return _ASKS_APPROVAL[0] in opening or _ASKS_APPROVAL[1] in opening


def raised(node: Node) -> Iterator[str]:
    """The type and message of a span's last exception, and its status."""
    span = node.span
    exceptions = [
        fields
        for _, fields in event_fields(span, node.events)
        if "exception.type" in fields or "exception.message" in fields
    ]
    for fields in exceptions[-1:]:
        yield from (label(fields, (key,)) for key in ("exception.type", "exception.message"))
    yield from (label(span.attributes, ("error.type",)), status_message(span))


def status_message(span: Span) -> str:
    """Two instrumentors of the OpenAI Agents SDK print its error as a dictionary."""
    printed = _SPAN_ERROR.fullmatch(span.status_message)
    return f"{printed[1]}: {printed[2]}".removesuffix(": None") if printed else span.status_message


def guardrail_name(node: Node) -> str:
    if node.kind is kinds.CHECK:
        return node.span.name
    if named := _GUARDRAIL_NAME.search(node.span.status_message):
        return named[1]
    checks = [child for child in node.children if child.kind is kinds.CHECK]
    return checks[0].span.name if len(checks) == 1 else ""


def one_line(error: str) -> str:
    """An error without its stack trace. If the trace comes first, as in Python, the cause is its last line."""
    cause, *stack = _FRAME.split(error, maxsplit=1)
    if stack and not cause.strip():
        cause = next((line for line in reversed(stack[0].splitlines()[1:]) if line[:1].strip()), "")
    return " ".join(cause[: 4 * _MAX_ERROR_LENGTH].split())[:_MAX_ERROR_LENGTH]
