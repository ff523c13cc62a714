from tests.support.exchanges import exchange
from tests.support.storing import store


def test_a_failure_that_a_tool_only_reports_counts_as_an_error(api, project):
    sent = exchange(0, "Where is it?", ("track", {}, "Error: no such parcel"), answer="I could not find it.")
    store(project, *sent.spans)
    [run] = api.get("/api/v1/runs?has=errors").json()["results"]
    assert run["error_count"] == 1
