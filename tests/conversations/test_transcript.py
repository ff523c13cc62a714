import pytest

from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.model import StepKind
from attribution.analysis.rules import Rules
from attribution.conversations.loading import Conversation
from attribution.conversations.transcript import LINES_SHOWN, exchanges
from tests.support.customers import exchange
from tests.support.recorded import RECORDINGS, recording
from tests.support.spans import records


def only_exchange(run):
    (analysis,) = analyse_conversations([run], Rules())
    return exchanges(Conversation([analysis], True), analysis)[0]


@pytest.mark.parametrize("name", RECORDINGS[::3])
def test_a_recorded_run_shows_every_call_ends_with_its_result_and_marks_its_first_suspect(name):
    for recorded in recording(name):
        shown = only_exchange(recorded.records)
        assert {line.step for line in shown.lines} >= {step for step in shown.run.steps if step.kind is StepKind.TOOL}
        assert not shown.run.result or shown.lines[-1].text == shown.run.result
        marked = [line.mark.suspect for line in shown.lines if line.mark and line.mark.rank == 1]
        assert marked == shown.analysis.chain.suspects[:1]


def test_a_long_run_keeps_its_answer_and_counts_the_steps_left_out():
    calls = [("get_part", {"number": number}, "In stock") for number in range(LINES_SHOWN + 5)]
    shown = only_exchange(records(*exchange("c-1", 0, "Are the parts there?", "They are.", *calls)))
    assert (shown.hidden_lines, shown.lines[-1].text) == (5, "They are.")
