"""Stories from many domains and languages, with faults of every kind. Some are known to be missed."""

from functools import cache
from pathlib import Path

import msgspec
import pytest
import zstandard

from attribution.analysis.findings import Outcome
from attribution.analysis.provenance.suspects import find_suspects
from tests.support.scripted_runs import Work, scripted_run


class Story(msgspec.Struct):
    batch: int
    name: str
    planner: str
    request: str
    works: list[Work]
    result: str
    culprit: str

    def blamed(self, outcome=None):
        run = scripted_run(self.request, *self.works, result=self.result)
        run.turns[0].agent = self.planner
        return next((suspect.turn.agent for suspect in find_suspects(run, outcome) if suspect.proven), "")


@cache
def stories():
    packed = (Path(__file__).parents[2] / "fixtures" / "stories" / "stories.json.zst").read_bytes()
    return msgspec.json.decode(zstandard.decompress(packed), type=list[Story])


# Right values that nothing in the run tells from a slip. The limits in docs/provenance.md describe them.
WRONGLY_ACCUSED = {"pretax", "perthousand", "dayb", "eve", "eve2", "spares", "range2", "known2"}
# Faulty runs in which another agent's correct product looks like a slip.
WRONGLY_BLAMED = {"cargo/free", "bond/n"}


def test_no_other_healthy_story_is_accused():
    assert {
        story.name.partition("/")[0] for story in stories() if not story.culprit and story.blamed()
    } == WRONGLY_ACCUSED


@pytest.mark.parametrize(
    ("batch", "unasked", "reported"),
    [
        (1, 40, 57),
        (2, 52, 60),
        (3, 49, 56),
        (4, 42, 51),
        (5, 75, 90),
        (6, 70, 78),
        (7, 80, 95),
        (8, 60, 66),
        (10, 79, 89),
        (11, 76, 84),
        (12, 74, 77),
    ],
)
def test_most_faults_are_found_and_nobody_else_is_accused_unasked(batch, unasked, reported):
    faulty = [story for story in stories() if story.culprit and story.batch == batch]
    blamed = [story.blamed() for story in faulty]
    wrong = {story.name for story, agent in zip(faulty, blamed, strict=True) if agent not in ("", story.culprit)}
    assert wrong <= WRONGLY_BLAMED
    missed = [story for story, agent in zip(faulty, blamed, strict=True) if not agent]
    found = len(faulty) - len(missed) - len(wrong)
    assert found >= unasked
    assert found + sum(story.blamed(Outcome(True, 0)) == story.culprit for story in missed) >= reported
