"""Deletes stored rows. On a cluster it waits for the replicas that are up, and the others follow when they return.

ClickHouse's own ways to do so do not serve: in 26.7 `mutations_sync = 3` still waits for every replica, and ON CLUSTER
is only documented to pass over hosts of a Replicated database.
"""

import time

from ingest.store.client import JOB_SECONDS, ClickHouse, Parameters
from ingest.store.cluster import Cluster
from ingest.store.errors import StorageUnavailable

# Long enough to see an error or a quick deletion. The statement stays queued for hosts that have not answered.
BRIEF_WAIT = "distributed_ddl_task_timeout = 2, distributed_ddl_output_mode = 'null_status_on_timeout'"
ATTEMPTS, PAUSE_SECONDS = 3, 0.5


def delete_rows(clickhouse: ClickHouse, table: str, condition: str, parameters: Parameters) -> bool:
    """Rewrites the parts that hold the rows, since DELETE FROM only hides them. Returns False if no row matched."""

    def remain() -> bool:
        return bool(clickhouse.rows(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", parameters))

    if not remain():
        return False
    deletion = f"ALTER TABLE {table} DELETE WHERE {condition} SETTINGS mutations_sync = 1"
    if not (cluster := clickhouse.cluster):
        clickhouse.command(deletion, parameters)
        return True
    for _ in range(ATTEMPTS):
        clickhouse.command(f"{deletion}, {BRIEF_WAIT}", parameters)
        _wait_for_live_replicas(clickhouse, cluster, table)
        if not remain():
            return True
    raise StorageUnavailable(f"The cluster has yet to delete rows of {table}: see its system.distributed_ddl_queue.")


def replicas_lag(clickhouse: ClickHouse) -> bool:
    """Whether a replica may still hold deleted rows, because it is down or has yet to catch up."""
    if not (cluster := clickhouse.cluster):
        return False
    try:
        return any(
            clickhouse.rows(f"SELECT 1 FROM {cluster.on_replicas(table)} WHERE {condition} LIMIT 1")
            for table, condition in (("replicas", "is_readonly"), ("mutations", "NOT is_done"))
        )
    except StorageUnavailable:
        return True


def _wait_for_live_replicas(clickhouse: ClickHouse, cluster: Cluster, table: str) -> None:
    sql = f"""SELECT latest_fail_reason != '' FROM {cluster.on_replicas("mutations")}
        WHERE table = {{table:String}} AND NOT is_done SETTINGS skip_unavailable_shards = 1"""
    deadline = time.monotonic() + JOB_SECONDS
    while unfinished := clickhouse.rows(sql, {"table": table}):
        if any(failed for (failed,) in unfinished) or time.monotonic() > deadline:
            raise StorageUnavailable(f"A replica has yet to delete rows of {table}: see its system.mutations.")
        time.sleep(PAUSE_SECONDS)
