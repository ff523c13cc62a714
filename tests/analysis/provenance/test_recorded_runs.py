"""Runs recorded from real frameworks, with no contract and no violation report."""

from pathlib import Path

import msgspec
import pytest
import zstandard

from attribution.analysis.provenance.trail import Origin, trail, value_positions
from attribution.analysis.runs.assemble import build_run
from ingest.records import Records
from tests.support.recorded import RECORDINGS, recorded, recording
from tests.support.suspects import COMPLAINT, proven

CHATTY = sorted((Path(__file__).parents[2] / "fixtures" / "provenance").glob("*.json.zst"))


class Chatty(msgspec.Struct):
    setup: str
    name: str
    culprit: str
    fault: str
    records: Records


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize("outcome", [None, COMPLAINT], ids=["unasked", "reported"])
def test_only_the_culprit_is_named_with_its_decision(name, outcome):
    for truth in recording(name):
        named = [(suspect.turn.agent, suspect.decision_span_id) for suspect in proven(truth.run(), outcome)]
        is_findable = truth.culprit and truth.fault_visible
        assert named == ([(truth.culprit, truth.decision_span_id)] if is_findable else []), truth


@pytest.mark.parametrize("path", CHATTY, ids=lambda path: path.name)
def test_chatty_answers_neither_hide_a_fault_nor_look_like_one(path):
    for truth in msgspec.json.decode(zstandard.decompress(path.read_bytes()), type=list[Chatty]):
        named = [(suspect.turn.agent, suspect.kind) for suspect in proven(build_run(truth.records))]
        assert named == ([(truth.culprit, truth.fault)] if truth.culprit else []), (truth.setup, truth.name)


def test_every_value_of_a_healthy_result_has_an_innocent_trail():
    run = recorded("travel-pydantic_ai", "healthy_3").run()
    parts = [run.result[at.start : at.end] for at in value_positions(run.result) if at.kind != "name"]
    assert {trail(run, part).origin for part in parts} == {Origin.GIVEN, Origin.CALCULATED}
