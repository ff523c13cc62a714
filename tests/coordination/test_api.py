import gzip
import json
import time
from pathlib import Path

import pytest

from attribution.runs.digest import digest_waiting
from attribution.runs.judgements import record_outcome, record_review
from attribution.runs.loading import load_analysis
from tests.support.coordinated import SCENARIOS, Crew
from tests.support.storing import store, table

SAMPLE = json.loads((Path(__file__).parents[1] / "fixtures" / "trajectory.json").read_text())


@pytest.fixture(autouse=True)
def _digest_at_once(settings):
    settings.SETTLE_SECONDS = 0


def stored(project, kind, faulty=True):
    crew = SCENARIOS[kind](faulty, zero_ns=time.time_ns() - 120 * 10**9)
    store(project, *crew.spans)
    return crew


def exported(api, **query):
    return [json.loads(line) for line in api.get("/api/v1/trajectories/export", query).streaming_content]


def test_a_runs_coordination_and_the_flag_list_agree(project, api):
    crew = stored(project, "unclaimed_task")
    stored(project, "stall")
    found = api.get(f"/api/v1/runs/{crew.chief.trace_id}/coordination").json()
    (listed,) = api.get("/api/v1/flags", {"kind": "unclaimed_task"}).json()["results"]
    assert found["coverage_map"] == {"venue": ["scout"], "permit": []}
    assert (listed["run_id"], listed["message"]) == (found["run_id"], found["flags"][0]["message"])
    assert len(api.get("/api/v1/runs", {"flag": "stall"}).json()["results"]) == 1


def test_a_late_claim_withdraws_the_gap(project):
    crew = stored(project, "unclaimed_task")
    assert table(project, "subtask_faults", "subtask, agents") == [{"subtask": "permit", "agents": ["clerk"]}]
    store(project, crew.work("clerk", "permit"))
    assert table(project, "flags") == table(project, "subtask_faults") == []
    assert table(project, "runs", "flags") == [{"flags": []}]


def test_a_task_that_was_dealt_with_leaves_the_list_at_once_and_stays_off_it(project, api):
    crew = Crew()
    crew.work("payer", "deposit", state="HUMAN_REQUIRED", attributes={"task.deadline": "2031-01-02T03:04:05Z"})
    store(project, *crew.spans)
    (wait,) = api.get("/api/v1/waiting").json()["results"]
    assert (wait["task"], wait["expires_at"]) == ("deposit", "2031-01-02T03:04:05Z")
    assert [api.get("/api/v1/waiting", {"worker": name}).json()["results"] for name in ("payer", "x")] == [[wait], []]
    assert table(project, "runs", "handed_to_human") == [{"handed_to_human": True}]
    for dealt_with, left in ((True, []), (False, [wait])):
        assert api.post("/api/v1/waiting", wait | {"dealt_with": dealt_with}, "application/json").status_code == 204
        assert api.get("/api/v1/waiting").json()["results"] == left
        digest_waiting()
        assert api.get("/api/v1/waiting").json()["results"] == left
    assert api.post("/api/v1/waiting", wait | {"task": "other"}, "application/json").status_code == 404


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_good_trajectories_are_stored_beside_bad_lines(project, api, pack):
    lines = f'{json.dumps(SAMPLE)}\n{{"agents": 3}}\nnonsense\n{json.dumps(SAMPLE)}\n'
    receipt = api.post("/api/v1/trajectories", pack(lines.encode()), "application/x-ndjson").json()
    digest_waiting()
    assert [fault["index"] for fault in receipt["rejected"]] == [1, 2]
    assert table(project, "runs", "run_id, imported") == [{"run_id": receipt["trace_ids"][0], "imported": True}]


@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b"plain words", b"\x00\x01"])
def test_a_body_without_a_trajectory_is_refused(api, body):
    response = api.post("/api/v1/trajectories", body, "application/json")
    assert (response.status_code, bool(response.json()["detail"])) == (400, True)


def test_a_filtered_export_comes_back_with_its_flags_outcome_and_confirmed_root(project, api):
    stored(project, "stall", faulty=False)
    trace_id = stored(project, "constraint_ignored").chief.trace_id
    analysis = load_analysis(project, trace_id)
    record_outcome(project, trace_id, "bad", "kim", note="Seats changed")
    record_review(project, analysis, analysis.run.turns[1], "kim")
    (trajectory,) = exported(api, flag="any")
    assert len(exported(api, flag="any", variants="true")) == 3
    (copy,) = api.post("/api/v1/trajectories", trajectory, "application/json").json()["trace_ids"]
    chain = api.get(f"/api/v1/runs/{copy}/chain").json()
    assert (chain["review"]["agent"], chain["outcome"]["note"]) == ("scout", "Seats changed")
    digest_waiting()
    assert exported(api, flag="any") == [trajectory, trajectory]
