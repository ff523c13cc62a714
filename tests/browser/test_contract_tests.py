import json
import subprocess
import time

from playwright.sync_api import expect

from tests.support.contracts import document, quote_run
from tests.support.processes import wait_for
from tests.support.server import PROGRAM, clean_environment
from tests.support.spans import records
from tests.support.workers import http_worker


def test_a_case_fails_until_the_worker_is_mended(page, server, tmp_path):
    terms = document(id="replayed", worker="Replayed Pricing", idempotent=True, effective_from="2020-01-01")
    server.post("/api/v1/contracts", terms)
    server.send(records(*quote_run(-3, worker="replayed_pricing", zero_ns=time.time_ns() - 30 * 10**9)))
    wait_for(lambda: server.get("/api/v1/incidents", contract_id="replayed")["results"])
    page.goto(server.get("/api/v1/incidents", contract_id="replayed")["results"][0]["url"])
    page.get_by_role("link", name="Make a test case").click()
    expect(page.locator("#bad-run .badge")).to_have_text("Fails, as it should")
    page.get_by_role("button", name="Save the case").click()
    expect(page.locator("#test-case .badge")).to_have_text("Not run")

    def run(*arguments, **changes):
        (tmp_path / "contract.json").write_text(json.dumps(terms | changes))
        line = [PROGRAM, "contracts", "test", tmp_path, "--worker", f"replayed-pricing={worker.url}", *arguments]
        access = clean_environment(BACKTRAIL_URL=server.url, BACKTRAIL_API_KEY=server.key)
        return subprocess.run(line, env=access, capture_output=True, text=True, check=False)

    with http_worker(None) as worker:
        assert "not idempotent" in run(idempotent=False).stdout
        assert worker.inputs == []
        for amount, code, word in ((-3, 1, "Failed"), (3, 0, "Passed")):
            worker.answer = lambda _, amount=amount: {"amount": amount}
            assert run("--send").returncode == code
            page.reload()
            expect(page.locator("#test-case .badge")).to_have_text(word)
        assert worker.inputs == [{"order": "R-7"}] * 2

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("link", name="Make a test case")).to_be_visible()
