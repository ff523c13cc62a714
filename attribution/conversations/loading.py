"""A whole conversation, from any of its traces or from its id."""

from dataclasses import dataclass

from attribution.analysis.conversations import MAX_TRACES, TOO_LONG
from attribution.analysis.findings import Analysis, Verdict
from attribution.conversations.queries import Holders, holders_of, run_ids_of
from attribution.projects.models import Project
from attribution.runs.loading import load_analysis
from attribution.sources.masking import stored_forms
from ingest.ids import TRACE_ID_BYTES, typed_id


@dataclass(frozen=True, slots=True)
class Conversation:
    analyses: list[Analysis]  # From its first run to its last.
    is_whole: bool  # False when it goes on past the limit to which conversations are followed.

    @property
    def last(self) -> Analysis:
        return self.analyses[-1]

    @property
    def user_id(self) -> str:
        return next((one.run.user_id for one in reversed(self.analyses) if one.run.user_id), "")

    @property
    def open_complaints(self) -> list[Analysis]:
        return [one for one in self.analyses if is_bad(one) and not one.review]

    @property
    def gravest(self) -> Analysis:
        """The run with the worst result. Keep the order the same as `_GRAVITY` in the list's query."""
        return max(reversed(self.analyses), key=_gravity)

    @property
    def to_review(self) -> Analysis:
        """The latest complaint that nobody has reviewed, or else the gravest run since the last judgement."""
        judged = [index for index, one in enumerate(self.analyses) if one.review or one.outcome]
        since = self.analyses[max(judged, default=-1) + 1 :]
        return (self.open_complaints or [max(reversed(since), key=_gravity, default=self.last)])[-1]


def is_bad(analysis: Analysis) -> bool:
    return analysis.outcome is not None and analysis.outcome.bad


def _gravity(analysis: Analysis) -> tuple[bool, bool, bool]:
    verdict = analysis.chain.verdict
    return verdict is Verdict.ATTRIBUTED, is_bad(analysis), verdict is Verdict.UNDETERMINED


def find_holders(project: Project, typed: str, env: str = "") -> Holders:
    return holders_of(project.id, stored_forms(project.id, typed), env) if typed else Holders("", "")


def load_conversation(project: Project, name: str, env: str = "") -> Conversation | None:
    trace_id = typed_id(name, TRACE_ID_BYTES)
    named = load_analysis(project, trace_id) if trace_id else None
    if named is None and (run_id := find_holders(project, name, env).run_id):
        named = load_analysis(project, run_id)
    if named is None:
        return None
    run_ids = run_ids_of(project.id, named.run)
    is_whole = len(run_ids) <= MAX_TRACES
    last_id = run_ids[:MAX_TRACES][-1] if run_ids else named.run.run_id
    last = named if last_id == named.run.run_id else load_analysis(project, last_id) or named
    if not any(run.run_id == named.run.run_id for run in last.run.conversation):
        # Either the named run is too new to be listed, or one of the two lies past the limit.
        is_whole, last = is_whole and last.run.unread_history != TOO_LONG, named
    analyses = [last]
    while earlier := analyses[-1].previous:
        analyses.append(earlier)
    return Conversation(analyses[::-1], is_whole and last.run.unread_history != TOO_LONG)
