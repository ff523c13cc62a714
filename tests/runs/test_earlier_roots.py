"""A run's page, when the step at fault lies in an earlier run of its conversation."""

from attribution.runs.loading import load_analysis
from attribution.trace_store import writer
from tests.support.exchanges import complained, exchange


def test_the_chain_leads_to_the_earlier_call_which_a_responder_can_confirm(project, member, api):
    acting = exchange(0, "Yes.", ("close_loan", {"loan": "L-1042"}, "ok"), answer="Done.")
    last = complained(exchange(1, "Bye.", answer="Goodbye."))
    for run in (acting, last):
        writer().write(project.id, run)
    call, trace_id, responder = acting.spans[2], last.spans[0].trace_id, member()
    path = f"/p/{project.slug}/runs/{trace_id}"

    page = responder.get(path).text
    assert "1 run earlier" in page
    assert "Missing" not in page
    assert responder.get(path, {"span": call.span_id}).url.endswith(f"/runs/{call.trace_id}?span={call.span_id}#spans")
    suspect = api.get(f"/api/v1/runs/{trace_id}/chain").json()["suspects"][0]
    assert (suspect["step_span_id"], suspect["trace_id"], suspect["basis"]) == (call.span_id, call.trace_id, "rule")

    responder.post(f"{path}/review", {"turn": call.span_id})
    analysis = load_analysis(project, trace_id)
    assert (analysis.review.agreed, analysis.chain.verdict) == (True, "attributed")
    assert analysis.chain.suspects[0].span.span_id == call.span_id


def test_no_fault_found_is_no_success(project, member):
    run = exchange(0, "Hours?", answer="All day.")
    writer().write(project.id, run)
    page = member().get(f"/p/{project.slug}/runs/{run.spans[0].trace_id}").text
    assert 'class="conclusion neutral"' in page
    assert "since nobody has judged it" in page
