"""Generated inputs against the obligation and the invariants, with a shrunk counter-example for each broken clause."""

import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis.errors import HypothesisException
from msgspec.structs import replace

from attribution.analysis.excerpts import excerpt
from attribution.contract_tests.suites.inputs import inputs_for
from attribution.contract_tests.suites.options import Options
from attribution.contract_tests.suites.results import Result, Status, Suite
from attribution.contract_tests.suites.worker import (
    REPLY,
    SHOWN_CHARACTERS,
    Exchange,
    Worker,
    encoded,
    transcript,
)

MAX_SHRINKING_CALLS = 300

_result = partial(Result.of, Suite.PROPERTIES)


class _Stop(BaseException):
    """A BaseException, because Hypothesis would treat an Exception as a failure and shrink it."""


def properties_suite(worker: Worker, options: Options, on_call: Callable[[str], None]) -> list[Result]:
    try:
        # The generator warns of keywords that it passes over. The precondition still filters by them.
        with warnings.catch_warnings(action="ignore"):
            return list(_Search(worker, options, on_call).results())
    except HypothesisException as error:
        reason = f"no input could be generated from the precondition: {excerpt(str(error), 300)}"
        return [_result("generated inputs", Status.ERROR, reason)]


class _Search:
    def __init__(self, worker: Worker, options: Options, on_call: Callable[[str], None]) -> None:
        self._worker, self._options, self._on_call = worker, options, on_call
        self._inputs = inputs_for(worker.contract).filter(lambda value: not worker.objection(value))
        self._deadline = time.monotonic() + options.max_seconds
        self._seen: dict[bytes, tuple[Any, Exchange]] = {}
        self._obstacle = ""

    def results(self) -> Iterator[Result]:
        """All inputs are tried before any is shrunk, so that one broken clause hides no other."""
        finished = self._explore(self._try, Phase.generate)
        exchanges = [exchange for _, exchange in self._seen.values()]
        checked = Counter(name for exchange in exchanges for name in set(exchange.checked))
        cut = "" if finished else f", of {self._options.inputs} that were asked for"
        if obstacle := self._obstacle:
            yield _result("generated inputs", Status.ERROR, obstacle)
        for clause, title in self._titles().items():
            if self._breaking(clause):
                yield replace(self._counter_example(clause, title), clauses=[clause])
            elif obstacle:
                continue
            elif checked[clause]:
                passed = _result(title, Status.PASSED, f"held for {checked[clause]} inputs{cut}")
                yield replace(passed, clauses=[clause])
            else:
                yield _result(title, Status.SKIPPED, "no generated input led to a reply that it could be checked on")

    def _titles(self) -> dict[str, str]:
        contract = self._worker.contract
        titles = {REPLY: "the worker answers"}
        # A reply that is not JSON breaks this clause even where only an evidence clause asks for fields.
        if contract.output_schema or self._breaking("obligation.schema"):
            titles["obligation.schema"] = "the answer matches the schema"
        titles |= {f"obligation.invariants[{index}]": text for index, text in enumerate(contract.invariants)}
        if "latency_ms" in contract.limits:
            titles["budgets.latency_ms"] = "the answer is within the latency budget"
        return titles

    def _counter_example(self, clause: str, title: str) -> Result:
        began, last_call = time.monotonic(), self._worker.calls + MAX_SHRINKING_CALLS
        found = self._breaking(clause)[:1]

        def holds(value: Any) -> None:
            if self._worker.calls >= last_call:
                raise _Stop
            if any(broken.name == clause for broken in self._try(value, "shrinking").broken):
                found.append(value)
                raise AssertionError

        finished = True
        with suppress(AssertionError):
            finished = self._explore(holds, Phase.generate, Phase.shrink)
        value = found[-1] if finished else min(self._breaking(clause), key=lambda value: len(encoded(value)))
        exchange = self._worker.ask(value)
        message = next(broken.message for broken in exchange.broken if broken.name == clause)
        note = f"seed: {self._options.seed}{'' if finished else ' (shrinking was cut short)'}"
        failed = _result(title, Status.FAILED, message, f"{transcript(value, exchange)}\n{note}")
        return replace(failed, seconds=time.monotonic() - began)

    def _breaking(self, clause: str) -> list[Any]:
        return [value for value, exchange in self._seen.values() if any(one.name == clause for one in exchange.broken)]

    def _try(self, value: Any, doing: str = "generating") -> Exchange:
        if self._seen and time.monotonic() > self._deadline:
            raise _Stop
        exchange = self._worker.ask(value, SHOWN_CHARACTERS)
        if exchange.obstacle:
            self._obstacle = exchange.obstacle
            raise _Stop
        self._seen[encoded(value)] = value, exchange
        self._on_call(f"{doing}, {len(self._seen)} inputs sent")
        return exchange

    def _explore(self, visit: Callable[[Any], object], *phases: Phase) -> bool:
        """False if it was stopped early. Every pass starts from the same seed, and so with the same inputs."""

        @hypothesis.seed(self._options.seed)
        @hypothesis.settings(
            max_examples=self._options.inputs,
            phases=phases,
            database=None,
            deadline=None,
            derandomize=False,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(self._inputs)
        def explore(value: Any) -> None:
            visit(value)

        try:
            explore()
        except _Stop:
            return False
        return True
