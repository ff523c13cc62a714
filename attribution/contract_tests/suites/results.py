"""What the suites found. These types are also what the server is sent."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated
from uuid import UUID

from msgspec import Meta, Struct

from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.contract import MAX_VERSION, ContractId, Label, Name
from attribution.analysis.contracts.work import Work
from attribution.analysis.findings import ViolationType
from ingest.values import shortened, storable

MAX_TEXT = 8000
MAX_RESULTS = 20_000
MAX_SEED = 2**53

Text = Annotated[str, Meta(max_length=MAX_TEXT)]


class Suite(StrEnum):
    INTERFACE = "interface"
    PROPERTIES = "properties"
    SNAPSHOTS = "snapshots"


class Status(StrEnum):
    """Listed in the order in which they decide the status of a group."""

    FAILED = "failed"
    ERROR = "error"  # It could not be run, which says nothing about the worker's answers.
    PASSED = "passed"
    SKIPPED = "skipped"


class Result(Struct, frozen=True, omit_defaults=True):
    suite: Suite
    name: Text
    status: Status
    message: Text = ""
    detail: Text = ""  # The counter-example, the reply or the diff.
    seconds: Annotated[float, Meta(ge=0)] = 0
    clauses: list[Name] = []  # The clauses that it checked.
    case: int | None = None  # The id of the saved case that it replayed.
    changed: bool | None = None  # None unless a reply was compared with a snapshot.

    @classmethod
    def of(cls, suite: Suite, name: str, status: Status, message: str = "", detail: str = "") -> "Result":
        """Cuts the texts to what the server takes."""
        name, message, detail = (storable(shortened(text, MAX_TEXT)) for text in (name, message, detail))
        return cls(suite, name, status, message, detail)


class Judgement(Struct, frozen=True):
    """What recorded traces show of a run, a contract or a case."""

    name: str
    status: Status
    message: str = ""
    detail: str = ""
    seconds: float = 0


Tested = Result | Judgement


class Report(Struct, frozen=True):
    """All the results for one contract."""

    id: UUID  # A report that is sent twice counts once.
    contract_id: ContractId
    contract_version: Annotated[int, Meta(ge=1, le=MAX_VERSION)]
    worker: Name
    results: Annotated[list[Result], Meta(max_length=MAX_RESULTS)]
    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)] = 0
    label: Label = ""  # Such as the commit that was tested.

    def of_suite(self, suite: Suite) -> list[Result]:
        return [result for result in self.results if result.suite is suite]

    @property
    def checked(self) -> set[str]:
        return {clause for result in self.results for clause in result.clauses}


def clause_names(checker: Checker) -> list[str]:
    """The clauses that bind the worker. A precondition binds its caller, so is left out."""
    clauses = checker.check(Work())
    return [clause.name for clause in clauses if clause.type is not ViolationType.PRECONDITION_FAIL]


def overall(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    return next((status for status in Status if status in found), Status.SKIPPED)


def tally(results: Iterable[Tested]) -> str:
    counts = Counter(result.status for result in results)
    words = {Status.ERROR: "could not run"}
    return ", ".join(f"{counts[status]} {words.get(status, status)}" for status in Status if counts[status])
