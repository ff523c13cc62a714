import html
import json
import re

import pytest
from django.urls import reverse
from django.utils import timezone

from attribution.drift.evaluation import evaluate
from attribution.drift.models import Series, Watch
from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
from attribution.trace_store import clickhouse
from tests.support.histories import evaluated, scored_turns
from tests.support.storing import store

WORKER = "<b>scorer</b>"


@pytest.fixture
def series(project):
    store(project, *scored_turns(WORKER, count=300, changed=range(250, 300)))
    return evaluated(project, WORKER)


def figures(page):
    return [json.loads(html.unescape(text)) for text in re.findall(r'data-figure="([^"]*)"', page.text)]


def test_the_pages_show_the_drift_with_its_change_and_keep_names_as_text(series, member):
    client, score = member(Role.VIEWER), series["score"]
    digest_waiting()
    page = client.get(score.get_absolute_url())
    chart, distributions = figures(page)
    assert {"Expected", "Value", "Outside the band", "Traffic"} <= {trace["name"] for trace in chart["data"]}
    assert {"drift began", "model m2", "policy p2"} == {note["text"] for note in chart["layout"]["annotations"]}
    assert chart["dragUrl"].startswith("/p/shop/runs?worker=")
    assert [trace["name"] for trace in distributions["data"]] == ["Before", "After"]
    assert "Accept as normal" not in page.text
    for shown in (page, client.get("/p/shop/drift"), client.get("/p/shop/health")):
        assert html.escape(score.description) in shown.text
        assert WORKER not in shown.text
    for other in series.values():
        for query in ("", "?track=2", "?track=x&range=15m", "?from=2020-01-01&to=2020-02-01", "?range=90d"):
            assert client.get(other.get_absolute_url() + query).status_code == 200


def test_only_a_responder_mutes_and_accepts(series, member):
    url = series["score"].get_absolute_url()
    assert member(Role.VIEWER).post(f"{url}/accept").status_code == 403
    client = member(Role.RESPONDER)
    assert "Unmute" in client.post(f"{url}/mute", {"muted": "true"}, follow=True).text
    assert "Drifting</" not in client.get("/p/shop/health").text
    page = client.post(f"{url}/accept", follow=True)
    assert "100 more turns needed" in page.text
    assert "no change to accept" in client.post(f"{url}/accept", follow=True).text


def test_the_api_lists_mutes_and_accepts_the_series_of_its_own_project(series, project, make_project, api):
    (row,) = api.get("/api/v1/drift", {"worker": WORKER, "state": "drifting"}).json()["results"]
    assert (row["field"], row["suspect_change"]["from"], row["suspect_change"]["to"]) == ("score", "m1", "m2")
    assert row["window_seconds"] > 0
    path = f"/api/v1/drift/{row['id']}"
    assert api.patch(path, {"muted": True}, "application/json").json()["muted"] is True
    assert api.post(f"{path}/accept").json()["state"] == "learning"
    assert api.post(f"{path}/accept").status_code == api.get("/api/v1/drift?state=odd").status_code == 400
    store(other := make_project("other"), *scored_turns(count=5))
    assert api.get(f"/api/v1/drift/{evaluated(other)['score'].pk}").status_code == 404


def traces(page):
    return {trace["name"] for figure in figures(page) for trace in figure["data"]}


def delete_turns(project, condition="true"):
    clickhouse().command(
        f"""INSERT INTO turn_values SELECT * REPLACE (digested_ns + 1 AS digested_ns, 1 AS deleted) FROM turn_values
        WHERE project_id = {project.id} AND {condition}"""
    )
    evaluate(Watch.objects.get(), timezone.now())


def test_a_violation_rate_that_no_contract_judged_is_not_drawn_as_zero(series, member):
    assert traces(member().get(series["$violation_rate"].get_absolute_url())) == {"Traffic"}


def test_a_drift_whose_past_is_gone_has_no_expected_band(series, project, member):
    delete_turns(project, "combination LIKE '%m1%'")
    store(project, *scored_turns(WORKER, count=150, days=0.5, changed=range(150)))
    assert evaluated(project, WORKER)["score"].changed_at
    page = member().get(series["score"].get_absolute_url())
    assert traces(page) == {"Turns", "Value", "Traffic"}
    assert "Outside the band" not in page.text


@pytest.mark.parametrize("through", ["page", "api"])
def test_a_drift_can_be_accepted_after_all_of_its_turns_are_gone(series, project, member, api, through):
    delete_turns(project)
    path = f"drift/{series['score'].pk}/accept"
    if through == "page":
        assert member().post(f"/p/shop/{path}").url == "/p/shop/drift"
    else:
        assert api.post(f"/api/v1/{path}").json()["state"] == "learning"
    assert not Series.objects.exists()


def test_muting_and_accepting_keep_the_range(series, member):
    client, url = member(), series["score"].get_absolute_url()
    for action in re.findall(rf'action="({url}/[^"]*)"', client.get(url, {"range": "7d"}).text):
        assert client.post(action).url == f"{url}?range=7d"


def test_a_series_leads_to_its_own_environment_alone(project, member):
    staging = scored_turns(count=300, changed=range(250, 300))
    for span in staging:
        span.resource = {"deployment.environment.name": "staging"}
    store(project, *staging, *scored_turns(count=5))
    evaluated(project)
    client, scores = member(), Series.objects.filter(field="score")
    page = client.get(scores.get(environment="staging").get_absolute_url(), {"env": "other"})
    assert ["env=staging" in url for url in re.findall(r'href="/p/shop/lineage/[^"]*"', page.text)] == [True] * 2
    page = client.get(scores.get(environment="").get_absolute_url(), {"range": "7d"})
    assert client.get(page.context["runs_url"]).context["volume"].runs == 5


def test_an_agents_page_says_no_drift_only_of_series_that_could_show_one(series, project, member):
    client = member()

    def said(worker):
        return client.get(reverse("health:worker", args=["shop"]), {"worker": worker, "range": "7d"}).text

    store(project, *scored_turns("new", count=5))
    assert "not watched yet" in said("new")
    evaluated(project)
    assert "still learning" in said("new")
    Series.objects.filter(state="drifting").update(muted=True)
    assert "Only muted series are drifting" in said(WORKER)
    Series.objects.filter(state="drifting").delete()
    assert "No drift has been found" in said(WORKER)


def test_the_list_shows_a_filter_that_matches_nothing(series, member):
    client = member()
    assert '<option value="nobody" selected>' in client.get("/p/shop/drift?worker=nobody").text
    assert "There is no state “odd”" in client.get("/p/shop/drift?state=odd").text
