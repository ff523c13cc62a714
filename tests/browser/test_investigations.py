import time

from playwright.sync_api import expect

from tests.support.investigated import FINDING, REASON, ModelService, library_chat, reply


def test_an_investigation_shows_progress_holds_up_no_digest_and_updates_the_page(page, server):
    with ModelService(reply(FINDING)) as model:
        page.goto("/p/default/settings/investigator")
        page.get_by_label("Address").fill(model.url)
        page.get_by_label("Model", exact=True).fill("judge-1")
        page.get_by_role("button", name="Save and test").click()
        expect(page.get_by_text("The model answered.")).to_be_visible()

        model.gate.clear()
        server.send((chat := library_chat(time.time_ns() - 60 * 10**9)).records)
        page.goto(f"/p/default/runs/{chat.last.trace_id}")
        page.get_by_role("button", name="Investigate").click()
        expect(page.get_by_text("judge-1 is reading 4 steps")).to_be_visible()
        server.send(library_chat(time.time_ns() - 60 * 10**9).records)
        server.settle()

        model.gate.set()
        expect(page.get_by_role("heading", name=f"Likely root, says judge-1: {REASON}")).to_be_visible()
