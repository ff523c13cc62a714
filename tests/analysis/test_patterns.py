from random import Random

import pytest

from attribution.analysis.model import Step, StepKind
from attribution.analysis.patterns.splitting import Conversation, split
from attribution.analysis.patterns.traits import Sort, error_wording, written

TOOLS = [written(Sort.ACTION, "coder", f"tool_{number}") for number in range(15)]
STALE = written(Sort.DOCUMENT, "coder", "", "Old guide")


def conversations(random, count, *more):
    drawn = (random.sample(TOOLS, 4) for _ in range(count))
    return [Conversation(frozenset((*tools, *more)), random.getrandbits(60), tools[0]) for tools in drawn]


def test_complaints_that_fall_at_random_are_seldom_split():
    sides = ((conversations(random, 60), conversations(random, 150)) for random in map(Random, range(200)))
    assert sum(bool(split(bad, good)) for bad, good in sides) <= 3


@pytest.mark.parametrize("seed", range(5))
def test_a_shared_trait_is_found_in_any_order_and_its_companions_are_not(seed):
    random = Random(seed)
    companion = written(Sort.CALL, "coder", "search")
    bad = conversations(random, 20, STALE, companion) + conversations(random, 6)
    good = conversations(random, 100) + conversations(random, 5, companion)
    [found] = split(bad, good)
    assert (found.trait, found.bad, found.good, found.is_distinct) == (STALE, 20, 0, True)
    assert split(random.sample(bad, len(bad)), random.sample(good, len(good))) == [found]


def test_what_one_user_brings_is_no_pattern():
    bad = [Conversation(frozenset({STALE}), user=7)] * 30
    assert split(bad, conversations(Random(1), 100)) == []


def test_nothing_is_split_without_good_runs_to_compare():
    assert split(conversations(Random(1), 50, STALE), []) == []


def test_a_lead_is_compared_only_with_runs_that_were_searched_for_it():
    lead = written(Sort.LEAD, "coder", "", "no_source")
    bad, good = conversations(Random(1), 10, lead), conversations(Random(2), 50)
    assert [[share.trait for share in split(bad, good, judged=judged)] for judged in (True, False)] == [[lead], []]


@pytest.mark.parametrize(
    ("error", "wording"),
    [
        ("Error: invoice INV-2291 is locked.", "invoice … is locked"),
        ("HTTP 429 from https://api.example.com/v1/q?x=1, retry in 30s", "HTTP 429 from …, retry in …"),
        ("KeyError: 'colour'", "KeyError: …"),
        ("No such file: /srv/app/main.py", "No such file: …"),
        ("Error: no account for Maria Lopez", "no account for …"),
        ("can't charge 450, the card doesn't allow it", "can't charge …, the card doesn't allow it"),
    ],
)
def test_an_error_is_known_without_its_instance(error, wording):
    assert error_wording(Step(StepKind.TOOL, None, "tool", '{"name": "Maria Lopez"}', error=error)) == wording
