import html
import json
import re
import time
from random import Random

import pytest

from attribution.demo.stories.proxy import RepairedByFallback
from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
from attribution.runs.loading import load_analysis
from attribution.runs.queries import figures
from attribution.runs.views import listing
from attribution.sources.masking import masker
from attribution.trace_store import writer
from ingest.otlp import PROTOBUF, decode_traces, encode_traces
from ingest.records import VIOLATION_EVENT, Records
from tests.support.recorded import RECORDINGS, recording
from tests.support.refunds import refund
from tests.support.spans import agent, event, link, llm, records, span, span_event

RUNS = "/p/shop/runs"


@pytest.fixture
def store(project, settings):
    """Stores runs, and gives the address of the first."""
    settings.SETTLE_SECONDS = 0

    def write(*runs, digest=False):
        for run in runs:
            writer().write(project.id, run)
        if digest:
            digest_waiting()
        return f"{RUNS}/{(runs[0].spans or runs[0].events)[0].trace_id}"

    return write


@pytest.fixture
def admin(member):
    return member(Role.ADMIN)


def text(response, status=200):
    assert response.status_code == status
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def listed(response):
    return [run.result.split()[3] for run in response.context.get("runs") or []]


def violation(about, worker="pricing"):
    report = {"contract_id": "quote", "worker_id": worker, "violation_type": "obligation_fail", "message": "Too high"}
    return event(VIOLATION_EVENT, about, report)


def test_the_chain_runs_from_the_result_back_to_the_decision(store, admin):
    run = refund(842.5)
    run.events = [violation(run.spans[2])]
    steps = r"Result .* 842\.5.* Violation quote .*Too high.* Step pricing Root.* Decision refunds chose pricing"
    assert re.search(steps, text(admin.get(store(run))))


def test_links_that_could_not_be_made_are_shown_as_missing(store, admin):
    page = text(admin.get(store(Records(events=[violation(refund().spans[0], "ghost")]))))
    assert "Turn Missing no turn of ghost has arrived" in page
    assert "Decision Missing" in page


def test_errors_tokens_and_cost_roll_up_to_the_agent(store, admin):
    run = refund()
    run.spans[3].status = 2
    admin.post("/p/shop/settings/prices", {"model": "gpt-4o", "input_price": 1000, "output_price": 2000})
    agents = admin.get(store(run)).context["agents"]
    assert [(one.name, one.errors, one.spend.tokens, one.spend.cost) for one in agents] == [
        ("refunds", 0, 275, pytest.approx(0.31)),
        ("pricing", 1, 225, pytest.approx(0.25)),
    ]


@pytest.mark.parametrize(("second", "floors"), [({}, 2), ({"tokens": (5, 5)}, 0), ({"error": "Throttled"}, 0)])
def test_tokens_are_a_floor_where_a_model_call_reported_none(store, admin, second, floors):
    turn = agent("pricing", task="Quote it", output="Forty.")
    page = text(admin.get(store(records(turn, llm(turn, tokens=(70, 7)), llm(turn, at=200, **second)))))
    assert len(re.findall(r"At least [78]7|[78]7 ?\+", page)) == floors


def test_runs_of_real_frameworks_have_pages_that_name_their_agents(store, admin):
    for name in RECORDINGS[::2]:
        recorded = recording(name)[-1]
        page = text(admin.get(store(recorded.records)))
        assert all(worker.agent in page for worker in recorded.workers), name


def test_the_list_follows_its_filters(store, admin):
    store(
        refund(order="R-1"),
        refund(842.5, order="R-2", note="退款已完成"),
        refund(order="R-3", environment="staging"),
        digest=True,
    )
    assert listed(admin.get(RUNS)) == ["R-3", "R-2", "R-1"]
    assert listed(admin.get(RUNS, {"verdict": "attributed"})) == ["R-2"]
    assert listed(admin.get(RUNS, {"q": "退款"})) == ["R-2"]
    assert listed(admin.get(RUNS, {"env": "staging", "page": "x"})) == ["R-3"]
    for spelling in ("worker", "agent", "env", "environment"):
        assert "No runs match" in text(admin.get(RUNS, {spelling: "nobody"}))


def test_a_search_lists_its_newest_matches_before_it_counts_them_all(store, admin, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    store(*(refund(order=f"R-{number}", note="Lost parcel") for number in range(5)), refund(order="R-9"), digest=True)
    pages = [admin.get(RUNS, {"q": "parcel", "page": number}) for number in (1, 3, 99)]
    assert [listed(page) for page in pages] == [["R-4", "R-3"], ["R-0"], ["R-0"]]
    assert "1–2 Next" in text(pages[0])
    assert "5–5 of 5" in text(pages[1])
    assert "Counting every match" in text(admin.get(RUNS, {"q": "parcel"}))
    assert text(admin.get(RUNS, {"q": "parcel"}, headers={"HX-Target": "run-figures"})).startswith("Runs 5 match")


def test_a_count_that_takes_too_long_gives_no_figures_and_says_why(store, admin, monkeypatch):
    store(refund(note="Lost parcel"), digest=True)
    monkeypatch.setattr(figures, "MOST_COUNTING_SECONDS", 0.000001)
    answer = admin.get(RUNS, {"q": "parcel"}, headers={"HX-Target": "run-figures"})
    assert "could not all be counted in time" in text(answer)


def test_a_run_older_than_the_range_is_one_click_away(store, admin):
    store(refund(order="R-1", age_seconds=400 * 86400), digest=True)
    assert listed(admin.get(admin.get(RUNS).context["newest_url"])) == ["R-1"]


@pytest.mark.parametrize("typed", ["{id}", " 0x{upper} ", "trace_id={id}", '"traceId": "{id}"', "00-{id}-{span}-01"])
def test_the_box_takes_a_trace_id_as_it_is_copied(admin, typed):
    trace_id = "5b8aa5a2d2c872e8321cf37308d69df2"
    pasted = typed.format(id=trace_id, upper=trace_id.upper(), span="051581bf3cb55c13")
    assert admin.get("/p/shop/find", {"q": pasted}).url.startswith(f"{RUNS}/{trace_id}")


def test_other_words_in_the_box_search_the_same_range(admin):
    assert admin.get("/p/shop/find", {"q": "late refund", "range": "7d"}).url == f"{RUNS}?range=7d&q=late+refund"


def test_a_run_of_another_project_is_not_found(admin, make_project):
    run, other = refund(), make_project("other")
    writer().write(other.id, run)
    assert load_analysis(other, run.spans[0].trace_id)
    url = f"{RUNS}/{run.spans[0].trace_id}"
    assert "not in the project" in text(admin.get(url), 404)
    for part in ("spans?q=R", f"spans/{run.spans[0].span_id}", "trail?value=84.25", "compare"):
        assert admin.get(f"{url}/{part}").status_code == 404


def test_a_viewer_can_neither_judge_a_run_nor_change_settings(store, member):
    viewer, url = member(Role.VIEWER), store(refund(842.5))
    assert "Was the result right?" not in text(viewer.get(url))
    for path in (f"{url}/outcome", f"{url}/review", "/p/shop/settings/prices", "/p/shop/settings/evaluators"):
        assert viewer.post(path, {"verdict": "bad"}).status_code == 403


def test_confirmed_and_changed_roots_make_the_share_that_was_right(store, admin, project):
    first, second = refund(842.5), refund(842.5)
    admin.post(f"{store(first)}/review", {"turn": first.spans[2].span_id})
    admin.post(f"{store(second)}/review", {"turn": second.spans[0].span_id, "note": "Bad task"})
    assert "not saved" in text(admin.post(f"{store(second)}/review", {"turn": "none"}, follow=True))
    digest_waiting()
    assert load_analysis(project, second.spans[0].trace_id).review.turn.agent == "refunds"
    assert "Root was right 50% 1 of 2" in text(admin.get(RUNS))


def test_a_bad_run_is_compared_with_the_good_run_most_like_it(store, admin):
    twin = refund(age_seconds=9000)
    url = store(refund(842.5), twin, refund(order="R-9"), digest=True)
    response = admin.get(f"{url}/compare")
    assert response.context["good"].run_id == twin.spans[0].trace_id
    assert "the values in the answer of pricing differ" in text(response)
    assert "No such run" in text(admin.get(f"{url}/compare", {"with": "nonsense"}))


def test_long_content_is_cut_and_fetched_on_demand(store, admin):
    run = refund(note="word " * 2000 + "THE END")
    url = f"{store(run)}/spans/{run.spans[0].span_id}"
    page = admin.get(url)
    assert "THE END" not in page.text
    assert text(admin.get(re.search(r'hx-get="([^"]+)"', page.text)[1])).endswith("THE END")
    assert admin.get(url, {"text": "-1"}).status_code == 404


@pytest.mark.parametrize(("start_ns", "end_ns"), [(0, 0), (2**63 - 2, 2**63 - 1), (10**18, 5)])
def test_a_run_with_a_broken_clock_still_has_its_pages(store, admin, start_ns, end_ns):
    run = refund()
    for one in run.spans:
        one.start_ns, one.end_ns = start_ns, end_ns
    url = store(run)
    assert "The refund for" in text(admin.get(url))
    assert "No good run" in text(admin.get(f"{url}/compare"))


def test_a_score_has_no_meaning_until_a_rule_gives_it_one(store, admin):
    run = refund()
    score = {"gen_ai.evaluation.name": "accuracy", "gen_ai.evaluation.score.value": 0.2}
    run.events = [event("gen_ai.evaluation.result", run.spans[0], score)]
    url = store(run)
    assert "accuracy 0.2 No rule" in text(admin.get(url))
    admin.post("/p/shop/settings/evaluators", {"name": "accuracy", "bad_below": 0.5})
    assert "Marked bad by accuracy" in text(admin.get(url))


def test_an_evaluator_rule_is_checked_replaced_and_removed(admin, project):
    url = "/p/shop/settings/evaluators"
    assert "Give a score limit or a label" in text(admin.post(url, {"name": "accuracy"}))
    assert "every score would be bad" in text(admin.post(url, {"name": "accuracy", "bad_below": 2, "bad_above": 1}))
    for limit in (0.5, 0):
        admin.post(f"{url}?edit=accuracy", {"name": "accuracy", "bad_below": limit})
    assert list(project.evaluators.values_list("name", "bad_below")) == [("accuracy", 0)]
    admin.post(url, {"remove": "accuracy"})
    assert not project.evaluators.exists()


def test_pages_forbid_inline_scripts_and_survive_a_bad_zone_cookie(admin):
    admin.cookies["tz"] = "../../nowhere"
    response = admin.get(RUNS)
    assert "Send your first trace" in text(response)
    assert "script-src 'self';" in response["Content-Security-Policy"]


def test_a_repaired_run_shows_the_remedy_and_the_turn_that_it_replaced(store, admin):
    story = RepairedByFallback(Random(1), time.time_ns() - 10**11, hour=0)
    page = text(admin.get(store(decode_traces(encode_traces(story.play()), PROTOBUF).records)))
    assert re.search(
        "Remedy .* rate_backup_agent worked.* Turn rate_agent Replaced .* Decision dispatcher chose rate_agent", page
    )


def test_the_page_of_a_crowded_span_is_bounded_and_offers_the_rest(admin, store):
    crowded = span("step", attributes={f"key{number:05}": number for number in range(20_000)})
    crowded.events = [span_event(f"event{number}", {"n": number}) for number in range(5000)]
    crowded.links = [link(span("elsewhere")) for _ in range(2000)]
    url = f"{store(Records([crowded]))}/spans/{crowded.span_id}"
    page = admin.get(url)
    assert len(page.content) < 200_000
    assert all(f"{count} more" in text(page) for count in ("19,500", "4,900", "1,900"))
    rest = " ".join(text(admin.get(f"{url}?text={key}")) for key in re.findall(r"\?text=(\d+)", page.text))
    assert all(last in rest for last in ("key19999: 19999", "event4999", crowded.links[-1].span_id))


def test_the_search_of_a_run_finds_what_was_masked_or_escaped(project, api, store, admin):
    api.patch("/api/v1/masking", {"ready_patterns": ["email"]}, "application/json")
    root = agent("desk", task="Hello")
    holder = span("lookup", root, attributes={"found": json.dumps({"to": "anna@example.com", "city": "Köln 退款"})})
    url = store(masker(project.id).records(records(root, holder)))
    for words in ("anna@example.com", "KÖLN", "退款 city"):
        assert admin.get(f"{url}/spans", {"q": words}).json()["span_ids"] == [holder.span_id], words


def test_a_run_with_no_workflow_is_not_compared_with_a_run_of_some_workflow(store, admin):
    url = store(records(span("", zero_ns=time.time_ns() - 10**11)), refund(), digest=True)
    response = admin.get(f"{url}/compare")
    assert (response.context["run"].workflow, response.context["candidates"]) == ("", [])
