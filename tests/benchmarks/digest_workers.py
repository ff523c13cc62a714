"""Times one project's backlog with one Celery worker and with more, on PostgreSQL and Redis.

    python -m tests.benchmarks digest_workers [--workers N] [--spans N] [--real]

Exits with 1 if their rows differ, or if two workers are less than 1.7 times as fast. Each worker needs a core, and the
stores take theirs from the same machine unless TEST_POSTGRES_URL, TEST_REDIS_URL and TEST_CLICKHOUSE_URL name others.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ingest.otlp import encode_traces
from ingest.store.client import ClickHouse
from tests.benchmarks.senders import over_http, send_all
from tests.benchmarks.workloads import COMPACT, REAL, SPANS_A_RUN, Workload
from tests.support.server import Server, background
from tests.support.services import ClickHouseFront, Postgres, Redis, installation, running

TIMES_WITH_TWO = 1.7
SERVICES = {"TEST_POSTGRES_URL": Postgres, "TEST_REDIS_URL": Redis, "TEST_CLICKHOUSE_URL": ClickHouseFront}
ROWS = "SELECT count(), groupBitXor(cityHash64(run_id, verdict, conclusion, span_count)) FROM runs FINAL"


def digest(urls, bodies, workers):
    """The seconds from the first job to an empty queue, and a summary of the rows."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stores = stack.enter_context(installation(*urls))
        server = stack.enter_context(Server(folder, **stores))
        send_all(partial(over_http, server.port, {"Authorization": f"Bearer {server.key}"}), bodies, 4)
        clickhouse = ClickHouse(stores["BACKTRAIL_CLICKHOUSE_URL"], stores["BACKTRAIL_CLICKHOUSE_CLUSTER"])
        # Merging is part of ingest. It would run on the idle core beside one worker, and compete with two.
        clickhouse.command("OPTIMIZE TABLE records FINAL")
        environment = {"BACKTRAIL_PUBLIC_URL": server.url} | server.environment
        for number in range(workers):
            stack.enter_context(background(folder, f"worker-{number}", environment, "worker", "--queue", "analysis"))
        stack.enter_context(background(folder, "beat", environment, "beat"))
        began = time.monotonic()
        while clickhouse.value("SELECT sum(waiting) FROM arrivals") > 0:
            time.sleep(0.5)
        return time.monotonic() - began, clickhouse.rows(ROWS)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--spans", type=int, help="by default 640,000 compact ones or 80,000 real ones")
    parser.add_argument("--real", action="store_true", help="every model call repeats its history")
    options = parser.parse_args()
    spans = options.spans or (80_000 if options.real else 640_000)
    workload = Workload(shape=REAL if options.real else COMPACT)
    bodies = [encode_traces(batch.spans) for batch in workload.batches(spans // SPANS_A_RUN, seconds=600)]
    with ExitStack() as stack:
        urls = [os.environ.get(name) or stack.enter_context(running(service)).url for name, service in SERVICES.items()]
        (alone, expected), (together, rows) = (digest(urls, bodies, workers) for workers in (1, options.workers))
    print(f"1 worker: {spans / alone:,.0f} spans a second")
    print(f"{options.workers} workers: {spans / together:,.0f} spans a second, {alone / together:.2f} times as many")
    if rows != expected:
        return f"The rows differ: {expected} with one worker, and {rows} with more."
    return f"Missed: {TIMES_WITH_TWO} times." if alone / together < TIMES_WITH_TWO else 0


if __name__ == "__main__":
    sys.exit(main())
