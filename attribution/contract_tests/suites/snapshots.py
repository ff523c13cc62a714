"""Compares the replies to a contract's examples with recorded snapshots."""

import difflib
import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from attribution.contract_tests.suites.interface import NO_EXAMPLES, named_examples
from attribution.contract_tests.suites.options import Options
from attribution.contract_tests.suites.results import Result, Status, Suite
from attribution.contract_tests.suites.worker import Worker
from ingest.json_text import json_or_text

# Not .json, which would be read as a contract when it lies in the same folder.
SUFFIX = ".snap"
IGNORED = "<ignored>"

_result = partial(Result.of, Suite.SNAPSHOTS)


class Snapshot(msgspec.Struct):
    input: Any
    output: Any


class SnapshotFile(msgspec.Struct, forbid_unknown_fields=True):
    ignore: list[str] = []
    snapshots: list[Snapshot] = []


def snapshots_suite(worker: Worker, options: Options) -> list[Result]:
    if not worker.contract.examples:
        return [_result("examples", Status.SKIPPED, NO_EXAMPLES)]
    path = options.snapshots / f"{quote(worker.contract.id, safe='')}{SUFFIX}"
    try:
        stored = _read(path)
        ignore = sorted({*stored.ignore, *options.ignored})
        recorded = {_text(one.input): Snapshot(one.input, masked(one.output, ignore)) for one in stored.snapshots}
        results = list(_compare_all(worker, recorded, ignore, options.update_snapshots))
        if options.update_snapshots:
            wanted = dict.fromkeys(_text(example.input) for example in worker.contract.examples)
            if kept := [recorded[key] for key in wanted if key in recorded]:
                _write(path, SnapshotFile(ignore, kept))
    except (OSError, ValueError, RecursionError) as error:
        return [_result(path.name, Status.ERROR, f"{path} cannot be used: {error}")]
    return results


def masked(value: Any, patterns: Iterable[str]) -> Any:
    """A masked field must still be there. `*` stands for any key or item, and a path reaches through lists."""
    dotted = (pattern.replace("[]", ".*").replace("[", ".").replace("]", "") for pattern in patterns)
    return _masked(value, [path.removeprefix(".").split(".") for path in dotted])


def _masked(value: Any, paths: list[list[str]]) -> Any:
    def below(key: object) -> list[list[str]]:
        return [path[1:] for path in paths if path[0] in ("*", str(key))]

    if [] in paths:
        return IGNORED
    if paths and isinstance(value, dict):
        return {key: _masked(inner, below(key)) for key, inner in value.items()}
    if paths and isinstance(value, list):
        by_name = [path for path in paths if path[0] != "*" and not path[0].isdecimal()]
        return [_masked(item, below(index) + by_name) for index, item in enumerate(value)]
    return value


def _compare_all(worker: Worker, recorded: dict[str, Snapshot], ignore: list[str], update: bool) -> Iterator[Result]:
    """When updating, it changes `recorded`. A reply that breaks the contract is never recorded."""
    for name, example in named_examples(worker.contract):
        if worker.objection(example.input):
            yield _result(name, Status.FAILED, "the example breaks the precondition")
            continue
        exchange, key = worker.ask(example.input), _text(example.input)
        if exchange.obstacle:
            yield _result(name, Status.ERROR, exchange.obstacle)
            continue
        before, now = recorded.get(key), Snapshot(example.input, masked(json_or_text(exchange.output), ignore))
        diff = _diff(before.output, now.output) if before else ""
        if exchange.broken and (update or diff or not before):
            result = _result(name, Status.FAILED, f"the reply breaks the contract: {exchange.broken[0].message}", diff)
        elif before and not diff:
            result = _result(name, Status.PASSED)
        elif update:
            recorded[key] = now
            result = _result(name, Status.PASSED, "updated" if before else "recorded", diff)
        else:
            problem = "the reply differs from its snapshot" if before else "there is no snapshot"
            result = _result(name, Status.FAILED, f"{problem}; record it with --update-snapshots", diff)
        yield replace(result, changed=bool(diff) if before and exchange.output else None, clauses=exchange.checked)


def _text(value: Any) -> str:
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)


def _diff(before: Any, now: Any) -> str:
    lines = (_text(value).split("\n") for value in (before, now))
    return "\n".join(difflib.unified_diff(next(lines), next(lines), "snapshot", "reply", lineterm="", n=2))


def _read(path: Path) -> SnapshotFile:
    if not path.exists():
        return SnapshotFile()
    return msgspec.convert(json.loads(path.read_bytes()), SnapshotFile)


def _write(path: Path, file: SnapshotFile) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(f"{_text(msgspec.to_builtins(file))}\n", "utf-8", newline="\n")
    draft.replace(path)
