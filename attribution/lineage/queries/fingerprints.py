"""Turns by the fingerprint of their instructions or tools."""

from attribution.analysis.lineage.fingerprints import FINGERPRINTED
from attribution.trace_store import clickhouse, of_project
from ingest.store.arrivals import queue_again

# This many fingerprints in two days, each in so few turns, mean that the text varies by itself and was not edited.
UNSTEADY, TURNS_EACH = 8, 10
SAMPLED = 12


def _column(dimension: str) -> str:
    return FINGERPRINTED[FINGERPRINTED.index(dimension)]


def turns_on(project_id: int, worker: str, dimension: str, version: str) -> list[tuple[str, str]]:
    """The trace and span ids of a few turns on the version."""
    rows = clickhouse().rows(
        f"""SELECT trace_id, span_id FROM {of_project("turns")} AND worker = {{worker:String}}
        AND {_column(dimension)} = {{version:String}} AND NOT deleted LIMIT 5""",
        {"project": project_id, "worker": worker, "version": version},
    )
    return [(trace_id, span_id) for trace_id, span_id in rows]


def unsteady_workers(dimension: str) -> list[tuple[int, str, list[tuple[str, str]]]]:
    """The workers with many rare fingerprints, each with a sample of turns that show them."""
    column = _column(dimension)
    rows = clickhouse().rows(
        f"""SELECT project_id, worker, groupArray({SAMPLED})(place) FROM (
            SELECT project_id, worker, any((trace_id, span_id)) AS place FROM turns FINAL
            WHERE toDate(started_at) >= today() - 1 AND {column} != ''
            GROUP BY project_id, worker, {column} HAVING count() < {TURNS_EACH}
        ) GROUP BY ALL HAVING count() >= {UNSTEADY}"""
    )
    return [(project_id, worker, places) for project_id, worker, places in rows]


def queue_fingerprinted(project_id: int, worker: str, dimension: str) -> None:
    selection = f"""SELECT trace_id, 0 AS minute FROM {of_project("turns")}
        AND worker = {{worker:String}} AND {_column(dimension)} != ''"""
    queue_again(clickhouse(), project_id, "fingerprints", selection, worker=worker)
