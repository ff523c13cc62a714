"""Keeps replaced rows in a table, as they stay in a large one."""

from contextlib import contextmanager


@contextmanager
def unmerged(clickhouse, table):
    stored = f"{clickhouse.cluster.shard_database}.{table}" if clickhouse.cluster else table
    clickhouse.command(f"SYSTEM STOP MERGES {stored}")
    try:
        yield
    finally:
        clickhouse.command(f"SYSTEM START MERGES {stored}")
