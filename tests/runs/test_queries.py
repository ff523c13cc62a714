import json
import math
from datetime import timedelta
from itertools import chain

import pytest
from django.urls import reverse

from attribution.runs.queries.figures import choices, environments, volume
from attribution.runs.queries.lists import list_runs
from attribution.runs.queries.run_filter import RunFilter
from attribution.sources.masking import masker
from attribution.trace_store import writer
from attribution.web.timerange import TimeRange
from tests.support.prompts import calls
from tests.support.spans import ZERO_NS, agent, llm, tool
from tests.support.storing import ALL_TIME, store

DAY_MS = 86_400_000


def found(project, **chosen):
    return [run.workflow for run in list_runs(RunFilter(project.id, ALL_TIME, **chosen), 50)]


@pytest.mark.parametrize("indexed", ["on insert", "not yet", "by a merge"])
def test_search_finds_words_and_phrases_however_they_were_written(clickhouse, project, monkeypatch, indexed):
    monkeypatch.setattr(writer(), "_rested_at", 0 if indexed == "on insert" else math.inf)
    english = agent(
        "english", task="Where is order A-1042?\nRefund it, 100% of $1,240.50", output='She said "it\'s late"'
    )
    chinese = agent("chinese", task="请退款订单，金额129元")
    escaped, russian = agent("escaped"), agent("russian", task="Где мой Заказ")
    nested = tool("lookup", escaped, result=json.dumps({"note": "客户投诉\nparcel lost", "city": "München"}))
    store(project, english, chinese, escaped, nested, russian)
    if indexed == "by a merge":
        clickhouse.command("OPTIMIZE TABLE records FINAL")
    wanted = {
        "REFUND order": ["english"],
        '"refund it"': ["english"],
        '"it refund"': [],
        "a-1042": ["english"],
        "a-104": [],
        "$1,240.50": ["english"],
        "100%": ["english"],
        "it's": ["english"],
        "退款订单": ["chinese"],
        "订单退款": [],
        "129": ["chinese"],
        "投诉": ["escaped"],
        "parcel": ["escaped"],
        "münchen": ["escaped"],
        "заказ": ["russian"],
        "refund 投诉": [],
        "') OR 1=1 -- {x:String} \\": [],
    }
    assert {search: found(project, q=search) for search in wanted} == wanted


def test_filters_narrow_the_list(project):
    staging = {"deployment.environment.name": "staging", "region": "eu"}
    first = agent("first", resource=staging, attributes={"session.id": "c1", "tier": "gold", "seats": 3})
    second = agent("second", at=1, attributes={"tier": "golden"})
    store(project, first, llm(first, model="m1"), second, agent("helper", second), tool("t", second, error="down"))
    wanted = {
        ("env", "staging"): ["first"],
        ("worker", "helper"): ["second"],
        ("conversation", "c1"): ["first"],
        ("version", "model_version=m1"): ["first"],
        ("version", "m1"): ["first"],
        ("has", "errors"): ["second"],
        ("attribute", "tier=gold"): ["first"],
        ("attribute", "seats = 3"): ["first"],
        ("attribute", "region=eu"): ["first"],
        ("attribute", "tier"): ["second", "first"],
        ("violation", "any"): [],
    }
    assert {pair: found(project, **dict([pair])) for pair in wanted} == wanted
    assert environments(project.id) == ["staging"]
    assert choices(project.id, ALL_TIME).agents == ["first", "helper", "second"]


@pytest.mark.parametrize("indexed", [True, False])
def test_the_attribute_filter_looks_inside_metadata_and_tags(project, monkeypatch, indexed):
    monkeypatch.setattr(writer(), "_rested_at", 0 if indexed else math.inf)
    packed = {"tenant": "acme", "seats": 3, "city": "München", "plan": {"tier": "a/b"}, "teams": ["red", "blue"]}
    sent = {
        "openinference": {"metadata": json.dumps(packed), "tag.tags": ["beta", "zone:eu"]},
        "as a map": {"metadata": {"tenant": "acme"}, "tag.tags": '["beta"]'},
        "langfuse": {"langfuse.trace.metadata.tenant": '"acme"', "langfuse.trace.tags": ["beta"]},
        "langsmith": {"langsmith.metadata.tenant": "acme", "langsmith.span.tags": "early access, beta"},
        "another": {"metadata": '{"tenant": "acme-2", "note": "acme"}', "tag.tags": ["beta 2"], "x.tenant": "acme"},
        "damaged": {"metadata": '{"tenant": "acme', "tag.tags": 7},
    }
    store(project, *(agent(name, at=-at, attributes=sent[name]) for at, name in enumerate(sent)))
    everywhere = list(sent)[:4]
    wanted = {
        **dict.fromkeys(("tenant=acme", "metadata.tenant=acme", "tag=beta", "tag.tags=beta", "beta"), everywhere),
        **{key: ["openinference"] for key in ("seats=3", "city=München", "plan.tier=a/b", "teams=blue", "zone=eu")},
        "tenant": [*everywhere, "another"],
        "tag=early access": ["langsmith"],
        **{key: [] for key in ("tenant=acm", "tenant=beta", "tenant=", "%s=') OR 1 -- {x:String} \\", "=", ".")},
    }
    assert {pair: found(project, attribute=pair) for pair in wanted} == wanted


@pytest.mark.parametrize("limit", [1, 3, 50])
def test_pages_reach_every_run_once_newest_first(project, limit):
    runs = [agent("worker", at=-(4**power)) for power in range(18)]
    store(project, *runs)
    chosen = RunFilter(project.id, ALL_TIME)
    listed = [run.run_id for offset in range(0, 18, limit) for run in list_runs(chosen, limit, offset)]
    assert listed == [run.trace_id for run in runs]


def test_volume_counts_each_run_once(project):
    runs = [agent("worker", at=-day * DAY_MS, ms=1000) for day in range(3)]
    for _ in range(2):
        store(project, *runs)
    figures = volume(RunFilter(project.id, ALL_TIME))
    assert (figures.runs, figures.p50_ms) == (3, 1000)
    assert sum(counts.total() for counts in figures.by_verdict.values()) == 3
    assert volume(RunFilter(project.id, ALL_TIME, worker="nobody")).runs == 0


@pytest.mark.parametrize("limit", [1, 4])
def test_pages_of_a_search_reach_every_match_once(project, limit):
    runs = [agent("worker", at=-(5**power), task="lost" if power % 3 else "found") for power in range(16)]
    store(project, *runs)
    chosen = RunFilter(project.id, ALL_TIME, q="lost")
    listed = [run.run_id for offset in range(0, 16, limit) for run in list_runs(chosen, limit, offset)]
    assert listed == [run.trace_id for power, run in enumerate(runs) if power % 3]


def test_a_search_reads_all_of_a_run_however_far_outside_the_range(project):
    root = agent("slow")
    undated = tool("undated", root, result="walrus")
    undated.start_ns = 0
    store(project, root, undated, tool("late", root, at=3 * DAY_MS, result="narwhal"))
    (run,) = list_runs(RunFilter(project.id, ALL_TIME), 1)
    during = TimeRange.around(run.started_at, timedelta(minutes=5))
    assert [volume(RunFilter(project.id, during, q=word)).runs for word in ("walrus", "narwhal", "orca")] == [1, 1, 0]


SPELLED = {
    "english": "It costs $1,420.50.",
    "plain": '{"total": 1420.5, "list": 12990.00}',
    "german": "1.420,50 € statt 12.990 €",
    "french": json.dumps({"prix": "1\u202f420,50 €", "avant": "£12,990"}),
    "others": "21,420.50 and 1,420.55 and 1 of 420.50 and 12,990,000 and -7,250.00 and ₹1,29,900",
}
NUMBERS = {
    **{typed: list(SPELLED)[:4] for typed in ("1420.50", "1420.5", "$1,420.50", "1.420,50", "1420,5€")},
    **{typed: list(SPELLED)[1:4] for typed in ("12990", "12990.00", "12'990")},
    **{typed: ["others"] for typed in ("-7250", "129900", "12990000")},
    **{typed: [] for typed in ("1420.00", "-1420.50", "142.05")},
    '"1420.5"': ["plain"],
}


@pytest.mark.parametrize("indexed", [True, False])
def test_a_number_is_found_in_any_spelling_in_the_list_and_inside_a_run(project, member, monkeypatch, indexed):
    monkeypatch.setattr(writer(), "_rested_at", 0 if indexed else math.inf)
    root = agent("all")
    runs = [agent(name, at=-at, task=text) for at, (name, text) in enumerate(SPELLED.items())]
    store(project, *runs)
    assert {typed: found(project, q=typed) for typed in NUMBERS} == NUMBERS
    assert found(project, q="12,990") == list(SPELLED)[1:4]
    assert "plain" in found(project, q="1 420,50")

    calls = {name: tool(name, root, at=at, result=text) for at, (name, text) in enumerate(SPELLED.items())}
    store(project, root, *calls.values())
    client, url = member(), reverse("runs:search_spans", args=["shop", root.trace_id])
    for typed in ("1420.50", "12990.00", "-7250"):
        assert client.get(url, {"q": typed}).json()["span_ids"] == [calls[name].span_id for name in NUMBERS[typed]]


def test_a_run_is_found_by_a_short_id_or_that_of_a_span(project, member):
    root = agent("wanted")
    call = tool("lookup", root)
    store(project, root, call, agent("other"))
    client, page = member(), f"/p/shop/runs/{root.trace_id}"
    leads = {
        **dict.fromkeys((root.trace_id[:8], f"{root.trace_id[:12].upper()}…", root.trace_id[16:]), page),
        **dict.fromkeys((call.span_id, f"span_id=0x{call.span_id}"), f"{page}?span={call.span_id}"),
    }
    assert {typed: client.get(reverse("runs:find", args=["shop"]), {"q": typed}).url for typed in leads} == leads
    assert [found(project, q=typed) for typed in (*leads, root.trace_id)] == [["wanted"]] * 6
    assert found(project, q="0123456789abcdef") == []


def test_a_masked_user_is_found_by_their_real_id(project, api):
    api.patch("/api/v1/masking", {"ready_patterns": ["email"]}, content_type="application/json")
    masked = masker(project.id).text("ada@example.com")
    assert masked.startswith("[masked:")
    on_span, on_resource = agent("a", attributes={"user.id": masked}), agent("b", at=-1, resource={"user.id": masked})
    store(project, on_span, on_resource, agent("c", attributes={"user.id": "bob"}))
    for chosen in ({"user": "ada@example.com"}, {"q": "ada@example.com"}, {"attribute": "user.id=ada@example.com"}):
        assert found(project, **chosen) == ["a", "b"]


@pytest.mark.parametrize("indexed", [True, False])
def test_search_finds_each_run_whose_prompt_repeats_the_words(project, make_project, monkeypatch, indexed):
    monkeypatch.setattr(writer(), "_rested_at", 0 if indexed else math.inf)
    store(project, *chain(*calls("Order A-1042\nis late", "退款 $1,240.50", "Thanks", instructions="Never guess")))
    store(make_project("other"), *chain(*calls("elsewhere")))
    wanted = {
        "NEVER": [2, 1, 0],
        '"is late"': [2, 1, 0],
        '"late is"': [],
        "退款": [2, 1],
        "1240.5": [2, 1],
        "a-1042 thanks guess": [2],
        "a-1042 reply1": [1],
        "thanks reply1": [],
        "elsewhere": [],
        "null": [],
    }
    assert {search: [int(name[-1]) for name in found(project, q=search)] for search in wanted} == wanted
    assert found(project, attribute="gen_ai.system_instructions") == ["turn2", "turn1", "turn0"]
    assert found(project, attribute="gen_ai.system_instructions=null") == []


def test_every_word_of_a_long_search_counts(project):
    words = " ".join(f"word{number}" for number in range(100))
    prompted = agent("prompted")
    call = llm(prompted, attributes={"gen_ai.system_instructions": f"{words} {'padding ' * 200} ending"})
    store(project, agent("whole", task=f"{words} ending"), agent("part", task=words), prompted, call)
    assert sorted(found(project, q=f"{words} ending")) == ["prompted", "whole"]


@pytest.mark.parametrize(("start", "end"), [(0, 0), (0, ZERO_NS), (ZERO_NS, 0), (ZERO_NS, ZERO_NS - 1)])
def test_a_span_without_both_times_has_no_duration(project, api, start, end):
    root = agent("untimed")
    root.start_ns, root.end_ns = start, end
    store(project, root, agent("instant", ms=0))
    took = {run.workflow: run.duration_ms for run in list_runs(RunFilter(project.id, ALL_TIME), 5)}
    assert took == {"untimed": None, "instant": 0}
    assert api.get(f"/api/v1/traces/{root.trace_id}").json()["spans"][0]["duration_ms"] == (0 if start else None)
    assert api.get(f"/api/v1/runs/{root.trace_id}").json()["turns"][0]["duration_ms"] is None


@pytest.mark.parametrize("typed", ["ann", " ann\n"])
def test_spaces_around_an_id_are_no_part_of_it(project, api, typed):
    ids = {"padded": " ann\n", "plain": "ann", "other": "ann b"}
    store(project, *(agent(name, attributes={"user.id": one, "session.id": one}) for name, one in ids.items()))
    for query in ({"user": typed}, {"conversation": typed}, {"group": "user=ann"}):
        listed = api.get("/api/v1/runs", query).json()["results"]
        assert sorted(run["workflow"] for run in listed) == ["padded", "plain"], query
    assert [one["run_count"] for one in api.get("/api/v1/conversations", {"user": typed}).json()["results"]] == [2]


def test_a_number_takes_three_tests_of_the_index_however_many_spellings_it_has(project):
    conditions, _ = RunFilter(project.id, ALL_TIME, q="123456 1420.50").conditions()
    assert conditions[0].count("Tokens(") == 2 * 3 + 1  # The last is for the search as a mask.


def test_spaces_around_an_environment_are_no_part_of_it(project):
    store(project, agent("padded", resource={"deployment.environment.name": " staging\n"}))
    assert found(project, env="staging") == ["padded"]
