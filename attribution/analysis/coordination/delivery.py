"""Messages that arrived twice, late, out of order or not at all."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from attribution.analysis.coordination.claims import went_wrong
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.marks import MESSAGE_ID, end_of
from attribution.analysis.coordination.messages import Message
from attribution.analysis.coordination.model import Delivery
from attribution.analysis.coordination.phrases import lapse
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.dialects.values import label
from attribution.analysis.model import TOOL_STEP, Turn
from attribution.analysis.text.words import name_key, without_ids
from ingest.records import Span

_PRODUCER_KIND = 4
_SENDING = ("send", "publish", "create")
_PEOPLE = ("user", "human", "customer")
_EVERYONE = ("", "*", "all", "broadcast")


@dataclass(slots=True, eq=False)
class Arrival:
    identity: tuple[object, ...]
    message_id: str
    sender: str
    receiver: str
    turn: Turn | None
    span_id: str
    time_ns: int
    sent_ns: int | None


def read_arrivals(scene: Scene) -> list[list[Arrival]]:
    """The arrivals, grouped by message and receiver, in time order."""
    marks, carriers = scene.marks, scene.marks.having(MESSAGE_ID)
    sent: dict[tuple[object, ...], tuple[str, int | None]] = {}
    for span in reversed([span for span in carriers if _is_sending(span)]):
        owner = marks.owners.get(span.span_id)
        sent[(label(span.attributes, (MESSAGE_ID,)),)] = owner.agent if owner else "", span.start_ns
    sent |= {m.identity: (m.sender, m.time_ns) for m in reversed(scene.messages) if not m.received}
    arrivals = []
    for m in scene.messages:
        if m.received:
            sent_ns = sent.get(m.identity, ("", None))[1]
            arrivals.append(Arrival(m.identity, m.id, m.sender, m.receiver, m.turn, m.span_id, m.time_ns, sent_ns))
    seen = {(arrival.identity, arrival.turn) for arrival in arrivals}
    starts = {span.span_id: span.start_ns for span in scene.run.spans} if carriers else {}
    for span in carriers:
        name, turn = label(span.attributes, (MESSAGE_ID,)), marks.subject(span)
        if name and turn and not _is_sending(span) and ((name,), turn) not in seen:
            seen.add(((name,), turn))
            dispatch = turn.dispatcher.agent if turn.dispatcher else "", starts.get(turn.dispatch_span_id)
            sender, sent_ns = sent.get((name,), dispatch)
            arrivals.append(Arrival((name,), name, sender, turn.agent, turn, span.span_id, turn.span.start_ns, sent_ns))
    groups: dict[object, list[Arrival]] = {}
    for arrival in sorted(arrivals, key=lambda arrival: arrival.time_ns):
        groups.setdefault((arrival.identity, arrival.receiver), []).append(arrival)
    return list(groups.values())


def _is_sending(span: Span) -> bool:
    operation = label(span.attributes, ("messaging.operation.type", "messaging.operation.name", "messaging.operation"))
    return span.kind == _PRODUCER_KIND or operation in _SENDING


def deliveries(groups: list[list[Arrival]]) -> list[Delivery]:
    """Without an id, a second arrival cannot be told from a second message."""
    return [
        Delivery(
            arrival.sender,
            arrival.receiver,
            duplicate=bool(number and arrival.message_id),
            delay_ms=None if number or arrival.sent_ns is None else max(arrival.time_ns - arrival.sent_ns, 0) / 1e6,
        )
        for group in groups
        for number, arrival in enumerate(group)
    ]


def delivery_flags(scene: Scene, groups: list[list[Arrival]]) -> Iterator[Flag]:
    yield from _duplicates(scene, groups)
    if scene.messages:
        yield from _out_of_order(scene.messages)
        yield from _stale(scene)
        yield from _lost(scene, groups)


def _duplicates(scene: Scene, groups: list[list[Arrival]]) -> Iterator[Flag]:
    """Skips redelivery after a failure or pause, which is a retry, and turns that ignored the duplicate."""
    unfinished = {claim.turn for claim in scene.claims if claim.failed or claim.waits_for_human}
    tasks = {claim.turn: claim.task for claim in scene.claims}
    for group in groups:
        if len(group) < 2 or not group[0].message_id:
            continue
        turns = dict.fromkeys(arrival.turn for arrival in group)
        worked = [turn for turn in turns if turn and turn not in unfinished and not went_wrong(turn, scene.violated)]
        if any(turn.steps for turn in worked):
            worked = [turn for turn in worked if turn.steps]
        if len(worked) > 1:
            first, last = group[0], worked[-1]
            times = "twice" if len(worked) == 2 else f"{len(worked):,} times"
            call = next((step.name for step in reversed(last.steps) if step.kind is TOOL_STEP), "")
            yield Flag(
                FlagKind.DUPLICATE_DELIVERY,
                f"{last.agent} worked message {first.message_id} {times}{f', calling {call} again' if call else ''}.",
                [last.agent, *filter(None, [first.sender])],
                {turn.span.span_id: f"Delivery {n} of {first.message_id}" for n, turn in enumerate(worked, 1)},
                last,
                tasks.get(last, ""),
            )


def _out_of_order(messages: list[Message]) -> Iterator[Flag]:
    """By the order of receipt or, where receipts are not recorded, of sending."""
    by_receipt = any(message.received for message in messages)
    newest: dict[tuple[str, str, str], Message] = {}
    seen = set()
    for message in messages:
        stream = message.sender, message.receiver, message.task
        if message.version is None or message.received != by_receipt or (stream, message.version) in seen:
            continue
        seen.add((stream, message.version))
        ahead = newest.setdefault(stream, message)
        if message.version >= (ahead.version or 0):
            newest[stream] = message
        elif message.time_ns > ahead.time_ns:
            verb = f"reached {message.receiver}" if by_receipt else "was sent"
            yield Flag(
                FlagKind.OUT_OF_ORDER,
                f"Version {message.version:g} of {message} {verb} after version {ahead.version:g}.",
                _parties(message),
                {m.span_id: f"Version {m.version:g}" for m in (ahead, message)},
                message.turn,
                message.task,
            )


def _stale(scene: Scene) -> Iterator[Flag]:
    planners = {plan.turn for plan in scene.plans}
    known = {*scene.planned, *(claim.task for claim in scene.claims if claim.turn in planners)}
    # A subtask that a later plan left out was in the plan until then.
    replaced_ns = {
        task: later.span.start_ns
        for plan, later in zip(scene.plans, scene.plans[1:], strict=False)
        for task in plan.subtasks
    }
    received = {message.identity for message in scene.messages if message.received}
    flagged = set()
    for message in scene.messages:
        read_ns = message.time_ns if message.identity in received else _earliest_reading(scene, message)
        parent = label(message.fields, ("parent_task_id",))
        is_known = (
            message.task in known or parent in scene.planned or message.time_ns < replaced_ns.get(message.task, 0)
        )
        if message.expires_ns is not None and message.expires_ns < read_ns:
            event = "was sent" if read_ns == message.time_ns and not message.received else f"reached {message.receiver}"
            problem = f"had expired {lapse(read_ns - message.expires_ns)} before it {event}"
        elif scene.planned and message.task and not is_known:
            problem = "belongs to no subtask of this run's plan"
        else:
            continue
        if message.identity not in flagged:
            flagged.add(message.identity)
            evidence = {message.span_id: f"The message {problem}"}
            yield Flag(
                FlagKind.STALE_MESSAGE, f"{message} {problem}.", _parties(message), evidence, message.turn, message.task
            )


def _earliest_reading(scene: Scene, message: Message) -> int:
    """The earliest that a message with no receipt could be read: when its receiver was next at work."""
    turns = scene.marks.turns_of.get(name_key(message.receiver), [])
    following = bisect_left(turns, message.time_ns, key=lambda turn: turn.span.start_ns)
    if following == len(turns) or (following and end_of(turns[following - 1]) >= message.time_ns):
        return message.time_ns
    return turns[following].span.start_ns


def _lost(scene: Scene, groups: list[list[Arrival]]) -> Iterator[Flag]:
    receipts = [message for message in scene.messages if message.received]
    if not receipts or not scene.run.ended or any(claim.waits_for_human for claim in scene.latest.values()):
        return
    arrived = {(group[0].identity, name_key(name)) for group in groups for name in (group[0].receiver, "")}
    arrived |= {(m.identity, name_key(without_ids(label(m.fields, ("receiver",))))) for m in receipts}
    for message in scene.messages:
        receiver = name_key(message.receiver)
        key = message.identity, "" if receiver in _EVERYONE else receiver
        if not message.received and key not in arrived and receiver not in _PEOPLE:
            arrived.add(key)
            yield Flag(
                FlagKind.LOST_MESSAGE,
                f"{message} never reached {message.receiver or 'any agent'}.",
                _parties(message),
                {message.span_id: "Sent, with no receipt"},
                message.turn,
                message.task,
            )


def _parties(message: Message) -> list[str]:
    parties = [message.receiver, message.sender] if message.received else [message.sender, message.receiver]
    return [agent for agent in parties if agent]
