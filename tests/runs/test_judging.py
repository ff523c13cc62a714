"""What responders and admins enter is kept, and can be taken back."""

import re

import pytest

from attribution.runs.digest import digest_waiting
from attribution.runs.judgements import record_review
from attribution.runs.loading import load_analysis
from attribution.sources.masking import erased
from attribution.trace_store import writer
from tests.support.faults import broken, healthy
from tests.support.refunds import refund
from tests.support.spans import agent
from tests.support.storing import store


@pytest.fixture
def run(project):
    records = refund(842.5)
    writer().write(project.id, records)
    return records


def undo_button(client, url, what):
    return {"event": re.search(f'value="([^"]+)" aria-label="Undo the {what}"', client.get(url).text)[1]}


@pytest.mark.parametrize("order", [1, -1])
def test_a_note_and_the_wrong_part_keep_each_other_until_the_verdict_changes(project, member, run, order):
    responder, trace_id = member(), run.spans[0].trace_id
    for said in [{"value": "842.50"}, {"note": "Too much"}][::order]:
        responder.post(f"/p/shop/runs/{trace_id}/outcome", {"verdict": "bad", **said})
    outcome = load_analysis(project, trace_id).outcome
    assert (outcome.value, outcome.note) == ("842.50", "Too much")
    responder.post(f"/p/shop/runs/{trace_id}/outcome", {"verdict": "good"})
    outcome = load_analysis(project, trace_id).outcome
    assert (outcome.bad, outcome.value, outcome.note) == (False, "", "")


def test_undo_brings_back_the_verdict_before_and_a_second_press_takes_no_more(project, member, api, run):
    responder, trace_id = member(), run.spans[0].trace_id
    url = f"/p/shop/runs/{trace_id}"
    api.post("/api/v1/outcomes", {"trace_id": trace_id, "verdict": "bad", "note": "Wrong sum"}, "application/json")
    responder.post(f"{url}/outcome", {"verdict": "bad"})
    assert load_analysis(project, trace_id).outcome.note == "tests: Wrong sum"
    pressed = undo_button(responder, url, "verdict")
    responder.post(f"{url}/undo", pressed)
    assert "no longer the latest" in responder.post(f"{url}/undo", pressed, follow=True).text
    outcome = load_analysis(project, trace_id).outcome
    assert (outcome.source, outcome.note) == ("tests", "Wrong sum")
    responder.post(f"{url}/undo", undo_button(responder, url, "verdict"))
    assert load_analysis(project, trace_id).outcome is None


def test_an_undone_review_leaves_the_root_and_the_figures_as_they_were(project, member, run):
    responder, trace_id = member(), run.spans[0].trace_id
    url = f"/p/shop/runs/{trace_id}"
    responder.post(f"{url}/review", {"turn": run.spans[0].span_id})
    digest_waiting()
    assert "0 of 1" in responder.get("/p/shop/runs").text
    responder.post(f"{url}/undo", undo_button(responder, url, "review"))
    digest_waiting()
    analysis = load_analysis(project, trace_id)
    assert (analysis.review, analysis.chain.suspects[0].turn.agent) == (None, "pricing")
    assert "0 of 1" not in responder.get("/p/shop/runs").text


@pytest.mark.parametrize(
    ("tab", "key", "figure", "rest"),
    [("prices", "model", "input_price", {"output_price": 9}), ("evaluators", "name", "bad_below", {})],
)
def test_a_rename_moves_its_row_and_overwrites_no_other(project, member, tab, key, figure, rest):
    admin, url = member(), f"/p/shop/settings/{tab}"
    for name, number in (("a", 1), ("b", 2)):
        admin.post(url, {key: name, figure: number, **rest})
    for target in (url, f"{url}?edit=a"):
        assert "b has a row already" in admin.post(target, {key: "b", figure: 3, **rest}).text
    admin.post(f"{url}?edit=a", {key: "c", figure: 4, **rest})
    assert list(getattr(project, tab).values_list(key, figure)) == [("b", 2), ("c", 4)]


def test_root_was_right_counts_only_the_runs_that_match_the_filters(project, member):
    for worker, named in (("scorer", 0), ("ranker", 1)):
        root, violation = broken(1, worker)
        store(project, root, violation, agent("helper", root))
        analysis = load_analysis(project, root.trace_id)
        record_review(project, analysis, analysis.run.turns[named], "ana")
    store(project, *healthy(1, "other"))
    client = member()

    def note(**query):
        return re.search(r'Root was right.*?stat-note">([^,<]*)', client.get("/p/shop/runs", query).text)[1]

    assert note() == "1 of 2 reviewed"
    assert note(worker="scorer") == "1 of 1 reviewed"
    assert note(worker="ranker") == "0 of 1 reviewed"
    assert note(worker="other") == "No rule's root reviewed yet"


def test_a_run_that_is_being_erased_cannot_be_judged(project, member, api, run):
    responder, trace_id = member(), run.spans[0].trace_id
    url, turn = f"/p/shop/runs/{trace_id}", load_analysis(project, trace_id).run.turns[0].span.span_id
    responder.post(f"{url}/outcome", {"verdict": "bad"})
    forms = {
        f"{url}/outcome": {"verdict": "good"},
        f"{url}/review": {"turn": turn},
        f"{url}/undo": undo_button(responder, url, "verdict"),
        f"/p/shop/review/{trace_id}": {"run": trace_id, "verdict": "good"},
    }
    erased(project.id).add([trace_id])
    for address, fields in forms.items():
        answer = responder.post(address, fields)
        assert (answer.status_code, "Nothing was saved" in answer.text) == (404, True), address
    answer = api.post("/api/v1/outcomes", {"trace_id": trace_id, "verdict": "good"}, "application/json")
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (400, "trace_id")
