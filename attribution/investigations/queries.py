"""What the digest has written that may call for an investigation."""

from dataclasses import dataclass

from attribution.trace_store import clickhouse, of_project

_BUCKETS = 10**6
MOST_RUNS = 500


@dataclass(frozen=True, slots=True)
class Candidate:
    run_id: str
    has_complaint: bool
    is_sampled: bool


def candidates(project_id: int, after_ns: int, received_since_ns: int, sample_percent: float) -> list[Candidate]:
    """Only runs that received a record lately count, since a rebuild digests old runs again."""
    rows = clickhouse().rows(
        f"""SELECT run_id, argMax(outcome, digested_ns) = 'bad' AS complaint,
            argMax(ended AND NOT imported AND outcome != 'good', digested_ns)
                AND cityHash64(run_id) % {_BUCKETS} < {{buckets:UInt32}} AS sampled
        FROM {of_project("runs")} AND digested_ns > {{after:UInt64}}
            AND received_at >= fromUnixTimestamp64Nano({{received:Int64}})
        GROUP BY run_id HAVING (complaint OR sampled) AND NOT argMax(deleted, digested_ns)
        ORDER BY complaint DESC, sipHash64(run_id) LIMIT {MOST_RUNS}""",
        {
            "project": project_id,
            "after": after_ns,
            "received": received_since_ns,
            "buckets": round(sample_percent / 100 * _BUCKETS),
        },
    )
    return [Candidate(run_id, bool(complaint), bool(sampled)) for run_id, complaint, sampled in rows]
