"""Runs with odd attributes and times go through the real receiver, digest, jobs and pages."""

import time

import pytest

from attribution.demo import company
from attribution.demo.stories import STORIES
from attribution.runs.digest import digest_waiting
from attribution.trace_store import writer
from ingest.otlp import PROTOBUF, encode_traces
from ingest.records import Records
from tests.support.coordinated import SCENARIOS
from tests.support.damage import damaged_records
from tests.support.faults import tick
from tests.support.recorded import every_recorded
from tests.support.routes import pages_without_ids
from tests.support.storing import table

RUNS = 30
OPENED = 2
FAMILIES = {
    "recorded": lambda random, _: random.choice(every_recorded()).records,
    "coordinated": lambda random, now_ns: Records(random.choice([*SCENARIOS.values()])(True, zero_ns=now_ns).spans),
    "simulated": lambda random, now_ns: Records(random.choice(STORIES)(random, now_ns, hour=-1).play()),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_damaged_run_is_digested_and_shown(family, project, api, member, random, caplog):
    company.configure(project)
    start_ns = time.time_ns() - 3600 * 10**9
    runs = [
        damaged_records(FAMILIES[family](random, start_ns), random, random.choice([0.02, 0.1])) for _ in range(RUNS)
    ]
    spans = [span for run in runs for span in run.spans]
    assert api.post("/v1/traces", encode_traces(spans), content_type=PROTOBUF).status_code == 200
    writer().write(project.id, Records([], [event for run in runs for event in run.events]))
    digest_waiting()
    tick()
    digested = table(project, "runs", "run_id, verdict", order="verdict, run_id")
    assert len(digested) > RUNS / 2  # Copies of one conversation may join.

    client = member()
    paths = [
        *pages_without_ids(project),
        *(incident.get_absolute_url() for incident in project.incidents.all()[:OPENED]),
    ]
    for run in digested[:OPENED]:
        paths += [f"/p/shop/runs/{run['run_id']}{page}" for page in ("", "/compare", "/change")]
        for address in ("runs/{}", "runs/{}/chain", "runs/{}/coordination", "traces/{}"):
            assert api.get(f"/api/v1/{address.format(run['run_id'])}").status_code == 200
    assert [path for path in paths if client.get(path).status_code >= 500] == []
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
