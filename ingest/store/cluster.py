"""Turns statements written for one ClickHouse into those for a cluster.

Each table becomes a replicated one in a second database, and a Distributed one under its own name. So reads and inserts
need no change, while whatever changes stored data in place is sent to the replicated table on every node.
"""

import re
from dataclasses import dataclass

SETTINGS = {
    # An insert returns once most replicas of each shard have it, not once it is queued for them.
    "distributed_foreground_insert": 1,
    "insert_quorum": "auto",
    "insert_quorum_timeout": 30_000,
    # Reads and writes go to the first replica that is up to date, so the digest reads what the writer wrote.
    "load_balancing": "in_order",
    "prefer_localhost_replica": 0,
    "max_replica_delay_for_distributed_queries": 1,
    "fallback_to_stale_replicas_for_distributed_queries": 0,
    # Tables are sharded by different keys, so a subquery must see every shard and selected rows must be routed anew.
    "distributed_product_mode": "global",
    "prefer_global_in_and_join": 1,
    "parallel_distributed_insert_select": 0,
    "allow_nondeterministic_mutations": 1,
}

COMMENT_LINES = re.compile(r"^\s*--.*\n", re.MULTILINE)
CREATE = re.compile(r"CREATE TABLE IF NOT EXISTS (\w+)(.*)\bENGINE = (\w*MergeTree)(?:\((.*?)\))?(.*)", re.DOTALL)
CHANGE = re.compile(r"((?:ALTER|OPTIMIZE|TRUNCATE|DROP) TABLE(?: IF EXISTS)?|DELETE FROM) (\w+)(.*)", re.DOTALL)
COLUMN_CHANGE = re.compile(r"\s+(ADD|DROP|MODIFY|RENAME) COLUMN\b")


@dataclass(frozen=True)
class Cluster:
    name: str
    database: str

    @property
    def shard_database(self) -> str:
        return f"{self.database}_shard"

    def on_replicas(self, system_table: str) -> str:
        everywhere = f"clusterAllReplicas('{self.name}', system.{system_table})"
        return f"(SELECT * FROM {everywhere} WHERE database = '{self.shard_database}')"

    def statements(self, sql: str) -> list[str]:
        bare = COMMENT_LINES.sub("", sql).strip()
        if create := CREATE.fullmatch(bare):
            return self._create(*create.groups(""))
        if change := CHANGE.fullmatch(bare):
            verb, table, rest = change.groups()
            both = verb.startswith("DROP") or COLUMN_CHANGE.match(rest)
            databases = [self.shard_database, self.database] if both else [self.shard_database]
            return [f"{verb} {self._everywhere(database, table)}{rest}" for database in databases]
        return [sql]

    def _create(self, table: str, columns: str, engine: str, arguments: str, clauses: str) -> list[str]:
        replica = f"'/clickhouse/tables/{{shard}}/{self.database}/{table}', '{{replica}}'"
        # Replicas would drop a block that they have seen before, even if its rows were deleted in between.
        clauses = clauses.replace("SETTINGS", "SETTINGS replicated_deduplication_window = 0,", 1)
        return [
            f"CREATE TABLE IF NOT EXISTS {self._everywhere(self.shard_database, table)}{columns}"
            f"ENGINE = Replicated{engine}({', '.join(filter(None, [replica, arguments]))}){clauses}",
            f"CREATE TABLE IF NOT EXISTS {self._everywhere(self.database, table)} AS `{self.shard_database}`.{table} "
            f"ENGINE = Distributed('{self.name}', '{self.shard_database}', '{table}', {sharding_key(clauses)})",
        ]

    def _everywhere(self, database: str, table: str) -> str:
        return f"`{database}`.{table} ON CLUSTER '{self.name}'"


def sharding_key(clauses: str) -> str:
    """Picks part of the sorting key, so that rows which replace or cancel each other land on one shard.

    FINAL and merges see one shard each. An id column is preferred, since it keeps a trace's records together.
    """
    sorting_key = clauses.partition("ORDER BY")[2].partition("SETTINGS")[0].strip()
    columns = re.split(r"\s*,\s*", sorting_key.removeprefix("(").removesuffix(")"))
    return f"cityHash64({next((column for column in ('key', 'trace_id') if column in columns), sorting_key)})"
