import time

import pytest

from attribution.contracts.registry import register as register_contracts
from tests.support.conduct import ONLY_OPEN_LOANS, desk_document, desk_runs, looked_up, renewed
from tests.support.contracts import contracts_from
from tests.support.customers import repair_chat
from tests.support.faults import outcome
from tests.support.spans import agent, llm, tool
from tests.support.storing import store, table
from tests.support.traffic import HOUR_NS, QUOTE, priced, report

PAGES = ["health", "health/weekly", "health/turns", "health/violations", "workers", "workflows", "coverage"]
AWKWARD = "<i>a/b?c=1&d#e</i> 报价 'x' \\ {y:String} "


def register(api, **changes):
    assert api.post("/api/v1/contracts", QUOTE | changes, content_type="application/json").status_code < 300


def test_a_workers_page_counts_its_time_tokens_retries_and_failing_fields(project, api, member):
    register(api)
    slow = priced()
    store(project, *priced(), *priced(-1), *slow, tool("look_up", slow[-1], at=50, error="Request timed out"))
    page = member().get("/p/shop/workers/one", {"worker": "pricing"}).context
    found = page["performance"]
    assert (found.turns, found.violated, found.retried, found.timed_out, found.tokens_per_turn) == (3, 1, 1, 1, 120)
    assert found.percentiles_ms == pytest.approx([900] * 3, rel=0.01)
    assert [(field.field, field.violations) for field, _ in page["failing_fields"]] == [("amount", 1)]
    assert page["neighbours"]["Dispatched by"] == [("planner", 3)]


def test_a_failing_clause_is_shown_with_its_own_reason(project, member):
    never = {"name": "never-renew", "tool": "renew_loan", "require": "args.loan_id == 'none'"}
    register_contracts(project, contracts_from(desk_document(ONLY_OPEN_LOANS, never)), backfill=True)
    runs = desk_runs([looked_up("lost")], [renewed()], zero_ns=time.time_ns() - HOUR_NS)
    store(project, *(span for run in runs for span in run))
    shown = member().get("/p/shop/workers/one", {"worker": "desk"}).context["failing_fields"]
    reasons = {found.field: found.latest_reason for found, _ in shown}
    assert reasons["conduct.only-open-loans-are-renewed"].startswith('loan.state is "lost"')
    assert reasons["conduct.never-renew"].startswith("args.loan_id is")
    assert not any("goes against" in reason for reason in reasons.values())


def test_an_agent_with_no_contract_or_token_counts_is_not_shown_as_clean_or_sent_to_the_prices(project, member):
    root = agent("desk", task="Hello", output="Hello", zero_ns=time.time_ns() - HOUR_NS)
    store(project, root, llm(root, output="Hello"))
    client = member()
    text = client.get("/p/shop/workers/one", {"worker": "desk"}).text + client.get("/p/shop/runs").text
    assert [said for said in ("0 with a violation", "No violations", "Add prices") if said in text] == []


def test_a_contracts_page_loads_its_figures_with_a_line_for_each_environment(project, api, member):
    register(api)
    store(project, *priced(env="production"), *priced(-1, env="staging"))
    client, figures = member(), "/p/shop/health/contract?contract=quote"
    assert f'hx-get="{figures}"' in client.get("/p/shop/contracts/quote").text
    lines = client.get(figures).context["history"].spec["data"]
    assert {line["name"]: [y for y in line["y"] if y is not None] for line in lines} == {
        "production": [1],
        "staging": [0],
    }


def test_any_name_opens_its_workers_page_and_stays_text(project, member):
    store(project, *priced(worker=AWKWARD, name=AWKWARD), *priced())
    client = member()
    name = next(row["name"] for row in client.get("/p/shop/workers").context["rows"] if "报价" in row["name"])
    page = client.get("/p/shop/workers/one", {"worker": name})
    assert page.context["performance"].turns == 1
    assert not any("<i>" in text for text in (page.text, *(client.get(f"/p/shop/{path}").text for path in PAGES)))


@pytest.mark.parametrize("query", ["", "range=never&page=x&group=y&has=z&result=,", "from=1970-01-01&to=2199-01-01"])
def test_every_page_opens_with_nothing_to_show(api, member, query):
    register(api)
    client = member()
    paths = [*(f"{path}?" for path in PAGES), "workers/one?worker=nobody&", "health/contract?contract=unknown&"]
    assert {client.get(f"/p/shop/{path}{query}", follow=True).status_code for path in paths} == {200}


def test_two_workflows_are_compared_only_beyond_chance(project, api, member):
    register(api)
    team = [span for index in range(40) for span in priced(-1 if index < 20 else 12, name="team")]
    alone = [span for _ in range(30) for span in priced(name="alone")]
    human = agent("reviewer", team[1], at=3000, attributes={"agent.role": "human"})
    store(project, *team, *alone, human)
    page = member().get("/p/shop/workflows", {"first": "team", "baseline": "alone"}).context
    lines = {line.label: ([side.text for side in line.sides], line.difference) for line in page["lines"]}
    assert lines["Root found"] == (["50%", "0%"], "50.0 points higher")
    assert lines["Handed to a person"] == (["2.5%", "0%"], "Within chance")
    assert lines["Success"] == (["–", "–"], "Too little data")
    assert lines["Model calls per run"] == (["1", "1"], "1× as much")
    assert member().get("/p/shop/runs", {"workflow": "team", "has": "unknown"}).context["page"].paginator.count == 40


def test_the_coverage_map_shows_boundaries_with_no_contract_and_contracts_with_no_traffic(project, api, member):
    register(api)
    register(api, id="retired", worker="nobody")
    store(project, *(span for _ in range(3) for span in priced(-1)), *priced(worker="stock"))
    page = member().get("/p/shop/coverage").context
    coverage = page["coverage"]
    assert [(one.dispatcher, one.worker, one.turns) for one in coverage.uncovered] == [
        ("", "planner", 4),
        ("planner", "stock", 1),
    ]
    assert [row.contract_id for row in coverage.idle] == ["retired"]
    cells = next(one.cells for one in coverage.boundaries if one.covered)
    assert [(cell.part, cell.violations) for cell in cells if cell.declared] == [("obligation", 3)]
    edges = {
        placed.edge.target: (placed.edge.weight, placed.edge.tone, placed.edge.dashed)
        for placed in page["drawing"].edges
    }
    assert edges == {"pricing": (3, "bad", False), "stock": (1, "neutral", True)}


def test_a_workflow_that_records_no_content_is_not_called_a_failure(project, member):
    blind = [priced(None) for _ in range(3)]
    store(project, *(span for spans in blind for span in spans), report(blind[0][-1]))
    (workflow,) = member().get("/p/shop/workflows").context["workflows"]
    assert (workflow.attributed, workflow.marked_bad, workflow.unknown, workflow.success) == (1, 0, 3, None)


def test_a_cost_that_leaves_out_unpriced_calls_is_never_shown_as_the_whole(project, api, member):
    def run(name, *costs):
        root = agent(name, zero_ns=time.time_ns() - HOUR_NS)
        stated = [{} if cost is None else {"gen_ai.usage.cost": cost} for cost in costs]
        calls = [llm(root, model="our-own", at=at) for at in range(len(costs))]
        for call, attributes in zip(calls, stated, strict=True):
            call.attributes |= attributes
        return [root, *calls]

    partly = run("team", 0.01, None, None)
    store(project, *partly, *run("team", 0.04), *run("alone", 0.02))
    client = member()
    cost = client.get("/p/shop/workflows", {"first": "team", "baseline": "alone"}).context["lines"][-1]
    assert (cost.sides[0].text, cost.difference) == ("At least $0.0200", "Some calls have no price")
    assert api.get(f"/api/v1/runs/{partly[0].trace_id}").json()["cost"] is None
    assert "At least $0.0600; 1 unpriced run" in client.get("/p/shop/runs").text
    assert "at least $0.04" in client.get("/p/shop/workers").text
    assert [run.run_id for run in client.get("/p/shop/runs?has=unpriced").context["runs"]] == [partly[0].trace_id]


def test_an_agent_is_the_root_of_as_many_runs_as_their_list_holds(project, member):
    chat = repair_chat("c-1", "842.5")
    store(project, *(span for run in chat for span in run), outcome(chat[-1][0]))
    client = member()
    assert client.get("/p/shop/runs", {"root": "clerk"}).context["volume"].runs == 2
    assert 'root=clerk">2 runs</a>' in client.get("/p/shop/workers/one", {"worker": "clerk"}).text
    assert 'root=clerk">2</a>' in client.get("/p/shop/workers").text


def messages(client):
    return {turn.span_id: turn.message for turn in client.get("/p/shop/health/turns?has=violation").context["turns"]}


def test_each_violated_turn_of_an_agent_shows_its_own_message(project, api, member):
    register(api)
    root = agent("planner", zero_ns=time.time_ns() - HOUR_NS)
    negative = agent("pricing", root, at=100, task="Quote A", output={"amount": -5})
    missing = agent("pricing", root, at=2000, task="Quote B", output={"price": 3})
    store(project, root, negative, missing)
    stored = {row["span_id"]: row["message"] for row in table(project, "violations")}
    assert len(set(stored.values())) == 2
    assert messages(member()) == stored


@pytest.mark.parametrize(("amounts", "said"), [([7300], "7300"), ([7300, 8400], "failed the precondition of a later")])
def test_a_producer_shows_a_failed_precondition_only_where_it_must_be_its_own(project, api, member, amounts, said):
    register(api)
    register(api, id="pay", worker="payer", precondition={"schema": {"properties": {"amount": {"maximum": 100}}}})
    root = agent("planner", zero_ns=time.time_ns() - HOUR_NS)
    quotes = [agent("pricing", root, at=amount, ms=100, task="Quote", output={"amount": amount}) for amount in amounts]
    paid = [agent("payer", root, at=amount + 200, ms=100, task={"amount": amount}, output="No") for amount in amounts]
    store(project, root, *quotes, *paid)
    shown = messages(member())
    assert shown.keys() == {quote.span_id for quote in quotes}
    assert all(said in message for message in shown.values())


def test_tokens_that_were_not_reported_are_not_averaged_as_zero(project, member):
    for name, tokens in (("team", 1000), ("team", 0), ("alone", 800)):
        root = agent(name, zero_ns=time.time_ns() - HOUR_NS, attributes={"user.id": "ada", "session.id": "c-1"})
        store(project, root, llm(root, tokens=(tokens, 0)))
    client = member()
    line = client.get("/p/shop/workflows", {"first": "team", "baseline": "alone"}).context["lines"][-2]
    assert [side.text for side in line.sides] == ["At least 500", "800"]
    assert line.difference == "Some calls have no token count"
    page = client.get("/p/shop/workers/one", {"worker": "team"})
    assert page.context["performance"].tokens_per_turn == 1000
    assert "Leaves out 1 turn with no full count" in page.text
    bars = dict(page.context["performance_charts"])["Tokens per turn"].spec["data"][0]
    assert list(filter(None, bars["y"])) == [1000]
    assert "Tokens, at least" in client.get("/p/shop/runs").text
    assert "Tokens, at least" not in client.get("/p/shop/runs?worker=alone").text
    for path in ("user?id=ada", "conversations/c-1"):
        assert "At least 1,800 tokens" in client.get(f"/p/shop/{path}").text


@pytest.mark.parametrize("counted_calls", [0, 1])
def test_one_call_with_no_count_makes_a_floor_beside_counted_calls_and_failed_tools(project, member, counted_calls):
    whole, partial = (agent("team", zero_ns=time.time_ns() - HOUR_NS) for _ in range(2))
    counted = [llm(partial, at=20, tokens=(300, 0)) for _ in range(counted_calls)]
    failed = tool("look_up", partial, at=40, error="Down")
    store(project, whole, llm(whole, tokens=(1000, 0)), partial, llm(partial), *counted, failed)
    client = member()
    assert client.get("/p/shop/workers/one", {"worker": "team"}).context["performance"].tokens_per_turn == 1000
    listed = client.get("/p/shop/runs").text
    assert "Tokens, at least" in listed
    assert "1 unpriced run" in listed
