"""The consumers' examples, and the cases saved from incidents."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from attribution.analysis.contracts.contract import Contract, Example
from attribution.analysis.contracts.payloads import payload
from attribution.contract_tests.suites.cases import Replay
from attribution.contract_tests.suites.expectations import differences
from attribution.contract_tests.suites.results import Result, Status, Suite
from attribution.contract_tests.suites.worker import Worker, transcript

MAX_FAULTS = 5
NO_EXAMPLES = "the contract has no examples"
SIDE_EFFECTS = "the contract is not idempotent; pass --allow-side-effects if this worker can do no harm"
NEEDS_TRACES = "one request and its reply cannot show this fault; use backtrail explain --cases"

_result = partial(Result.of, Suite.INTERFACE)


def named_examples(contract: Contract) -> Iterator[tuple[str, Example]]:
    for number, example in enumerate(contract.examples, 1):
        name = f"example {number}{example.name and ': '}{example.name}"
        yield f"{name} ({example.consumer})" if example.consumer else name, example


def interface_suite(worker: Worker, replays: list[Replay], may_repeat: bool) -> Iterator[Result]:
    if not worker.contract.examples:
        yield _result("examples", Status.SKIPPED, NO_EXAMPLES)
    for name, example in named_examples(worker.contract):
        if objection := worker.objection(example.input):
            yield _result(name, Status.FAILED, f"the example breaks the precondition: {objection}")
        else:
            yield _tried(worker, name, example.input, partial(_unmet, worker.contract, example))
    for replay in replays:
        yield replace(_replayed(worker, replay, may_repeat), case=replay.id)


def _replayed(worker: Worker, replay: Replay, may_repeat: bool) -> Result:
    if replay.case.needs_traces:
        return _result(replay.name, Status.SKIPPED, NEEDS_TRACES)
    if replay.case.rests_on_contract and replay.case.contract != worker.contract.id:
        return _result(replay.name, Status.SKIPPED, f"only the contract {replay.case.contract} can show its fault")
    if not may_repeat:
        return _result(replay.name, Status.SKIPPED, f"it would repeat a real request, and {SIDE_EFFECTS}")
    if objection := worker.objection(replay.case.input):
        return _result(replay.name, Status.SKIPPED, f"this version's precondition refuses its input: {objection}")
    return _tried(worker, replay.name, replay.case.input, replay.case.faults)


def _tried(worker: Worker, name: str, value: Any, faults_of: Callable[[str], Iterable[str]]) -> Result:
    exchange = worker.ask(value)
    if exchange.obstacle:
        return _result(name, Status.ERROR, exchange.obstacle)
    faults = [clause.message for clause in exchange.broken] or list(faults_of(exchange.output))
    result = _result(name, Status.PASSED)
    if faults:
        result = _result(name, Status.FAILED, "; ".join(faults[:MAX_FAULTS]), transcript(value, exchange))
    return replace(result, seconds=exchange.seconds, clauses=exchange.checked)


def _unmet(contract: Contract, example: Example, output: str) -> Iterable[str]:
    if example.output is None:
        return ()
    schema = contract.output_schema or ({"type": "string"} if isinstance(example.output, str) else None)
    return differences(example.output, payload(output, schema))
