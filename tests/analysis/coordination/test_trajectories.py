import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.analysis.timing import measured_ms
from attribution.analysis.trajectories.export import trajectory_of
from attribution.analysis.trajectories.variants import negative_variants
from ingest.decoded import UndecodableError
from ingest.files import read_records
from ingest.otlp import encode_traces
from ingest.trajectories.decode import decode_trajectory
from tests.support.coordinated import SCENARIOS
from tests.support.recorded import RECORDINGS, recording

SAMPLE = (Path(__file__).parents[2] / "fixtures" / "trajectory.json").read_text()


def imported(document):
    return analyse(decode_trajectory(document).records, Rules())


def sample(**annotations):
    document = json.loads(SAMPLE)
    document["coordination_annotations"] |= annotations
    return document


def essentials(analysis):
    found, run = analysis.coordination, analysis.run
    tools = [[(s.name, s.output, s.error) for s in turn.steps if s.kind == "tool"] for turn in run.turns]
    return {
        "run": (run.workflow, run.request, run.result, [turn.agent for turn in run.turns], tools),
        "coverage": found.coverage_map,
        "flags": [(flag.kind, flag.message, flag.agents, bool(flag.disagreement)) for flag in found.flags],
        "handoffs": [(h.sender, h.receiver, h.completeness, h.redundancy, h.constraints_kept) for h in found.handoffs],
        "waits": [(wait.task, wait.state) for wait in found.waits],
    }


def test_a_healthy_trajectory_is_an_ordinary_run_with_no_flag():
    analysis = imported(sample())
    inspector, gardener = analysis.run.turns
    assert (analysis.run.workflow, gardener.dispatcher) == ("irrigation", inspector)
    assert inspector.steps[1].output.startswith("WARNING: V-204")
    assert (analysis.coordination.flags, analysis.chain.suspects) == ([], [])
    assert analysis.coordination.handoffs[0].passed
    assert [subtask.status for subtask in analysis.coordination.subtasks] == ["done", "done", "skipped"]


def test_a_summary_goes_to_the_agent_that_handoff_to_names():
    agents = [
        {"agent_id": "a", "handoff_summary": "Fix V-204", "handoff_to": "c"},
        {"agent_id": "b"},
        {"agent_id": "c"},
    ]
    _, *turns = decode_trajectory({"agents": agents}).records.spans
    assert [turn.attributes.get("input.value") for turn in turns] == [None, None, "Fix V-204"]


def test_a_trajectory_with_no_date_starts_with_its_first_dated_agent():
    run = imported({"agents": [{"agent_id": "a", "started_at": 1_774_965_600, "duration_ms": 5000}]}).run
    assert (run.start_ns, run.end_ns) == (1_774_965_600 * 10**9, 1_774_965_605 * 10**9)


def test_an_empty_error_is_no_failure():
    agent = {"agent_id": "a", "error": "", "steps": [{"action": {"tool": "read_log", "error": ""}}]}
    assert not any(span.failed for span in decode_trajectory({"agents": [agent]}).records.spans)


def test_its_annotations_are_shown_as_reported():
    document = sample(gap_flags=["pumps.toml"], conflict_flags=[{"task": "repair"}], goal_drift_detected=True)
    assert [(flag.kind, flag.subject, flag.reported) for flag in imported(document).coordination.flags] == [
        ("unclaimed_task", "pumps.toml", True),
        ("overlapping_claim", "repair", True),
        ("goal_drift", "", True),
    ]


def test_a_flag_that_names_no_agent_accuses_nobody_and_the_run_is_not_clean():
    document = sample(gap_flags=["pumps.toml"])
    document["agents"][1]["steps"].append({"observation": "Saved"})
    chain = imported(document).chain
    assert (chain.verdict, chain.suspects) == ("undetermined", [])
    assert chain.conclusion == "The run reports unclaimed subtask: pumps.toml."


def test_without_a_list_of_gaps_they_are_read_from_the_coverage_map():
    (flag,) = imported(sample(gap_flags=None)).coordination.flags
    assert (flag.kind, flag.reported) == ("unclaimed_task", False)


@pytest.mark.parametrize(
    "text", [f"[{SAMPLE}, {SAMPLE}]", f"{json.dumps(json.loads(SAMPLE))}\r\n\r\n" * 2, f"\ufeff{SAMPLE}{SAMPLE}"]
)
def test_a_file_may_hold_a_list_or_lines_and_equal_content_is_one_trace(tmp_path, text):
    (tmp_path / "set.json").write_text(text)
    (batch,) = read_records(tmp_path / "set.json")
    roots = [span.trace_id for span in batch.records.spans if not span.parent_span_id]
    assert (batch.problems, roots) == ([], [imported(sample()).run.run_id] * 2)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"agents": [{"steps": []}]}, r"`agent_id` - at `\$.agents\[0\]`"),
        ({"agents": []}, "is empty"),
        ({"started_at": "03/04/2026"}, "day/month"),
        ({"agents": [{"agent_id": "a", "steps": [{}] * 20_000}]}, "up to 20,000 steps"),
    ],
)
def test_a_bad_trajectory_is_refused_with_the_cause(change, problem):
    with pytest.raises(UndecodableError, match=problem):
        decode_trajectory(sample() | change)


def test_an_imported_trajectory_comes_back_with_every_field():
    document, exported = sample(), trajectory_of(imported(sample()))
    assert document.pop("coordination_annotations").items() <= exported["coordination_annotations"].items()
    assert document.items() <= exported.items()


@pytest.mark.parametrize("kind", SCENARIOS)
def test_export_then_import_loses_no_finding(kind):
    analysis = SCENARIOS[kind](True).analysis()
    exported = json.loads(json.dumps(trajectory_of(analysis)))
    again = imported(exported)
    assert essentials(again) == essentials(analysis)
    assert trajectory_of(again) == exported


@pytest.mark.parametrize("name", RECORDINGS)
def test_export_then_import_keeps_a_recorded_runs_turns_and_calls(name):
    analysis = analyse(recording(name)[0].records, Rules())
    assert essentials(imported(trajectory_of(analysis))) == essentials(analysis)


def test_variants_spoil_one_handoff_each_and_are_marked_synthetic():
    original = trajectory_of(imported(sample()))
    variants = {variant["variant"]["fault"]: variant for variant in negative_variants(original)}
    summaries = {fault: variant["agents"][0]["handoff_summary"] for fault, variant in variants.items()}
    assert all(variant["synthetic"] for variant in variants.values())
    assert list(summaries["summary_truncated"]) == ["completed", "critical_findings"]
    assert summaries["constraint_flipped"]["negative_constraints"].startswith("Allowed: edit pumps.toml")
    assert [flag.kind for flag in imported(variants["finding_removed"]).coordination.flags] == ["dropped_finding"]
    assert original["agents"] == sample()["agents"]


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@given(st.data(), ANYTHING)
def test_any_value_in_any_field_is_read_or_refused(data, value):
    document = sample()
    agent = document["agents"][0]
    holders = [document, agent, agent["steps"][0], agent["steps"][1]["action"], document["coordination_annotations"]]
    holder = data.draw(st.sampled_from(holders))
    holder[data.draw(st.sampled_from([*holder, "started_at", "duration_ms", "flags", "attributes"]))] = value
    try:
        records = decode_trajectory(document).records
    except UndecodableError:
        return
    assert encode_traces(records.spans)
    assert trajectory_of(analyse(records, Rules()))["agents"]


def test_a_step_has_a_duration_only_if_it_gives_one():
    steps = [
        {"action": {"tool": "timed"}, "duration_ms": 40},
        {"action": {"tool": "untimed"}},
        {"thought": "It is dry", "duration_ms": 900},
    ]
    [turn] = imported({"agents": [{"agent_id": "a", "duration_ms": 5000, "steps": steps}]}).run.turns
    assert measured_ms(turn) == 5000
    assert [measured_ms(step.span) for step in turn.steps] == [None, 40, None, None, 900]


def test_a_time_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(UndecodableError, match="lost its digits"):
        decode_trajectory({"started_at": "1.77497E+12", "agents": [{"agent_id": "a"}]})
