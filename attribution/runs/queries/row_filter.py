"""Selects rows by project, period and a page's filters."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Self

from attribution.trace_store import of_project
from attribution.web.timerange import TimeRange
from ingest.times import EPOCH

MAX_VALUE_LENGTH = 1000
# Other tables' rows are placed in time by the start of their run.
_OWN_TIMES = {"turns": "started_at", "turn_values": "started_at", "violations": "occurred_at"}


@dataclass(frozen=True)
class RowFilter:
    """Each text field is a filter, named as in a URL and ignored when empty. Its annotation is its SQL condition.

    A subclass adds the filters of one table. A field with no annotation is left to the subclass's own `conditions`.
    """

    TABLE: ClassVar[str] = "runs"

    project_id: int
    during: TimeRange
    env: Annotated[str, "environment = {env:String}"] = ""
    workflow: Annotated[str, "workflow = {workflow:String}"] = ""

    @classmethod
    def names(cls) -> list[str]:
        return list(_conditions_of(cls))

    @classmethod
    def from_query(cls, project_id: int, during: TimeRange, query: Mapping[str, Any]) -> Self:
        return cls(project_id, during, **{name: query.get(name, "")[:MAX_VALUE_LENGTH] for name in cls.names()})

    @property
    def chosen(self) -> dict[str, str]:
        return {name: value for name in self.names() if (value := getattr(self, name))}

    def conditions(self) -> tuple[list[str], dict[str, Any]]:
        """The chosen filters' SQL conditions, and the query parameters, including the project and period."""
        known = _conditions_of(type(self))
        parameters = during_parameters(self.project_id, self.during) | {name: getattr(self, name) for name in known}
        return [known[name] for name in self.chosen if known[name]], parameters

    def rows(self, table: str = "", /, **exactly: str | list[str]) -> tuple[str, dict[str, Any]]:
        """`table FINAL WHERE ...` and its parameters.

        A column named in `exactly` must have that value, even an empty one, or one of those listed.
        """
        table = table or self.TABLE
        conditions, parameters = self.conditions()
        for column, value in exactly.items():
            conditions.append(f"{column} IN {{exact_{column}:Array(String)}}")
            parameters[f"exact_{column}"] = [value] if isinstance(value, str) else value
        return in_period(f"{table} FINAL", *conditions, time=_OWN_TIMES.get(table, "run_started_at")), parameters


def _conditions_of(kind: type[RowFilter]) -> dict[str, str]:
    return {field.name: getattr(field.type, "__metadata__", [""])[0] for field in fields(kind) if field.default == ""}


def in_period(source: str, *conditions: str, time: str = "run_started_at") -> str:
    """Like `of_project`, but limited to a period. Its parameters come from `during_parameters`."""
    return of_project(source, is_in_period(time), *conditions)


def is_in_period(time: str = "run_started_at") -> str:
    return f"{time} >= {{since:DateTime64(9)}} AND {time} < {{until:DateTime64(9)}}"


def during_parameters(project_id: int, during: TimeRange) -> dict[str, Any]:
    return {"project": project_id, "since": ticks(during.start), "until": ticks(during.end)}


def ticks(moment: datetime) -> str:
    """A DateTime64 parameter. A bare integer would be read as seconds, and a datetime would lose its fraction."""
    seconds, micros = divmod(max(moment - EPOCH, timedelta()) // timedelta(microseconds=1), 10**6)
    return f"{seconds:010}.{micros:06}"
