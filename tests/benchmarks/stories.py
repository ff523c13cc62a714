"""Holds the rules to floors on made-up runs: stories from many domains and languages, and reports with random figures.

The rules were written with these in view, so the floors notice a step back and are no evidence of accuracy.
"""

import argparse
import sys
from pathlib import Path

import msgspec
import zstandard

from tests.support.figures import MISREADINGS, REPORTS, accused
from tests.support.scripted_runs import Work, scripted_run
from tests.support.suspects import COMPLAINT, proven, suspects_of

STORIES = Path(__file__).parents[1] / "fixtures" / "stories" / "stories.json.zst"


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


def holds(label, hits, least=0, most=1):
    met = least <= sum(hits) / len(hits) <= most
    bound = f"at least {least:.1%}" if least else f"at most {most:.1%}"
    print(f"{label}: {sum(hits)} of {len(hits)} ({bound}){'' if met else ' MISSED'}")
    return met


def story_floors():
    stories = msgspec.json.decode(zstandard.decompress(STORIES.read_bytes()), type=list[Story])
    yield holds("Healthy stories accused", [bool(proven(one.run())) for one in stories if not one.culprit], most=0.025)
    faulty = [story for story in stories if story.culprit]
    roots = [[root.turn.agent == story.culprit for root in proven(story.run())[:1]] for story in faulty]
    yield holds("Faults charged to another agent", [root == [False] for root in roots], most=0.01)
    yield holds("Faults proven unasked", [root == [True] for root in roots], least=0.75)
    first = [
        root[0] if root else suspects_of(story.run(), COMPLAINT)[0].turn.agent == story.culprit
        for story, root in zip(faulty, roots, strict=True)
    ]
    yield holds("The right agent first, after a complaint", first, least=0.88)


def figure_floors():
    for report in REPORTS:
        for name, misread in MISREADINGS.items():
            # Ten times a price is a fair reading where some row has a quantity of ten.
            yield holds(f"A {name} figure in {report.__name__}", [*map(bool, accused(report, misread))], least=0.8)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    met = [*story_floors(), *figure_floors()]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
