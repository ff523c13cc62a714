"""Stories from many domains and languages, with faults of every kind. Some are known to be missed."""

from functools import cache
from pathlib import Path

import msgspec
import zstandard

from tests.support.scripted_runs import Work, scripted_run
from tests.support.suspects import COMPLAINT, proven, suspects_of


class Story(msgspec.Struct):
    batch: int
    name: str
    planner: str
    request: str
    works: list[Work]
    result: str
    culprit: str

    def run(self):
        run = scripted_run(self.request, *self.works, result=self.result)
        run.turns[0].agent = self.planner
        return run


@cache
def stories():
    packed = (Path(__file__).parents[2] / "fixtures" / "stories" / "stories.json.zst").read_bytes()
    return msgspec.json.decode(zstandard.decompress(packed), type=list[Story])


def test_few_healthy_stories_are_accused():
    healthy = [story for story in stories() if not story.culprit]
    assert sum(bool(proven(story.run())) for story in healthy) <= 0.025 * len(healthy)


def test_most_faults_are_proven_unasked_and_a_complaint_leads_to_more():
    faulty = [story for story in stories() if story.culprit][::3]
    roots = [[root.turn.agent == story.culprit for root in proven(story.run())[:1]] for story in faulty]
    missed = [story for story, root in zip(faulty, roots, strict=True) if not root]
    led = sum(suspects_of(story.run(), COMPLAINT)[0].turn.agent == story.culprit for story in missed)
    assert roots.count([False]) <= 0.01 * len(faulty)
    assert roots.count([True]) >= 0.75 * len(faulty)
    assert roots.count([True]) + led >= 0.88 * len(faulty)
