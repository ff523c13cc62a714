from hypothesis import given, settings
from hypothesis import strategies as st

from attribution.analysis.findings import Outcome
from attribution.analysis.provenance.trail import trail
from tests.support.scripted_runs import Call, Work, scripted_run
from tests.support.suspects import suspects_of

PIECES = [
    *'0123456789,.-:/ $%|\n{}"İ',
    *(
        "0",
        "0.0",
        "100%",
        "1e+99",
        "1e-99",
        "9" * 45,
        " total ",
        " days ",
        " years ",
        " kg ",
        "°F",
        "万",
        "May ",
        "1930824000",
    ),
    *(
        "2031-02-31",
        "2099-12-31",
        "2031-03-00",
        "24:00",
        '"net": ',
        "AB-1234",
        " Ana Reyes ",
        "two ",
        "十",
        "\\u20ac",
        "\\n",
    ),
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(texts, texts, texts, texts, texts, st.sampled_from([None, "failed"]))
def test_evidence_always_quotes_its_value_from_a_span_of_the_run(request, task, result, answer, selected, error):
    run = scripted_run(request, Work("worker", task, answer, [Call("tool", result, task, error)]))
    span_ids = {span.span_id for span in run.spans}
    for suspect in suspects_of(run, Outcome(True, 0, value=selected)):
        assert 0 < suspect.confidence <= 1
        assert all(item.span_id in span_ids and item.value.strip() in item.quote for item in suspect.evidence)
    found = trail(run, selected)
    assert found.first is None or found.first.span_id in span_ids
