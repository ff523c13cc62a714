import json
import random
import time
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from attribution.contracts.registry import register
from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
from attribution.runs.judgements import record_outcome
from tests.support.conduct import LOOK_FIRST, ONLY_OPEN_LOANS, desk_document, desk_runs, looked_up, renewed
from tests.support.contracts import contracts_from
from tests.support.faults import arrive, outcome, report, tick
from tests.support.spans import agent
from tests.support.storing import store, table


def recent(*runs, conversation="talk"):
    spans = desk_runs(*runs, conversation=conversation, zero_ns=time.time_ns() - 10**12)
    return [span for run in spans for span in run]


def tried(api, document):
    return api.post("/api/v1/contract-backtests", document, content_type="application/json").json()


def test_violations_do_not_depend_on_the_order_in_which_runs_arrive(project):
    register(project, contracts_from(desk_document(ONLY_OPEN_LOANS, LOOK_FIRST)), backfill=True)
    runs = desk_runs([looked_up()], [renewed()], [looked_up("lost")], [renewed()])
    for run in random.Random(1).sample(runs[1:], 3) + runs[:1]:
        store(project, *run)
    assert table(project, "violations", "run_id, fields") == [
        {"run_id": runs[3][0].trace_id, "fields": ["conduct.only-open-loans-are-renewed"]}
    ]


def test_a_backtest_reads_earlier_runs_and_says_what_it_could_not_check(project, api):
    broken = recent([looked_up("lost")], [renewed()])
    store(project, *broken, *recent([renewed()], conversation="other"))
    trial = tried(api, desk_document(ONLY_OPEN_LOANS, LOOK_FIRST | {"tool": "renew_lone"}))
    assert trial["summary"].startswith("1 of 2 past turns of desk would have failed. 1 more called none of its tools.")
    assert [trial[key] for key in ("turns", "kept", "failed", "unchecked", "not_called")] == [3, 0, 1, 1, 1]
    assert trial["summary"].endswith("No turn called the tools of conduct.look-first.")
    tally = trial["clauses"][0]
    assert [tally[key] for key in ("kept", "broken", "unchecked", "not_called")] == [0, 1, 1, 1]
    assert tally["why_unchecked"].startswith("It needs a call of get_loan")
    assert [example["span_id"] for example in trial["examples"]] == [broken[-1].span_id]


def test_a_backtest_charges_a_failed_precondition_as_the_board_does(project, api):
    for weight in (-4, 2, 3):
        planner = agent("planner", task="Ship it", output="Shipped")
        scales = agent("scales", planner, at=10, ms=10, task="Weigh it", output={"weight": weight})
        store(project, planner, scales, agent("pricing", planner, at=50, task={"weight": weight}, output={"price": 1}))
    schema = {"properties": {"weight": {"minimum": 0}}}
    consumer = {"id": "pricing", "version": 1, "worker": "pricing", "precondition": {"schema": schema}}
    producer = {"id": "scales", "version": 1, "worker": "scales", "obligation": {"schema": {"required": ["weight"]}}}
    trial = tried(api, consumer)
    assert (trial["charged_upstream"], trial["examples"][0]["charged_to"]) == (
        [{"agent": "scales", "turns": 1}],
        "scales",
    )
    assert "charged upstream: 1 to scales" in trial["summary"]
    register(project, contracts_from(consumer), backfill=True)
    failed = [trial["failed"], tried(api, producer)["failed"]]
    register(project, contracts_from(producer), backfill=True)
    digest_waiting()
    board = [
        api.get(f"/api/v1/contracts/{key}/health?since=2020-01-01T00:00:00Z").json() for key in ("pricing", "scales")
    ]
    assert failed == [row["violated_turns"] for row in board] == [0, 1]


def test_a_draft_proposes_the_order_that_good_conversations_keep(project, api):
    cancelled = ("cancel_loan", {"loan_id": "L1"}, {})
    good = [
        recent([looked_up(), *[("get_fine", {}, 0)] * (n % 2)], [cancelled], conversation=f"t{n}") for n in range(6)
    ]
    bad = recent([cancelled], [], conversation="bad")
    record_outcome(project, bad[-1].trace_id, "bad", "a reader")
    store(project, *bad, *(span for spans in good for span in spans))
    draft = api.get("/api/v1/contract-drafts?worker=desk").json()
    [clause] = draft["contract"]["conduct"]
    assert (clause["tool"], clause["require"]) == (["cancel_loan"], 'last("get_loan", loan_id=args.loan_id) != null')
    assert [example["trace_id"] for example in draft["backtest"]["examples"]] == [bad[0].trace_id]
    assert api.post("/api/v1/contracts", draft["yaml"], content_type="application/yaml").status_code == 201
    assert api.get("/api/v1/contract-drafts?worker=desk").json()["contract"]["conduct"] == [clause]


def test_conduct_shows_on_the_contract_s_page_the_board_and_the_coverage_map(project, member):
    clause = ONLY_OPEN_LOANS | {"description": "<img src=x>", "given": ONLY_OPEN_LOANS["given"] | {"items": "1"}}
    register(project, contracts_from(desk_document(clause, actions=["renew_loan"])), backfill=True)
    store(project, *recent([looked_up("lost")], [renewed()]))
    reader = member()
    page = reader.get("/p/shop/contracts/desk").text
    assert all(text in page for text in ("only-open-loans-are-renewed", "&lt;img src=x&gt;", "items = 1"))
    assert "all of conduct" in reader.get("/p/shop/health").text
    [boundary] = reader.get("/p/shop/coverage").context["coverage"].boundaries
    assert [(cell.part, cell.violations) for cell in boundary.cells if cell.declared or cell.violations] == [
        ("conduct", 1)
    ]
    listed = (
        reader.get(f"/p/shop/health/violations?part={part}").context["violations"] for part in ("conduct", "obligation")
    )
    assert list(map(len, listed)) == [1, 0]


@pytest.mark.parametrize(
    ("name", "state"),
    [("renew_loan", "healthy"), ("get_fine", "healthy"), ("renew_lone", "partly_checked"), ("card", "partly_checked")],
)
def test_a_contract_on_a_tool_that_no_trace_names_is_not_healthy(project, api, name, state):
    register(project, contracts_from(desk_document(LOOK_FIRST | {"tool": ["renew_loan", name]})), backfill=True)
    talks = [recent([looked_up(), renewed(note="a card game")], conversation=f"t{n}") for n in range(30)]
    long_ago = desk_runs([looked_up(), ("get_fine", {}, 0)], zero_ns=time.time_ns() - 3 * 86_400 * 10**9)
    store(project, *(span for spans in talks + long_ago for span in spans))
    row = desk_health(api)
    assert (row["turns"], row["state"], name in row["summary"]) == (30, state, state != "healthy")


def desk_health(api):
    return api.get("/api/v1/contracts/desk/health", {"since": (timezone.now() - timedelta(days=1)).isoformat()}).json()


@pytest.mark.parametrize(("more", "turns", "not_called"), [({}, 16, 40), ({"budgets": {"tool_calls": 9}}, 56, 0)])
def test_only_the_turns_that_a_clause_judged_count_towards_compliance(project, api, member, more, turns, not_called):
    register(project, contracts_from(desk_document(LOOK_FIRST, **more)), backfill=True)
    runs = [[renewed()]] * 6 + [[looked_up(), renewed()]] * 10 + [[looked_up()]] * 40
    store(project, *(span for n, calls in enumerate(runs) for span in recent(calls, conversation=f"t{n}")))
    row = desk_health(api)
    assert (row["turns"], row["not_called_turns"], row["unchecked_turns"]) == (turns, not_called, 0)
    assert (row["compliance"], row["state"]) == ((turns - 6) / turns, "below_objective")
    assert tried(api, desk_document(LOOK_FIRST, **more))["kept"] == turns - 6
    [shown] = (reader := member()).get("/p/shop/health").context["rows"]
    assert reader.get(shown.turns_url()).context["page"].paginator.count == turns
    assert reader.get(shown.not_called_url()).context["page"].paginator.count == not_called


@pytest.mark.parametrize(("name", "is_misspelt"), [("renew_loan", False), ("renew_lone", True)])
def test_a_contract_whose_tools_nobody_called_is_not_healthy(project, api, member, name, is_misspelt):
    register(project, contracts_from(desk_document(LOOK_FIRST | {"tool": name})), backfill=True)
    talks = [recent([looked_up()], conversation=f"t{n}") for n in range(30)]
    long_ago = desk_runs([looked_up(), renewed()], zero_ns=time.time_ns() - 3 * 86_400 * 10**9)
    store(project, *(span for spans in talks + long_ago for span in spans))
    row = desk_health(api)
    assert (row["turns"], row["compliance"], row["state"]) == (0, None, "too_little_data")
    assert row["summary"].startswith("No turn called a tool of its conduct.")
    assert ("Check the spelling" in row["summary"]) is is_misspelt
    chain = api.get(f"/api/v1/runs/{talks[0][0].trace_id}/chain").json()
    assert ([check["state"] for check in chain["checks"]], "1 clause of" in str(chain)) == (["not_called"], False)


def test_faults_found_elsewhere_are_weighed_against_the_turns_that_called_no_tool_too(project, api):
    register(project, contracts_from(desk_document(LOOK_FIRST)), backfill=True)
    talks = [recent([looked_up()], conversation=f"t{n}") for n in range(40)]
    talks.append(recent([looked_up(), renewed()]))
    store(project, *(span for spans in talks for span in spans), *(report(spans[0], "desk") for spans in talks[:3]))
    row = desk_health(api)
    assert (row["turns"], row["violated_turns"], row["compliance_is_ceiling"]) == (41, 3, True)


def test_stored_turns_can_page_so_the_editor_judges_them_only_when_asked(project, member):
    talks = [recent([renewed()], conversation=f"t{n}") for n in range(4)]
    arrive(project, *(span for spans in talks for span in spans), *(outcome(spans[0]) for spans in talks))
    admin, form = member(Role.ADMIN), {"text": json.dumps(desk_document(LOOK_FIRST))}
    page = admin.post(reverse("contracts:try", args=["shop"]), form | {"backtest": "1"}).text
    assert 'name="backfill" aria-describedby="backfill-help">' in page
    assert "can page" in page
    for asked, paged in (({}, 0), ({"backfill": "on"}, 1)):
        admin.post(reverse("contracts:edit", args=["shop"]), form | asked)
        digest_waiting()
        tick(60)
        assert project.incidents.filter(contract="desk").exclude(paged_at=None).count() == paged
