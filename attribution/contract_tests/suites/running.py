import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from tempfile import TemporaryDirectory
from types import ModuleType

from attribution.contract_tests.suites.cases import Replay
from attribution.contract_tests.suites.interface import SIDE_EFFECTS, interface_suite
from attribution.contract_tests.suites.options import Options
from attribution.contract_tests.suites.results import Report, Result, Status, Suite
from attribution.contract_tests.suites.snapshots import snapshots_suite
from attribution.contract_tests.suites.worker import Worker


def run_suites(worker: Worker, replays: list[Replay], options: Options, on_progress: Callable[[str], None]) -> Report:
    contract = worker.contract
    may_repeat = contract.idempotent or options.allow_side_effects
    runners: dict[Suite, Callable[[], Iterable[Result]]] = {
        Suite.INTERFACE: lambda: interface_suite(worker, replays, may_repeat),
        Suite.SNAPSHOTS: lambda: snapshots_suite(worker, options),
        # Last, since a generated input may leave the worker hanging.
        Suite.PROPERTIES: lambda: _properties(worker, options, may_repeat, on_progress),
    }
    results: list[Result] = []
    for suite, run in runners.items():
        on_progress(suite)
        for result in run() if suite in options.suites else [Result(suite, suite, Status.SKIPPED, "not selected")]:
            results.append(result)
            on_progress(f"{suite}: {len(results)} done")
    return Report(uuid.uuid4(), contract.id, contract.version, contract.worker, results, options.seed, options.label)


def _properties(worker: Worker, options: Options, may_repeat: bool, on_progress: Callable[[str], None]) -> list[Result]:
    if not worker.contract.input_schema:
        reason = "the contract has no precondition schema to generate inputs from"
    elif not may_repeat:
        reason = SIDE_EFFECTS
    else:
        with _properties_module() as module:
            return list(module.properties_suite(worker, options, lambda note: on_progress(f"properties: {note}")))
    return [Result(Suite.PROPERTIES, "generated inputs", Status.SKIPPED, reason)]


@contextmanager
def _properties_module() -> Iterator[ModuleType]:
    """Imports Hypothesis only when needed, as it is slow, and keeps its cache out of the working directory."""
    set_home = import_module("hypothesis.configuration").set_hypothesis_home_dir
    with TemporaryDirectory() as home:
        set_home(home)
        try:
            yield import_module("attribution.contract_tests.suites.properties")
        finally:
            set_home(None)
