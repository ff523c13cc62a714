"""Simulated turns as the columns that the detector reads."""

import numpy as np

from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.sample import DAY, HOUR, Coded, Column, Sample
from attribution.analysis.lineage.combinations import DIMENSIONS
from ingest.json_text import json_text

MONDAY = 1_790_553_600


def is_weekend(times):
    return (times - MONDAY) // DAY % 7 >= 5


def arrivals(rng, a_day, days):
    """Poisson, with a daily swing of 80% and half the traffic at weekends."""
    peak = 1.8 * a_day * 7 / 6
    times = MONDAY + np.sort(rng.uniform(0, days * DAY, rng.poisson(peak * days)))
    rate = (1 + 0.8 * np.sin(2 * np.pi * times / DAY)) / 1.8 * np.where(is_weekend(times), 0.5, 1)
    return times[rng.random(len(times)) < rate]


def wobble(rng, times, cycle=0.1):
    """In standard deviations: 0.05 for each hour, a daily wave of `cycle`, and `cycle` more at weekends."""
    hours = ((times - MONDAY) // HOUR).astype(int)
    daily = np.sin(2 * np.pi * times / DAY + rng.uniform(0, 2 * np.pi))
    return rng.normal(0, 0.05, hours[-1] + 1)[hours] + cycle * (daily + is_weekend(times))


def scores(rng, means):
    """From 0 to 1, with a deviation of 0.2 around a mean of 0.5."""
    return rng.beta(5.25 * means, 5.25 * (1 - means))


def values(items):
    """A column of numbers and labels, in which None is a missing field."""
    kinds = [Kind.MISSING if item is None else Kind.LABEL if isinstance(item, str) else Kind.NUMBER for item in items]
    numbers = np.array([item if kind is Kind.NUMBER else 0 for item, kind in zip(items, kinds, strict=True)], float)
    labels = Coded.of([item if isinstance(item, str) else "" for item in items])
    return Column(np.ones(len(items), bool), np.array(kinds, np.intp), numbers, labels)


def sample(times, columns, versions=None, upstream=None):
    """`versions` holds each turn's version by dimension, and `upstream` the same by worker."""

    def combination(chosen, index):
        return [str(chosen[dimension][index]) if dimension in chosen else "" for dimension in DIMENSIONS]

    own, fed = (Coded(np.zeros(len(times), np.intp), [text]) for text in ('["","","","","",""]', "[]"))
    turns = range(len(times))
    if versions:
        own = Coded.of([json_text(combination(versions, index)) for index in turns])
    if upstream:
        rows = ([[name, True, combination(chosen, index)] for name, chosen in upstream.items()] for index in turns)
        fed = Coded.of([json_text(row) for row in rows])
    return Sample(np.asarray(times, float), np.ones(len(times)), own, fed, columns)
