import re

from tests.support.processes import wait_for
from tests.support.server import Server, migrated


def test_serve_with_demo_shows_a_chain_in_a_project_of_its_own(tmp_path):
    with Server(migrated(tmp_path), "--demo") as server:
        browser = server.set_up_admin()

        def listed_run():
            page = browser.get(
                "/p/demo/runs", params={"root": "route_agent", "contract": "route-plan", "violation": "any"}
            ).raise_for_status()
            return re.search(r'href="(/p/demo/runs/[0-9a-f]{32})', page.text)

        page = browser.get(wait_for(listed_run, 120)[1]).text
        assert "route_agent broke route-plan" in re.sub(r"<[^>]+>", "", page)
        assert "Simulated data" in page
        assert server.get("/api/v1/status")["spans"] == 0
        assert "Traceback" not in server.output
