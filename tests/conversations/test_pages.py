import base64
import re
from functools import partial
from urllib.parse import urlencode

import pytest
from django.utils.html import strip_tags

from attribution.conversations import loading, queries
from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
from attribution.runs.judgements import record_outcome
from attribution.runs.loading import load_analysis
from attribution.sources.masking import masker
from tests.support import storing
from tests.support.customers import exchange, repair_chat
from tests.support.spans import llm

SHOP = "/p/shop"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="


@pytest.fixture
def store(project, settings):
    """Stores and digests runs, and gives their ids."""
    settings.SETTLE_SECONDS = 0

    def write(*runs):
        storing.store(project, *(span for run in runs for span in run))
        return [run[0].trace_id for run in runs]

    return write


@pytest.fixture
def complain(project):
    def record(run_id, verdict="bad"):
        record_outcome(project, run_id, verdict, "widget", note="That is not what I was told.")
        digest_waiting()

    return record


@pytest.fixture
def admin(member):
    return member()


def words(response):
    assert response.status_code == 200
    return " ".join(strip_tags(response.text.replace("<", " <")).split())


def listed(api, path="conversations", **query):
    return api.get(f"/api/v1/{path}", query).json()["results"]


def names(api, path="conversations", **query):
    return [row["conversation_id"] for row in listed(api, path, **query)]


def test_a_chat_reads_in_order_from_any_of_its_runs_or_its_id_with_the_root_where_it_began(store, admin, complain):
    first, _, last = store(*repair_chat("c-1", "842.5"))
    complain(last)
    for name in (first, last, "c-1"):
        page = words(admin.get(f"{SHOP}/conversations/{name}"))
        order = "How can I help.*cost to mend.*get_quote.*842.5 EUR.*Root .*Open this step.*You are welcome.*Marked bad"
        assert re.search(order, page)
        assert page.count("Open this step") == 1


def test_a_call_opens_with_its_arguments_and_result(store, admin):
    store(*repair_chat("c-1"))
    (url,) = re.findall(r'hx-get="([^"]+/calls/\d+)"', admin.get(f"{SHOP}/conversations/c-1").text)
    assert re.search("Arguments bike .*B-417.* Returned .* amount 84.25", words(admin.get(url)))
    assert admin.get(f"{url}9").status_code == 404


def test_a_run_links_to_its_neighbours_in_its_own_environment(store, admin):
    first, middle, last = store(*repair_chat("c-1", env="production"))
    store(*repair_chat("c-1", env="staging"))
    page = admin.get(f"{SHOP}/runs/{middle}").text
    assert f'rel="prev" href="{SHOP}/runs/{first}"' in page
    assert f'rel="next" href="{SHOP}/runs/{last}"' in page
    assert "Run 2 of 3" in page
    assert 'rel="next"' not in admin.get(f"{SHOP}/runs/{last}").text
    assert f"run-{last}" in admin.get(f"{SHOP}/conversations/c-1?env=production").text


def test_a_row_sums_up_the_whole_conversation_once_however_often_it_was_digested(store, api, complain):
    old = exchange("c-1", 0, "Are you open?", "Yes.", hours_ago=50)
    *_, last = store(old, *repair_chat("c-1", "842.5", user="ada"))
    store(exchange("", 9, "A question apart", "An answer."))
    complain(last)
    lone, row = listed(api)
    assert (lone["conversation_id"], lone["run_count"]) == ("", 1)
    expected = {"request": "Are you open?", "run_count": 4, "tool_calls": 1, "bad_outcomes": 1, "user_id": "ada"}
    assert row.items() >= (expected | {"verdict": "attributed", "latest_run_id": last, "tokens": 5120}).items()
    assert names(api, show="bad") == names(api, user="ada") == names(api, q="AD") == ["c-1"]
    assert names(api, show="errors") == []
    assert names(api, limit=1, offset=1) == ["c-1"]
    document = api.get("/api/v1/conversations/c-1").json()
    assert [run["outcome"] is not None for run in document["runs"]] == [False, False, False, True]
    assert api.get("/api/v1/conversations/c-2").status_code == 404


def test_a_run_that_gains_its_conversation_id_late_is_listed_only_there(store, api):
    root, *children = exchange("c-1", 0, "Hello", "Hello!", user="ada")
    store(children)
    store([root])
    assert names(api) == names(api, user="ada") == ["c-1"]


@pytest.mark.parametrize("name", ["ada", "../a b/?#<i>%", "3f2b8c1e-9d4a-4e7b-a1c2-5d6e7f8a9b0c"])
def test_searching_for_an_id_leads_to_its_user_or_conversation_whatever_the_range(store, admin, name):
    (run_id,) = store(exchange(f"{name}0", 0, "Are you open?", "Yes.", user=name, hours_ago=200))
    find = partial(admin.get, f"{SHOP}/search")
    assert find({"q": name}).url == f"{SHOP}/user?{urlencode({'id': name})}"
    page = find({"q": name}, follow=True)
    assert "Are you open?" in words(page)
    assert "<i>" not in page.text
    assert find({"q": f"{name}0"}).url == f"{SHOP}/conversations/{run_id}"
    assert find({"q": run_id}).url == f"{SHOP}/runs/{run_id}"
    assert find({"q": "open"}).url == f"{SHOP}/runs?q=open"


def test_another_projects_conversations_and_users_are_not_found(make_project, admin, api, settings):
    settings.SETTLE_SECONDS = 0
    storing.store(make_project("other"), *exchange("c-1", 0, "Hello", "Hello!", user="ada"))
    assert admin.get(f"{SHOP}/conversations/c-1").status_code == admin.get(f"{SHOP}/user?id=ada").status_code == 404
    assert listed(api) == listed(api, "review-queue") == []
    assert "No traces yet" in words(admin.get(f"{SHOP}/conversations"))
    assert "No traces yet" in words(admin.get(f"{SHOP}/review"))


def test_a_conversation_past_the_limit_says_so(store, admin, monkeypatch):
    for module in (loading, queries):
        monkeypatch.setattr(module, "MAX_TRACES", 2)
    first, *_ = store(*repair_chat("c-1"))
    assert "too long to be read whole" in words(admin.get(f"{SHOP}/conversations/{first}"))


def test_the_queue_puts_unexplained_complaints_first_and_leaves_out_what_is_judged(store, api, complain):
    complain(store(*repair_chat("unexplained", hours_ago=5))[-1])
    store(*repair_chat("unconfirmed", "842.5", hours_ago=4))
    store(exchange("doubtful", 0, "Is it ready?", "I cannot see.", ("get_job", {}, "Error: no access"), hours_ago=3))
    store(*repair_chat("unjudged", hours_ago=2))
    complain(store(*repair_chat("praised"))[-1], "good")
    rows = listed(api, "review-queue")
    assert [row["need"] for row in rows] == names(api, "review-queue") == [need.slug for need in queries.Need]
    assert names(api, "review-queue", need="doubtful") == ["doubtful"]


def test_the_queue_shows_each_cause_once_before_it_repeats_one(store, api):
    for hours in (1, 2):
        store(*repair_chat(f"usual-{hours}", "842.5", hours_ago=hours))
    rare = repair_chat("rare", "842.5", hours_ago=3)
    for run in rare:
        run[0].attributes["gen_ai.agent.name"] = "mechanic"
    store(*rare)
    assert names(api, "review-queue") == ["usual-1", "rare", "usual-2"]


def judge(client, url, **pressed):
    asked = re.search(r'name="run" value="(\w+)"', client.get(url).text)[1]
    response = client.post(url, {"run": asked, **pressed})
    digest_waiting()
    return response


def test_judging_moves_through_the_queue_and_empties_it(store, admin, api, project):
    faulty, unjudged = repair_chat("faulty", "842.5"), repair_chat("unjudged")
    first, second = (f"{SHOP}/review/{store(*chat)[-1]}" for chat in (faulty, unjudged))
    admin.get(f"{SHOP}/review")
    root = re.search(r'name="root" value="(\w+)" data-key="1"', admin.get(first).text)[1]
    assert judge(admin, first, root=root).url == second
    assert load_analysis(project, faulty[1][0].trace_id).review.agreed

    assert judge(admin, second, verdict="bad").url == second
    assert [row["need"] for row in listed(api, "review-queue")] == ["unexplained"]
    call = unjudged[1][2].span_id
    assert judge(admin, second, root=call, note="The wrong bike.").url == f"{SHOP}/review"
    review = load_analysis(project, unjudged[2][0].trace_id).review
    assert (review.step.span.span_id, review.note) == (call, "The wrong bike.")
    assert listed(api, "review-queue") == []


def test_a_complaint_is_kept_when_seconded_and_answered_on_its_own_run(store, admin, api, complain, project):
    _, middle, last = store(*repair_chat("c-1"))
    complain(middle)
    judge(admin, f"{SHOP}/review/{last}", verdict="bad")
    assert load_analysis(project, middle).outcome.source == "widget"
    judge(admin, f"{SHOP}/review/{last}", verdict="good")
    assert not load_analysis(project, middle).outcome.bad
    assert listed(api, "review-queue") == []


def test_a_viewer_cannot_judge_and_a_refused_judgement_keeps_its_note(store, admin, member):
    url = f"{SHOP}/review/{store(*repair_chat('c-1'))[-1]}"
    assert member(Role.VIEWER).post(url, {"verdict": "good"}).status_code == 403
    refused = judge(admin, url, root="f" * 16, note="Worth keeping")
    assert "Nothing was saved" in refused.text
    assert 'value="Worth keeping"' in refused.text


def test_an_image_in_a_request_is_shown_once_and_served_from_the_trace(store, admin):
    photo = f"Is this worn? data:image/png;base64,{PIXEL}"
    store(exchange("c-1", 0, photo, "Yes."), exchange("c-1", 1, photo, "As I said."))
    (url,) = re.findall(r'<img src="([^"]+image=\d+)"', admin.get(f"{SHOP}/conversations/c-1").text)
    image = admin.get(url)
    assert (image["Content-Type"], image.content) == ("image/png", base64.b64decode(PIXEL))
    assert admin.get(f"{url}7").status_code == 404


def test_documents_are_shown_one_by_one_with_the_sentence_that_the_answer_used(store, admin):
    found = [
        {"title": "Hours", "date": "2026-03-01", "score": 0.41, "text": "The shop opens at nine on weekdays."},
        {"title": "Warranty", "score": 0.9, "text": "Keep your receipt. Frames carry a warranty of 5 years."},
    ]
    run = exchange("c-1", 0, "Is it covered?", "Frames carry a 5 year warranty.", ("search", {}, {"results": found}))
    page = admin.get(f"{SHOP}/runs/{store(run)[0]}/spans/{run[2].span_id}")
    assert "1. Hours 2026-03-01 score 0.41" in words(page)
    assert re.findall("<mark>(.*?)</mark>", page.text) == ["Frames carry a warranty of 5 years."]


def test_a_complaint_that_a_reviewer_cannot_explain_goes_to_the_back_of_their_queue_only(store, member, complain):
    baffled, other = member(), member()
    complain(puzzle := store(*repair_chat("puzzle"))[-1])
    store(*repair_chat("unjudged"))
    judge(baffled, f"{SHOP}/review/{puzzle}", verdict="bad")
    assert re.search("about unjudged.*about puzzle", words(baffled.get(f"{SHOP}/review")))
    assert re.search("about puzzle.*about unjudged", words(other.get(f"{SHOP}/review")))


def test_tries_of_one_call_are_told_once_and_other_calls_show_their_arguments(store, admin, complain):
    refused = ("book_repair", {"bike": "B-417"}, "Error: the workshop is full")
    booked = [("book_repair", {"bike": bike}, {"booked": True}) for bike in ("B-500", "B-600")]
    retried, twice = store(
        exchange("c-1", 0, "Book B-417 in.", "I could not book it.", refused, refused, refused),
        exchange("c-2", 0, "Book B-500 and B-600 in.", "Both are booked.", *booked),
    )
    complain(retried)
    complain(twice)
    for page in ("runs", "conversations"):
        assert "Another try of a step above" in words(admin.get(f"{SHOP}/{page}/{retried}"))
        assert "Another try" not in words(admin.get(f"{SHOP}/{page}/{twice}"))
    leads = re.search(r'<ol class="list suspects">.*?</ol>', admin.get(f"{SHOP}/conversations/c-2").text, re.DOTALL)[0]
    assert re.findall(r"B-\d00", leads) == ["B-600", "B-500"]


def test_a_run_that_moved_is_not_found_where_it_was(store, api, project, clickhouse):
    [run_id] = store(repair_chat("c-1")[0])
    run = load_analysis(project, run_id).run
    # As after a merge that met the new row and the old one's deletion, but not yet the old row.
    moved = "'c-2' AS conversation_id, digested_ns + 1 AS digested_ns"
    clickhouse.command(f"INSERT INTO runs SELECT * REPLACE ({moved}) FROM runs WHERE project_id = {project.id}")
    assert (names(api, q="c-1"), names(api, q="c-2")) == ([], ["c-2"])
    assert queries.run_ids_of(project.id, run) == []
    assert queries.holders_of(project.id, ["c-1"]).run_id == ""


def test_tabs_and_the_queue_judge_a_whole_conversation_that_began_before_the_range(store, admin, complain):
    for name, verdict in (("praised", "good"), ("complained", "bad")):
        earlier, _ = store(exchange(name, 0, "Open?", "Yes.", hours_ago=30), exchange(name, 1, "When?", "At nine."))
        complain(earlier, verdict)
    complain(*store(exchange("over", 0, "Open?", "Yes.", hours_ago=30)))
    queue = admin.get(f"{SHOP}/review").context
    assert {name: count for name, _, count in queue["choices"] if count} == {"": 1, "unexplained": 1}
    assert [(one.conversation_id, one.review_need.slug) for one in queue["conversations"]] == [
        ("complained", "unexplained")
    ]
    tab = admin.get(f"{SHOP}/conversations?show=bad").context
    assert tab["counts"] == {"": 2, "faulty": 0, "bad": 1, "errors": 0}
    assert [one.conversation_id for one in tab["conversations"]] == ["complained"]


def test_a_users_tiles_count_whole_conversations_as_their_rows_do(store, admin, complain):
    _, unnamed = store(exchange("c-1", 0, "Open?", "Yes.", user="ada"), exchange("c-1", 1, "When?", "Never."))
    store(exchange("c-1", 0, "Open?", "Yes.", env="staging"), exchange("c-2", 0, "Open?", "Yes.", user="bob"))
    complain(unnamed)
    page = admin.get(f"{SHOP}/user?id=ada&show=bad").context
    (row,), figures = page["conversations"], page["figures"]
    assert (figures.runs, figures.complaints, figures.tokens) == (2, 1, 2100)
    assert (row.run_count, row.bad_outcomes, row.tokens, row.cost) == (2, 1, 2100, pytest.approx(figures.cost))


def test_a_masked_user_is_found_by_their_real_id(store, admin, api, project):
    api.patch("/api/v1/masking", {"ready_patterns": ["email"]}, content_type="application/json")
    store(exchange("c-1", 0, "Open?", "Yes.", user=masker(project.id).text("ada@example.com")))
    assert names(api, user="ada@example.com") == names(api, q="ada@example.com") == ["c-1"]
    assert "Open?" in words(admin.get(f"{SHOP}/user", {"id": "ada@example.com"}))


def test_a_chats_tokens_are_a_floor_when_one_call_of_a_run_reported_none(store, admin):
    run = exchange("c-1", 0, "Open today?", "Yes.")
    store([*run, llm(run[0], output="Let me see.", at=100, tokens=(0, 0))])
    assert "At least 1,050 tokens" in words(admin.get(f"{SHOP}/conversations/c-1"))


def test_conversations_are_found_by_any_spelling_of_an_agent(store, api):
    store(exchange("c-1", 0, "Hello", "Hello!"))
    assert (names(api, worker="Clerk"), names(api, worker="other")) == (["c-1"], [])
