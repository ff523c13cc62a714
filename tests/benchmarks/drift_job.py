"""Times the whole drift job, with its reads and writes: python -m tests.benchmarks.drift_job [--turns N]

Each of 100 workers has ten series: seven built-in ones, two numbers and a label. Their rows are written directly.
"""

import argparse
import os
import time
from datetime import timedelta

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.core.management import call_command  # noqa: E402
from django.db.models import Count  # noqa: E402
from django.utils import timezone  # noqa: E402

from attribution.drift.models import Series, Watch  # noqa: E402
from attribution.drift.schedule import evaluate_due  # noqa: E402
from attribution.projects.models import Project  # noqa: E402
from attribution.trace_store import clickhouse  # noqa: E402
from ingest.store.migrations import migrate  # noqa: E402

WORKERS, NEW_TURNS, SECONDS_APART = 100, 50, 30
VALUES = f"""INSERT INTO turn_values (project_id, worker, started_at, key, run_id, combination, upstream, duration_ms,
    input_tokens, output_tokens, output_length, failed, violated, field_names, field_kinds, field_numbers,
    field_labels, digested_ns)
SELECT {{project:UInt32}}, concat('worker_', toString(number % {WORKERS})),
    toDateTime64({{start:UInt32}} + intDiv(number, {WORKERS}) * {SECONDS_APART}, 6), toUInt32(xxh3(number)),
    toString(number), '["1","p1","m1","","",""]', '[["planner",true,["1","p1","m1","","",""]]]',
    200 + xxh3(number, 1) % 3000, 1 + xxh3(number, 2) % 2000, 1 + xxh3(number, 3) % 300, 60 + xxh3(number, 4) % 40,
    xxh3(number, 5) % 100 = 0, xxh3(number, 6) % 100 = 0, ['score', 'amount', 'label'], [1, 1, 2],
    [xxh3(number, 7) % 1000 / 1000, xxh3(number, 8) % 500, 0],
    ['', '', ['low', 'mid', 'high'][1 + xxh3(number, 9) % 3]], 1
FROM numbers({{first:UInt64}}, {{count:UInt64}})"""


def main(turns):
    call_command("migrate", verbosity=0)
    migrate(clickhouse())
    project, now = Project.objects.create(slug="bench", name="Bench"), timezone.now()
    shape = {"project": project.id, "start": int(time.time()) - (turns + 2 * NEW_TURNS) * SECONDS_APART}
    Watch.objects.bulk_create(Watch(project=project, worker=f"worker_{index}") for index in range(WORKERS))
    written = 0
    for look, count in (("First look", turns), ("Next look", NEW_TURNS), ("Next look", NEW_TURNS)):
        clickhouse().command(VALUES, shape | {"first": written * WORKERS, "count": count * WORKERS})
        if not written:
            clickhouse().command("OPTIMIZE TABLE turn_values FINAL")
        written += count
        Watch.objects.update(due_at=now, last_news_at=now, evaluated_at=now - timedelta(hours=1))
        started = time.process_time()
        evaluate_due(now, budget_seconds=3600)
        seconds = time.process_time() - started
        states = dict(Series.objects.values_list("state").annotate(Count("pk")))
        print(f"{look}: {sum(states.values()):,} series in {seconds:.2f} s of CPU, ClickHouse included; {states}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20_000, help="Of each worker.")
    main(parser.parse_args().turns)
