"""How many of the misread figures are found is measured in tests/benchmarks/stories.py."""

import pytest

from tests.support.figures import MISREADINGS, REPORTS, accused


@pytest.mark.parametrize("report", REPORTS)
def test_right_arithmetic_is_never_accused(report):
    assert [suspects[0].reason for suspects in accused(report, lambda number: number) if suspects] == []


@pytest.mark.parametrize("report", REPORTS)
@pytest.mark.parametrize("misreading", MISREADINGS)
def test_a_misread_figure_is_charged_only_to_its_reader(report, misreading):
    blamed = {suspects[0].turn.agent for suspects in accused(report, MISREADINGS[misreading]) if suspects}
    assert blamed in ({"worker"}, {"venue"})
