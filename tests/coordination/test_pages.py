import json
import time

import pytest

from attribution.projects.models import Role
from tests.support.coordinated import SCENARIOS, Crew
from tests.support.spans import agent, workflow
from tests.support.storing import store, table

MARKUP = "<img src=x onerror=alert(1)>"


def recently():
    return time.time_ns() - 120 * 10**9


def test_the_overview_shows_flags_the_heat_map_boundaries_and_handoffs(project, member):
    crews = [build(True, zero_ns=recently()) for build in SCENARIOS.values()]
    store(project, *(span for crew in crews for span in crew.spans))
    client = member(Role.VIEWER)
    context = client.get("/p/shop/coordination").context
    assert (context["runs"], context["flagged"]) == (25, 23)  # Two of the flags need a contract.
    ((_, _, faults, heat_map),) = context["heat_maps"]
    assert {(fault.subtask, fault.status): fault.by_agent for fault in faults} == {
        ("permit", "dropped"): {"clerk": 1},
        ("tickets", "twice"): {"seller": 1},
        ("venue", "twice"): {"scout": 1, "second_scout": 1},
    }
    assert [sum(row) for row in heat_map.spec["data"][0]["z"]] == [1, 1, 1]
    rates = {(b.sender, b.receiver): (b.duplicate_rate, b.p50_ms) for b in context["boundaries"]}
    assert rates == {("chief", "seller"): (0.5, None), ("scout", "printer"): (0, 1000)}
    assert context["failed_handoffs"] == 3
    for crew in crews:
        assert client.get(f"/p/shop/runs/{crew.chief.trace_id}").status_code == 200


@pytest.mark.parametrize("query", [{"env": "elsewhere"}, {"workflow": "other"}, {"range": "1h"}])
def test_the_overview_follows_its_filters(project, member, query):
    store(project, *SCENARIOS["stall"](True, zero_ns=recently() - 7200 * 10**9).spans)
    client = member()
    assert client.get("/p/shop/coordination").context["flag_count"] == 1
    assert client.get("/p/shop/coordination", query).context["flag_count"] == 0


def test_a_runs_page_shows_both_sides_of_a_disagreement(project, member):
    crew = Crew(result="We have 900 seats.")
    crew.state_fact(crew.work("scout"), 1400)
    crew.state_fact(crew.work("seller"), 900, source="cache")
    store(project, *crew.spans)
    page = member().get(f"/p/shop/runs/{crew.chief.trace_id}").text
    assert page.index("Should win by authority") < page.index("Used by the run")


def test_names_stay_text(project, member):
    crew = Crew(MARKUP, f"{MARKUP}2", zero_ns=recently())
    crew.work(MARKUP, MARKUP, state="HUMAN_REQUIRED", output=MARKUP, attributes={"messaging.message.id": "m"})
    store(project, *crew.spans)
    client = member()
    for path in ("coordination", "waiting", f"runs/{crew.chief.trace_id}"):
        page = client.get(f"/p/shop/{path}").text
        assert "&lt;img" in page
        assert MARKUP not in page


def test_a_responder_can_mark_a_task_as_dealt_with_and_a_viewer_cannot(project, member):
    crew = Crew()
    turn = crew.work("payer", "deposit", state="WAITING_FOR_INPUT")
    store(project, *crew.spans)
    form, responder = {"run_id": turn.trace_id, "span_id": turn.span_id, "task": "deposit"}, member(Role.RESPONDER)
    assert member(Role.VIEWER).post("/p/shop/waiting", form).status_code == 403
    assert "No task is waiting" in responder.post("/p/shop/waiting", form, follow=True).text
    assert "by responder" in responder.get("/p/shop/waiting?show=dealt").text


def test_the_saved_replan_limit_applies_to_the_digest(project, member):
    assert member().post("/p/shop/settings/coordination", {"replan_limit": 1, "sources": ""}).status_code == 302
    store(project, *SCENARIOS["replan_loop"](False).spans)
    assert table(project, "flags", "kind") == [{"kind": "replan_loop"}]


def test_the_run_list_exports_what_it_shows(project, member):
    faulty, healthy = (SCENARIOS["stall"](faulty, zero_ns=recently()) for faulty in (True, False))
    store(project, *faulty.spans, *healthy.spans)
    client, link = member(Role.VIEWER), "/p/shop/coordination/trajectories?flag=stall"
    assert f'href="{link}"' in client.get("/p/shop/runs?flag=stall").text
    assert [json.loads(line)["trajectory_id"] for line in client.get(link).streaming_content] == [faulty.chief.trace_id]


def test_every_workflow_with_a_dropped_subtask_is_shown(project, member):
    for number in range(8):
        plan = json.dumps([{"id": "permit", "assignee": "clerk"}])
        root = workflow(f"flow-{number}", zero_ns=recently())
        lead = agent("lead", root, attributes={"task.plan": plan}, output="Done")
        store(project, root, lead, agent("scout", lead, at=10, attributes={"task.id": "venue"}))
    context = member().get("/p/shop/coordination").context
    shown = [name for name, *_ in (*context["heat_maps"], *context["other_workflows"])]
    assert shown == [f"flow-{number}" for number in range(8)]


def test_a_handoff_with_no_score_is_not_counted_as_one_that_met_its_marks(project, member):
    crew, client = Crew(zero_ns=recently()), member()
    crew.hand_off(crew.work("scout"))
    store(project, *crew.spans)
    page = client.get("/p/shop/coordination").text
    assert '–</span><span class="stat-note">of 0 scored' in page
    assert 'data-label="Miss a mark">–<' in page
