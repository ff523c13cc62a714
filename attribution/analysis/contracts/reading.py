"""Contracts from YAML or JSON: one, a list, or several documents a file."""

import pathlib
from collections.abc import Iterable, Iterator
from typing import Any

from attribution.analysis.contracts.conduct_faults import conduct_faults
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.intent import read_intent
from attribution.analysis.contracts.invariants import invariant_fault
from attribution.analysis.contracts.problems import MAX_PROBLEMS, ContractError, Fault, Path, Problem, dotted
from attribution.analysis.contracts.schemas import schema_faults
from attribution.analysis.contracts.shapes import Shaper
from attribution.analysis.contracts.source import MAX_BYTES, Document, read_documents

SUFFIXES = (".yaml", ".yml", ".json")
MAX_CONTRACTS = 1000
MAX_CLAUSES = 100


def read_contracts(text: str | bytes, source: str = "") -> list[Contract]:
    """Raises ContractError with every problem found. `source` names the file in them."""
    return _read(read_documents(text, source), source)


def load_contracts(*paths: pathlib.Path) -> list[Contract]:
    """From files, and from folders at any depth. Hidden files and folders are passed over."""
    found: list[tuple[Contract, Problem]] = []
    problems: list[Problem] = []
    for path in paths:
        files = _files_in(path) if path.is_dir() else [path]
        if not files:
            problems.append(Problem(f"The folder has no {', '.join(SUFFIXES)} files.", source=str(path)))
        for file in files:
            try:
                with file.open("rb") as stream:
                    contracts = read_contracts(stream.read(MAX_BYTES + 1), str(file))
                found += [(contract, Problem("", source=str(file))) for contract in contracts]
            except ContractError as error:
                problems += error.problems
            except OSError as error:
                problems.append(Problem(f"It cannot be read: {error.strerror}.", source=str(file)))
    return _distinct(found, problems)


def _files_in(folder: pathlib.Path) -> list[pathlib.Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _read(documents: list[Document], source: str) -> list[Contract]:
    entries = [(document, path, entry) for document in documents for path, entry in _entries(document.value)]
    if not 0 < len(entries) <= MAX_CONTRACTS:
        message = f"There are more than {MAX_CONTRACTS:,} contracts here." if entries else "There is no contract here."
        raise ContractError([Problem(message, source=source)])
    found: list[tuple[Contract, Problem]] = []
    problems: list[Problem] = []
    for document, path, entry in entries:
        shaper = Shaper(document.spellings)
        contract = shaper.shape(read_intent(entry, path, shaper) if isinstance(entry, dict) else entry, Contract, path)
        if faults := [*shaper.faults, *_clause_faults(entry, path)]:
            problems += [Problem(message, dotted(at), document.line_of(at), source) for at, message in faults]
        else:
            found.append((contract, Problem("", line=document.line_of((*path, "version")), source=source)))
        if len(problems) >= MAX_PROBLEMS:
            break
    return _distinct(found, sorted(problems, key=lambda problem: problem.line or 0))


def _entries(value: Any) -> list[tuple[Path, Any]]:
    path: Path = ()
    if isinstance(value, dict) and list(value) == ["contracts"]:
        path, value = ("contracts",), value["contracts"]
    if isinstance(value, list):
        return [((*path, index), entry) for index, entry in enumerate(value)]
    return [] if value is None else [(path, value)]


def _clause_faults(entry: Any, path: Path) -> Iterator[Fault]:
    """Works on the entry as given, so that a fault elsewhere does not hide these."""
    for part in ("precondition", "obligation"):
        if isinstance(schema := _at(entry, part, "schema"), dict):
            yield from (((*path, part, "schema", *at), message) for at, message in schema_faults(schema))
    invariants = _at(entry, "obligation", "invariants")
    for keys in (("evidence",), ("conduct",), ("obligation", "invariants")):
        if isinstance(clauses := _at(entry, *keys), list) and len(clauses) > MAX_CLAUSES:
            yield (*path, *keys), f"Has more than {MAX_CLAUSES} entries."
            return
    for index, expression in enumerate(invariants if isinstance(invariants, list) else [invariants]):
        if expression is not None and (fault := invariant_fault(str(expression))):
            yield (*path, "obligation", "invariants", index), fault
    yield from conduct_faults(_at(entry, "conduct"), (*path, "conduct"))


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _distinct(found: Iterable[tuple[Contract, Problem]], problems: list[Problem]) -> list[Contract]:
    """Drops identical copies, and raises on conflicting ones. Each contract's Problem holds only its place."""
    first: dict[tuple[str, int], tuple[Contract, Problem]] = {}
    for contract, place in found:
        earlier, earlier_place = first.setdefault((contract.id, contract.version), (contract, place))
        if earlier != contract:
            where = f" ({earlier_place})" if str(earlier_place) else ""
            message = f"{contract} is given twice{where}, with different content. Raise one's version."
            problems.append(Problem(message, "version", place.line, place.source))
    if problems:
        raise ContractError(problems)
    return [contract for contract, _ in first.values()]
