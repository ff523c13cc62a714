"""Conversations, summed up from the narrow rows of their runs. A run with no conversation id is one by itself."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

from attribution.analysis.conversations import MAX_TRACES
from attribution.analysis.model import Run
from attribution.analysis.text.words import spellings_among
from attribution.runs.queries.row_filter import RowFilter, is_in_period
from attribution.runs.queries.run_filter import UNPRICED
from attribution.sources.masking import stored_forms
from attribution.trace_store import clickhouse, of_project

QUEUE_CANDIDATES = 1000


class Need(IntEnum):
    """Why a conversation waits for review, the most informative first."""

    UNEXPLAINED = 1
    UNCONFIRMED = 2
    DOUBTFUL = 3
    UNJUDGED = 4

    @property
    def slug(self) -> str:
        return self.name.lower()

    @property
    def label(self) -> str:
        return ("Bad, with no root", "Root to confirm", "Looks doubtful", "Not judged")[self - 1]


_KEY = "if(conversation_id = '', key, xxh3(environment, conversation_id))"
_TIME = "toUnixTimestamp64Nano(run_started_at)"
_COMPLAINT = "outcome = 'bad' AND review = ''"
# A review or a good outcome settles the runs up to it, apart from complaints.
_SETTLED = f"maxIf({_TIME}, review != '' OR outcome = 'good')"
_NEED = f"""multiIf(
    max({_COMPLAINT} AND verdict != 'attributed'), {Need.UNEXPLAINED},
    max({_COMPLAINT}) OR maxIf({_TIME}, verdict = 'attributed') > {_SETTLED}, {Need.UNCONFIRMED},
    maxIf({_TIME}, verdict = 'undetermined' OR error_count > 0 OR handed_to_human) > {_SETTLED}, {Need.DOUBTFUL},
    {_SETTLED} = 0, {Need.UNJUDGED}, 0)"""
# Must match every run that can change _NEED.
_BEARS_ON_NEED = "outcome != '' OR review != '' OR verdict != 'clean' OR error_count > 0 OR handed_to_human"
_CAUSE = "maxIf(xxh3(root_agent, root_kind, root_field), verdict = 'attributed')"
_GRAVITY = "(verdict = 'attributed') * 4 + (outcome = 'bad') * 2 + (verdict = 'undetermined')"
# What a list can be narrowed to: the conversations with such a run.
SHOWS = {"faulty": "verdict = 'attributed'", "bad": "outcome = 'bad'", "errors": "error_count > 0"}
_PART_OF_AN_ID = """arrayExists(id -> positionCaseInsensitiveUTF8(id, {q:String}) > 0 OR id IN {ids:Array(String)},
    [conversation_id, user_id])"""


@dataclass(frozen=True, kw_only=True)
class ConversationFilter(RowFilter):
    user: Annotated[str, "user_id IN {user:Array(String)}"] = ""
    worker: Annotated[str, "hasAny(agents, {worker:Array(String)})"] = ""
    q: Annotated[str, _PART_OF_AN_ID] = ""

    def conditions(self) -> tuple[list[str], dict[str, Any]]:
        conditions, parameters = super().conditions()
        forms = {"user": stored_forms(self.project_id, self.user), "ids": stored_forms(self.project_id, self.q)}
        if self.worker:
            sql = f"SELECT DISTINCT arrayJoin(agents) FROM {of_project('runs')}"
            stored = clickhouse().poll("runs", sql, {"project": self.project_id})
            forms["worker"] = spellings_among((name for (name,) in stored), self.worker)
        return conditions, parameters | forms

    def by_conversation(self, columns: str, telling: str) -> tuple[str, dict[str, Any]]:
        """A query for `chat`, `latest` and `columns` of each conversation that has a chosen run, and its parameters.

        Its other runs are read only if they meet `telling`, so that must cover all that `columns` depend on.
        """
        conditions, parameters = self.conditions()
        chosen = f"({' AND '.join((is_in_period(), *conditions))})"
        chats = f"SELECT {_KEY} FROM {of_project('runs', chosen)}"
        rest = of_project("runs", f"NOT {chosen}", f"({telling})", f"{_KEY} IN ({chats})")
        # Finding the rest first keeps FINAL to the period and a few rows beyond it.
        either = f"({chosen} OR (run_started_at, key) IN (SELECT run_started_at, key FROM {rest}))"
        query = f"""SELECT {_KEY} AS chat, maxIf({_TIME}, {chosen}) AS latest, {columns}
            FROM {of_project("runs FINAL", either)} GROUP BY chat HAVING latest > 0"""
        return query, parameters


@dataclass(slots=True)
class ConversationSummary:
    conversation_id: str
    environment: str
    user_id: str
    latest_run_id: str
    started_at: datetime
    latest_at: datetime
    request: str
    verdict: str
    conclusion: str
    run_count: int
    bad_outcomes: int
    good_outcomes: int
    error_count: int
    tool_calls: int
    tokens: int  # A floor, where some runs are uncounted.
    uncounted_runs: int
    cost: float | None  # A floor, where some runs are unpriced.
    unpriced_runs: int
    need: int

    @property
    def review_need(self) -> Need | None:
        return Need(self.need) if self.need else None


_SUMMARY = {
    "conversation_id": "any(conversation_id)",
    "environment": "any(environment)",
    "user_id": "argMaxIf(user_id, (run_started_at, run_id), user_id != '')",
    "latest_run_id": "argMax(run_id, (run_started_at, run_id))",
    "started_at": "min(run_started_at)",
    "latest_at": "max(run_started_at)",
    "request": "argMinIf(request, (run_started_at, run_id), request != '')",
    "verdict": f"argMax(verdict, ({_GRAVITY}, run_started_at, run_id))",
    "conclusion": f"argMax(conclusion, ({_GRAVITY}, run_started_at, run_id))",
    "run_count": "count()",
    "bad_outcomes": "countIf(outcome = 'bad')",
    "good_outcomes": "countIf(outcome = 'good')",
    "error_count": "sum(error_count)",
    "tool_calls": "sum(tool_calls)",
    "tokens": "sum(input_tokens + output_tokens)",
    "uncounted_runs": "countIf(uncounted)",
    "cost": "sum(cost)",
    "unpriced_runs": f"countIf({UNPRICED})",
    "need": _NEED,
}


class Listing(NamedTuple):
    counts: dict[str, int]  # Of each choice, and of all under "".
    conversations: list[ConversationSummary]


def list_conversations(chosen: ConversationFilter, show: str, limit: int, offset: int = 0) -> Listing:
    """The conversations with a run in the range, the latest first."""
    kinds = ", ".join(f"max({condition}) AS is_{name}" for name, condition in SHOWS.items())
    chats, parameters = chosen.by_conversation(kinds, " OR ".join(SHOWS.values()))
    ((*counts, places),) = clickhouse().rows(
        f"""SELECT count(), {", ".join(f"countIf(is_{name})" for name in SHOWS)}, arraySlice(arrayPartialReverseSort(
            {offset + limit:d}, groupArrayIf((latest, chat), {f"is_{show}" if show in SHOWS else "true"})
        ), {offset + 1:d}, {limit:d}) FROM ({chats})""",
        parameters,
    )
    found = _summaries(chosen.project_id, [key for _, key in places])
    return Listing(dict(zip(("", *SHOWS), counts, strict=True)), found)


def review_queue(chosen: ConversationFilter, only: Need | None, limit: int, offset: int = 0) -> Listing:
    """By need. Within one, the newest of each cause comes before the second of any, since a repeat teaches less."""
    chats, parameters = chosen.by_conversation(f"{_NEED} AS need, {_CAUSE} AS cause", _BEARS_ON_NEED)
    ((*counts, candidates),) = clickhouse().rows(
        f"""SELECT count(), {", ".join(f"countIf(need = {need})" for need in Need)}, arraySlice(arrayPartialSort(
            {QUEUE_CANDIDATES}, groupArrayIf((need, -latest, chat, cause), {f"need = {only}" if only else "true"})
        ), 1, {QUEUE_CANDIDATES}) FROM ({chats}) WHERE need > 0""",
        parameters,
    )
    seen: Counter[tuple[int, int]] = Counter()
    ranked = []
    for need, age, key, cause in candidates:
        seen[need, cause] += 1
        ranked.append((need, seen[need, cause], age, key))
    found = _summaries(chosen.project_id, [key for *_, key in sorted(ranked)[offset : offset + limit]])
    return Listing(dict(zip(("", *(need.slug for need in Need)), counts, strict=True)), found)


def _few_runs(condition: str) -> str:
    """Finds the keys first, so FINAL has little to merge. PREWHERE could return a replaced row."""
    found = f"SELECT run_started_at, key FROM {of_project('runs')} AND ({condition})"
    return of_project("runs FINAL", f"({condition})", f"(run_started_at, key) IN ({found})")


def _summaries(project_id: int, keys: list[int]) -> list[ConversationSummary]:
    """Each summary covers its whole conversation, whatever the range."""
    if not keys:
        return []
    rows = clickhouse().rows(
        f"""SELECT {_KEY} AS chat, {", ".join(_SUMMARY[field.name] for field in fields(ConversationSummary))}
        FROM {_few_runs(f"{_KEY} IN {{keys:Array(UInt64)}}")} GROUP BY chat""",
        {"project": project_id, "keys": keys},
    )
    found = {key: ConversationSummary(*row) for key, *row in rows}
    return [found[key] for key in keys if key in found]


class UserFigures(NamedTuple):
    runs: int
    complaints: int
    tokens: int
    cost: float | None
    unpriced_runs: int
    uncounted_runs: int
    first_at: datetime
    latest_at: datetime


def user_figures(chosen: ConversationFilter) -> UserFigures:
    """Of whole conversations, since often only the first run names the user."""
    rows, parameters = chosen.rows()
    (row,) = clickhouse().rows(
        f"""SELECT count(), countIf(outcome = 'bad'), sum(input_tokens + output_tokens), sum(cost), countIf({UNPRICED}),
        countIf(uncounted), min(run_started_at), max(run_started_at)
        FROM {_few_runs(f"{_KEY} IN (SELECT {_KEY} FROM {rows})")}""",
        parameters,
    )
    return UserFigures(*row)


def run_ids_of(project_id: int, run: Run) -> list[str]:
    """The digested runs of a run's conversation, in order, as far as a conversation is followed."""
    if not run.conversation_id:
        return []
    runs = of_project("runs FINAL", "conversation_id = {id:String}", "environment = {env:String}")
    rows = clickhouse().rows(
        f"SELECT run_id FROM {runs} ORDER BY run_started_at, run_id LIMIT {MAX_TRACES + 1}",
        {"project": project_id, "id": run.conversation_id, "env": run.environment},
    )
    return [run_id for (run_id,) in rows]


class Holders(NamedTuple):
    user_id: str  # Empty unless a user has the id.
    run_id: str  # The latest run of a conversation that has it, or empty.


def holders_of(project_id: int, ids: Collection[str], env: str = "") -> Holders:
    """Where conversations in several environments have the id, `env` or else the latest wins."""
    (row,) = clickhouse().rows(
        f"""WITH user_id IN {{ids:Array(String)}} AS is_user, conversation_id IN {{ids:Array(String)}} AS is_chat
        SELECT anyIf(user_id, is_user), argMaxIf(run_id, (environment = {{env:String}}, run_started_at), is_chat)
        FROM {_few_runs("is_user OR is_chat")}""",
        {"project": project_id, "ids": list(ids), "env": env},
    )
    return Holders(*row)
