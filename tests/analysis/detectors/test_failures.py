import pytest

from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.analysis.text.words import terms
from ingest.records import OUTCOME_EVENT, REVIEW_EVENT
from tests.support.recorded import recorded
from tests.support.spans import agent, event, llm, records, tool, workflow


def chain_of(root, *items, bad=False):
    outcomes = [event(OUTCOME_EVENT, root, {"verdict": "bad"})] if bad else []
    return analyse(records(root, *items, *outcomes), Rules()).chain


def summary(chain):
    return chain.verdict, *((suspect.turn.agent, suspect.kind) for suspect in chain.suspects[:1])


def desk_and_clerk(output="The archive is down, sorry", **options):
    desk = agent("desk", task="Find my file", output="Sorry")
    return desk, agent("clerk", desk, at=1000, task="Find the file", output=output, **options)


@pytest.mark.parametrize("bad", [False, True])
def test_an_unrecovered_tool_error_is_a_lead_that_no_complaint_makes_a_root(bad):
    desk, clerk = desk_and_clerk()
    chain = chain_of(desk, clerk, tool("catalogue", clerk, error="Read timed out"), bad=bad)
    assert summary(chain) == ("undetermined", ("clerk", "timeout"))


@pytest.mark.parametrize("second_tool", ["archive", "mirror"])
def test_a_recovered_error_accuses_nobody(second_tool):
    desk, clerk = desk_and_clerk("found it")
    steps = [tool("archive", clerk, error="busy"), tool(second_tool, clerk, at=200, result="found it")]
    assert summary(chain_of(desk, clerk, *steps)) == ("clean",)
    assert chain_of(desk, clerk, *steps, bad=True).verdict == "undetermined"


@pytest.mark.parametrize("at", [9, 11])
@pytest.mark.parametrize("sibling", ["archive", "mirror"])
def test_a_call_beside_a_failed_one_is_no_recovery_whichever_starts_first(sibling, at):
    desk, clerk = desk_and_clerk("found it")
    failed = tool("archive", clerk, at=10, ms=50, arguments={"file": "a"}, error="busy")
    beside = tool(sibling, clerk, at=at, ms=50, arguments={"file": "b"}, result="found it")
    assert summary(chain_of(desk, clerk, failed, beside)) == ("undetermined", ("clerk", "unrecovered_error"))


def test_an_error_that_failed_the_run_is_charged_where_it_began():
    desk = agent("desk", task="Find my file", error="KeyError: shelf")
    clerk = agent("clerk", desk, at=1000, error="KeyError: shelf")
    chain = chain_of(desk, clerk)
    assert (summary(chain), len(chain.suspects)) == (("attributed", ("clerk", "unrecovered_error")), 1)


def test_a_failed_turn_that_was_done_again_is_recovered():
    desk, clerk = desk_and_clerk(None, error="rate limited")
    again = agent("clerk", desk, at=3000, task="Find the file", output="found it")
    assert not chain_of(desk, clerk, again).suspects


def test_a_pause_for_a_person_is_no_error():
    desk, clerk = desk_and_clerk("Shall I?", error="GraphInterrupt: waiting for approval")
    assert not chain_of(desk, clerk).suspects


def test_a_cut_off_result_is_attributed():
    writer = agent("writer", task="Write it up")
    call = llm(writer, output="The findings are", attributes={"gen_ai.response.finish_reasons": ["length"]})
    assert summary(chain_of(writer, call)) == ("attributed", ("writer", "cut_off_output"))


def test_repeating_a_call_is_a_lead_and_polling_is_not():
    desk, clerk = desk_and_clerk("still waiting")
    polls = [tool("status", clerk, at=100 * n, ms=50, arguments={"job": "a"}, result="queued") for n in range(6)]
    assert summary(chain_of(desk, clerk, *polls)) == ("undetermined", ("clerk", "repetition"))
    done = tool("status", clerk, at=700, arguments={"job": "a"}, result="finished")
    assert summary(chain_of(desk, clerk, *polls, done)) == ("clean",)


def test_nothing_is_called_clean_before_its_root_span_arrives():
    _, clerk = desk_and_clerk("found it")
    assert summary(chain_of(clerk)) == ("undetermined",)


def chat(*said):
    root = workflow("quiz", task="How long is the river?")
    return root, *(agent(name, root, at=1000 * n, output=text) for n, (name, text) in enumerate(said, 1))


def test_an_admitted_guess_is_the_first_lead_of_a_bad_run_and_no_fault_in_another():
    spans = chat(("scout", "the atlas is on its way"), ("surveyor", "I will assume it is rather long, then"))
    assert summary(chain_of(*spans, bad=True)) == ("undetermined", ("surveyor", "admitted_guess"))
    assert summary(chain_of(*spans)) == ("clean",)


def test_the_first_to_state_the_results_value_leads_those_who_repeat_it():
    musing = "there are many ways to measure a river, and the books differ. " * 6
    spans = chat(
        ("scout", "the atlas is on its way"),
        ("surveyor", f"{musing}It runs for 1,873 km."),
        ("editor", "So the river runs for 1873 km."),
    )
    chain = chain_of(*spans, bad=True)
    assert summary(chain) == ("undetermined", ("surveyor", "unbacked_claim"))
    assert chain.suspects[0].evidence[0].value == "1,873 km"


def test_repeating_a_figure_with_cents_is_not_stating_it_first():
    spans = chat(("rates", "the price is 130568 for this load"), ("desk", "so you will pay 130,568.00 for it"))
    assert [suspect.turn.agent for suspect in chain_of(*spans, bad=True).suspects] == ["rates"]


def test_the_zeros_of_continental_thousands_count():
    assert terms("10.000 or 130,568.00 or 12.50") == {"10.000", "130568", "12.5", "or"}


def test_without_content_the_conclusion_names_the_setting():
    chain = analyse(recorded("orders-google_adk_no_content", "benign_error_then_bad_value").records, Rules()).chain
    assert summary(chain) == ("undetermined",)
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in chain.conclusion


def test_a_responders_review_names_the_root():
    desk, clerk = desk_and_clerk("found it")
    chain = chain_of(desk, clerk, event(REVIEW_EVENT, clerk, {"source": "ana", "note": "wrong shelf"}))
    assert (chain.verdict, chain.conclusion) == ("attributed", "ana named clerk as the root: wrong shelf.")
