import random
from datetime import UTC, datetime

import numpy as np
import pytest

from attribution.analysis.drift.measures import LATENCY, VIOLATION_RATE
from attribution.analysis.drift.sample import DAY, RECENT_TURNS, SAMPLED_TURNS
from attribution.contracts.registry import register
from attribution.lineage.queries.samples import Subject, history, read_sample
from tests.support.contracts import contracts_from
from tests.support.histories import start_times, turn
from tests.support.merges import unmerged
from tests.support.spans import agent, llm
from tests.support.storing import store

CONTRACTS = [
    {
        "id": "quote",
        "version": 1,
        "worker": "quoter",
        "obligation": {"schema": {"properties": {"price": {"maximum": 500}}}},
    },
    {"id": "book", "version": 1, "worker": "booker", "precondition": {"accepts_schema_versions": ["1"]}},
]


def quoting_runs():
    """In the last third, a third of the quoter's turns run a canary with a new schema, which quotes in cents."""
    rng, runs = random.Random(1), []
    for index, start_ns in enumerate(start_times(180, 6)):
        canary = index >= 120 and index % 3 == 2
        planner = agent("planner", zero_ns=start_ns, output="done")
        quote = {"price": rng.randint(80, 120) * (100 if canary else 1)}
        versions = {"model_version": "m2" if canary else "m1", "schema_version": "2" if canary else "1"}
        policy = "p1" if index < 60 else "p2"
        quoter = turn("quoter", 0, quote, planner, at=10, business_policy_version=policy, **versions)
        runs.append([planner, quoter, turn("booker", 0, quote, planner, at=600, model_version="b1")])
    return runs


@pytest.fixture
def runs(project):
    register(project, [one for document in CONTRACTS for one in contracts_from(document)], backfill=True)
    runs = quoting_runs()
    store(project, *(span for run in runs for span in run))
    return runs


def test_the_api_gives_versions_mismatches_comparisons_and_explanations(runs, api):
    lanes = {row["version"]: row for row in api.get("/api/v1/lineage?worker=quoter").json()["results"]}
    assert (lanes["m2"]["standing"], lanes["m2"]["turns"], lanes["m2"]["violated"]) == ("canary", 20, 20)
    assert [version for version, row in lanes.items() if row["can_retire"]] == ["p1"]

    (mismatch,) = api.get("/api/v1/lineage/mismatches").json()["results"]
    assert [mismatch[key] for key in ("producer", "schema_version", "consumer", "turns")] == [
        "quoter",
        "2",
        "booker",
        20,
    ]
    for worker, found in {"quoter": [mismatch], "booker": [mismatch], "nobody": []}.items():
        assert api.get("/api/v1/lineage/mismatches", {"worker": worker}).json()["results"] == found

    compare = "/api/v1/lineage/compare?worker=quoter&dimension=model_version&a=m1&b="
    verdicts = {row["measure"]: row["verdict"] for row in api.get(f"{compare}m2").json()["differences"]}
    wanted = {
        "compliance": "worse",
        "mean price": "different",
        "median latency": "unclear",
        "mean cost of a turn": "unknown",
    }
    assert wanted.items() <= verdicts.items()
    assert api.get(f"{compare}m9").status_code == 404

    query = {"worker": "booker", "measure": "price", "since": lanes["m2"]["first_at"]}
    change = api.get("/api/v1/lineage/explain", query).json()["suspect_change"]
    assert (change["worker"], change["to"], change["upstream"], change["basis"]) == (
        "quoter",
        "m2",
        True,
        "side_by_side",
    )
    assert api.get("/api/v1/lineage/explain", query | {"worker": "nobody"}).json()["suspect_change"] is None


def test_a_runs_chain_names_the_change_behind_its_root(runs, api, member):
    bad, good = runs[-1][0].trace_id, runs[-2][0].trace_id
    change = api.get(f"/api/v1/runs/{bad}/change").json()["suspect_change"]
    assert (change["to"], change["rollback"]["model_version"], change["rollback"]["business_policy_version"]) == (
        "m2",
        "m1",
        "p2",
    )
    assert api.get(f"/api/v1/runs/{good}/change").json()["suspect_change"] is None
    client = member()
    assert f"/p/shop/runs/{bad}/change" in client.get(f"/p/shop/runs/{bad}").text
    assert "model went from m1 to m2" in client.get(f"/p/shop/runs/{bad}/change").text


def test_the_pages_show_lanes_flows_and_differences(runs, member):
    client = member()
    for path, phrases in {
        "lineage": ["emits schema 2", "Can be retired", "policy p1"],
        "lineage/worker?worker=quoter": ["Canary", "not accepted", "version=model_version%3Dm2"],
        "lineage/worker?worker=planner": ["name no version"],
        "lineage/worker?worker=nobody": ["No turns in this time range"],
        "lineage/compare?worker=quoter&dimension=model_version&together=true": ["while both ran", "Worse"],
        "lineage/compare?worker=quoter&dimension=x&a=m2&b=m2": ["Compliance"],
        "lineage/compare?worker=planner": ["Nothing to compare"],
    }.items():
        page = client.get(f"/p/shop/{path}").text
        assert [phrase for phrase in phrases if phrase not in page] == [], path


@pytest.mark.parametrize("digests", [1, 3])
def test_a_read_is_bounded_and_still_stands_for_all_turns(project, clickhouse, digests):
    subject = Subject(project.id, "busy", "")
    with unmerged(clickhouse, "turn_values"):
        for digest in range(digests):
            clickhouse.command(
                f"""INSERT INTO turn_values (project_id, worker, started_at, key, duration_ms, digested_ns)
                SELECT {project.id}, 'busy', toDateTime64('2026-03-01', 6) + number * 3, xxHash32(number), number,
                {digest} FROM numbers(300000)"""
            )
        sample = read_sample(subject, history(subject), [LATENCY])
    assert (sample.weights == 1).sum() == pytest.approx(RECENT_TURNS, rel=0.05)
    assert len(sample) == pytest.approx(RECENT_TURNS + SAMPLED_TURNS, rel=0.15)
    assert sample.columns[LATENCY].numbers[-3000:].tolist() == list(range(297_000, 300_000))
    a_day = np.bincount(((sample.times - sample.times[0]) // DAY).astype(int), sample.weights)[:-1]
    assert a_day == pytest.approx(DAY / 3, rel=0.15)


def test_a_version_that_another_environment_still_runs_cannot_be_retired(project, api):
    def turns(environment, times, version):
        spans = [turn("quoter", at, "done", model_version=version) for at in times]
        for span in spans:
            span.resource = {"deployment.environment.name": environment}
        return spans

    def retirable():
        lanes = api.get("/api/v1/lineage?worker=quoter&env=staging").json()["results"]
        return [lane["version"] for lane in lanes if lane["can_retire"]]

    times = start_times(80, 6)
    store(project, *turns("staging", times[:30], "m1"), *turns("staging", times[30:], "m2"))
    assert retirable() == ["m1"]
    store(project, *turns("production", times[-3:], "m1"))
    assert retirable() == []


def test_turns_from_before_a_contract_are_unknown_and_never_the_version_to_go_back_to(project, api):
    starts = start_times(300, 6)
    effective = datetime.fromtimestamp(starts[200] / 1e9 - 1, UTC).isoformat()
    register(project, contracts_from(CONTRACTS[0] | {"effective_from": effective}))
    prices = [900 if index % (5 if index < 200 else 10) == 0 else 90 for index in range(300)]
    turns = [
        turn("quoter", start, {"price": price}, model_version="a" if index < 200 else "b")
        for index, (start, price) in enumerate(zip(starts, prices, strict=True))
    ]
    store(project, *turns)
    compared = api.get("/api/v1/lineage/compare?worker=quoter&dimension=model_version&a=a&b=b").json()
    compliance = next(row for row in compared["differences"] if row["measure"] == "compliance")
    assert (compliance["first"], compliance["verdict"]) == (None, "unknown")
    assert round(compliance["second"]["value"], 2) == 0.9
    assert api.get(f"/api/v1/runs/{turns[290].trace_id}/change").json()["suspect_change"] is None
    subject = Subject(project.id, "quoter", None)
    assert read_sample(subject, history(subject), [VIOLATION_RATE]).columns[VIOLATION_RATE].known.sum() == 100


def test_a_rollback_is_the_latest_change(project, member):
    models = ["a"] * 40 + ["b"] * 40 + ["a"] * 40
    store(
        project,
        *(turn("quoter", at, {}, model_version=name) for at, name in zip(start_times(120, 6), models, strict=True)),
    )
    assert "Its latest change was a rollback to model a" in member().get("/p/shop/lineage/worker?worker=quoter").text


@pytest.mark.parametrize(
    ("unpriced", "verdict", "note"),
    [(0, "better", ""), (20, "unknown", "Only turns with a price count: 30 of 30 and 10 of 30.")],
)
def test_a_mean_cost_says_which_turns_it_leaves_out(project, api, member, unpriced, verdict, note):
    spans = []
    for index, start_ns in enumerate(start_times(60, 1)):
        version, tokens = ("m1", 9000) if index < 30 else ("m2", 1000)
        spans.append(own := turn("quoter", start_ns, "done", model_version=version))
        spans.append(llm(own, tokens=(tokens + index, 10), model="in-house" if index >= 60 - unpriced else "gpt-4o"))
    store(project, *spans)
    query = "lineage/compare?worker=quoter&dimension=model_version&a=m1&b=m2"
    [cost] = [row for row in api.get(f"/api/v1/{query}").json()["differences"] if row["unit"] == "USD"]
    assert (cost["verdict"], cost["note"]) == (verdict, note)
    assert note in member().get(f"/p/shop/{query}").text
