import csv
from unittest.mock import Mock
from urllib.parse import parse_qsl, urlsplit

import pytest

from attribution.runs.queries.dimensions import DIMENSIONS, LONG_PROMPT
from ingest.store.errors import QueryTooLarge, StorageUnavailable
from tests.support.prompts import FILLER
from tests.support.spans import agent, llm, workflow
from tests.support.storing import store

EVER = {"from": "2020-01-01T00:00:00Z", "to": "2030-01-01T00:00:00Z"}


def grouped(api, **query):
    answer = api.get("/api/v1/explore", query)
    assert answer.status_code == 200, answer.text
    return {row["group"]: row for row in answer.json()["results"]}


def listed(api, **query):
    return api.get("/api/v1/runs", query).json()["results"]


def test_every_group_selects_exactly_the_runs_that_it_counts(traffic, api):
    questions = [{"by": by} for by in (*DIMENSIONS, "attribute:customer")] + [
        {"by": "agent", "agent": "search"},
        {"by": "agent", "version": "homegrown"},
        {"by": "version", "agent": "search"},
        {"by": "model", "user": "ann", "env": "live"},
        {"by": "attribute:customer", "q": "seen"},
    ]
    for question in questions:
        groups = grouped(api, **question)
        assert groups
        for row in list(groups.values())[:5]:
            assert len(listed(api, **row["filters"])) == row["figures"]["runs"], (question, row)


def test_an_attribute_is_found_wherever_a_library_packs_it(traffic, api):
    runs = {name: row["value"] for name, row in grouped(api, by="attribute:customer").items()}
    assert runs == {"acme": 15, "Böll & Söhne": 5, "<i>=1+1": 5, "42": 5, None: 5}


def test_long_prompts_are_one_group_and_are_not_offered(project, api, member):
    asked = ("hello", f"one{FILLER}", f"two{FILLER}")
    store(project, *(agent("desk", attributes={"input.value": text}) for text in asked))
    store(project, agent("desk", attributes={"pydantic_ai.all_messages": FILLER}))
    groups = grouped(api, by="attribute:input.value")
    runs = {name: len(listed(api, **row["filters"])) for name, row in groups.items()}
    assert runs == {name: row["value"] for name, row in groups.items()} == {"hello": 1, LONG_PROMPT: 2, None: 1}
    assert not member().get("/p/shop/explore/attributes", EVER).context["offered"]


def test_an_agent_is_charged_its_own_tokens_and_an_unknown_cost_is_not_zero(traffic, api):
    agents = grouped(api, by="agent", measure="cost")
    assert list(agents)[-1] == "search"
    assert (agents["search"]["value"], agents["search"]["figures"]["tokens"]) == (None, 150)
    assert agents["desk"]["value"] + agents["triage"]["value"] == 30
    whole = grouped(api, measure="cost")[None]
    assert (whole["value"], whole["figures"]["cost_complete"]) == (15, False)
    assert grouped(api, measure="bad_rate")[None]["value"] is None


def usage(api, **query):
    figures = {name: row["figures"] for name, row in grouped(api, measure="cost", **query).items()}
    return {name: (one["tokens"], one["cost"], one["cost_complete"]) for name, one in figures.items()}


def priced(parent, model, tokens, cost, at):
    return llm(parent, model=model, tokens=(tokens, 0), attributes={"gen_ai.usage.cost": cost}, at=at)


def test_each_call_is_charged_to_its_own_model_and_agent(project, api):
    root = workflow("desk", task="Hello", output="Done")
    clerk = agent("clerk", root, task="Hello", output="Done", at=1000)
    calls = (
        priced(root, "large", 500, 4.0, 10),
        priced(clerk, "large", 300, 2.0, 10),
        priced(clerk, "small", 20, 1.0, 500),
    )
    store(project, root, clerk, *calls)
    assert usage(api) == {None: (820, 7, True)}
    assert usage(api, by="model") == {"large": (800, 6, True), "small": (20, 1, True)}
    assert usage(api, by="agent") == {None: (500, 4, True), "clerk": (320, 3, True)}
    for by in ("model", "agent"):
        assert [len(listed(api, **row["filters"])) for row in grouped(api, by=by).values()] == [1, 1]


def test_tokens_that_only_an_agents_span_reports_leave_the_runs_cost_unknown(project, api):
    root = agent("clerk", task="Hello", output="Done")
    remote = agent("search", root, task="Look", output="Seen", at=500, attributes={"gen_ai.usage.input_tokens": 9000})
    store(project, root, priced(root, "large", 300, 2.0, 10), remote)
    assert usage(api) == {None: (9300, None, False)}
    assert usage(api, by="agent") == {"clerk": (300, 2, True), "search": (9000, None, False)}
    assert api.get(f"/api/v1/runs/{root.trace_id}").json()["cost"] is None
    assert len(listed(api, has="unpriced")) == 1


def test_the_total_under_the_models_is_no_less_than_their_costs(project, member):
    root = agent("clerk", task="Hello", output="Done")
    store(project, root, priced(root, "large", 300, 2.0, 10), llm(root, model="homegrown", tokens=(5, 5), at=500))
    whole = member().get("/p/shop/explore", {"by": "model", "measure": "cost", **EVER}).context["whole"]
    assert (whole.cost, whole.cost_complete) == (2, False)


def test_the_shares_of_a_run_that_was_stored_without_them_are_unknown(project, api, clickhouse):
    root = agent("clerk", task="Hello", output="Done")
    store(project, root, priced(root, "large", 300, 2.0, 10))
    clickhouse.command(
        f"""INSERT INTO runs (* EXCEPT (by_agent, by_model)) SELECT * EXCEPT (by_agent, by_model)
        REPLACE (digested_ns + 1 AS digested_ns) FROM runs WHERE project_id = {project.id}"""
    )
    assert usage(api, by="agent") == {"clerk": (None, None, False)}
    assert usage(api, by="model") == {"large": (None, None, False)}


def test_groups_are_paged_and_small_ones_can_be_hidden(traffic, api):
    first = api.get("/api/v1/explore", {"by": "conversation", "limit": 15}).json()
    rest = api.get(first["next"]).json()
    assert len({row["group"] for row in first["results"] + rest["results"]}) == 21
    assert list(grouped(api, by="conversation", min_runs=2)) == [None]


@pytest.mark.parametrize("measure", ["cost", "tokens", "runs", "bad_rate"])
def test_groups_have_one_order_however_they_are_paged(traffic, api, measure):
    whole = list(grouped(api, by="agent", measure=measure))
    pages = [grouped(api, by="agent", measure=measure, limit=1, offset=place) for place in range(len(whole))]
    assert [name for page in pages for name in page] == whole
    assert len(whole) > 2


def test_every_linked_count_on_the_page_opens_that_many_runs(traffic, member):
    client = member()
    page = client.get("/p/shop/explore", {"by": "user", "measure": "error_rate", **EVER})
    for row in (*page.context["rows"], page.context["total"]):
        errors, runs = row.cells[:2]
        assert client.get(runs.url).context["volume"].runs == int(runs.text)
        assert (client.get(errors.url).context["volume"].runs if errors.url else 0) == int(errors.note.split()[0])
    assert "≥ $15.00" in page.text


def test_an_attribute_is_offered_loads_afterwards_and_stays_text(traffic, member):
    client = member()
    assert list(client.get("/p/shop/explore/attributes", EVER).context["offered"]) == ["customer"]
    address = client.get("/p/shop/explore", {"key": "customer", **EVER}).url
    assert dict(parse_qsl(urlsplit(address).query))["by"] == "attribute:customer"
    assert "Reading the spans" in client.get(address).text
    answer = client.get(address, headers={"HX-Target": "answer"}).text
    assert "&lt;i&gt;=1+1" in answer
    assert "<i>" not in answer
    rows = list(csv.reader(client.get(f"{address}&format=csv").text.splitlines()))
    assert rows[1][:2] == ["acme", "15"]


@pytest.mark.parametrize("query", [{"by": "colour"}, {"measure": "joy"}, {"min_runs": "²"}])
def test_a_question_that_cannot_be_answered_is_named(api, member, query):
    assert api.get("/api/v1/explore", query).json()["errors"][0]["field"] == next(iter(query))
    assert f"“{next(iter(query.values()))}”" in member().get("/p/shop/explore", query).text


def test_runs_sort_either_way_with_the_unknown_last(traffic, api, member):
    for sort in ("cost", "-cost"):
        assert [run["cost"] for run in listed(api, sort=sort)] == [1] * 15 + [None] * 15
    assert [run["input_tokens"] for run in listed(api, sort="-tokens", limit=2, offset=14)] == [1010, 1000]
    assert listed(api, sort="started_at") == listed(api)[::-1]
    page = member().get("/p/shop/runs", {"sort": "tokens", **EVER})
    assert page.context["runs"][0].input_tokens == 1000
    assert 'aria-sort="ascending"' in page.text


@pytest.mark.parametrize("query", [{"by": "colour"}, {"range": "2d"}])
def test_an_export_is_refused_rather_than_answer_another_question(member, query):
    assert member().get("/p/shop/explore", query | {"format": "csv"}).status_code == 400


@pytest.mark.parametrize(("failure", "status"), [(QueryTooLarge, 200), (StorageUnavailable, 503)])
def test_an_outage_is_not_blamed_on_the_question(member, project, monkeypatch, failure, status):
    monkeypatch.setattr("attribution.explore.queries.totals", Mock(side_effect=failure))
    answer = member().get("/p/shop/explore?by=attribute:plan", headers={"HX-Target": "answer"})
    assert (answer.status_code, "This took too long" in answer.text) == (status, status == 200)
