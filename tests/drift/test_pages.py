import html
import json
import re

import pytest

from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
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
