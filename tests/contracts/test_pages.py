from attribution.contracts.registry import register
from attribution.projects.models import Role
from attribution.runs.digest import digest_waiting
from ingest.records import VIOLATION_EVENT
from tests.support.contracts import contract, quote_run
from tests.support.spans import event
from tests.support.storing import store

PAGES = "/p/shop/contracts"
TEXT = "id: quote\nversion: 1\nworker: pricing\n"
MARKUP = "<img src=x>"


def test_a_contract_page_shows_its_terms_and_marks_breaking_changes(project, member):
    schema = {"properties": {MARKUP: {"enum": [MARKUP], "description": MARKUP}}}
    intent = [{"layer": "task", "value": MARKUP, "items": MARKUP}]
    second = contract(version=2, owner=MARKUP, intent_stack=intent, obligation={"schema": schema}, remedy=["retry"])
    register(project, [contract(), second])
    viewer = member(Role.VIEWER)
    page = viewer.get(f"{PAGES}/quote").text
    assert all(text in page for text in ("Changes from v1 to v2", "Breaking", "Retry up to 2 times", "one of &lt;img"))
    assert MARKUP not in page + viewer.get(PAGES).text
    assert "at least 0" in viewer.get(f"{PAGES}/quote?version=1").text
    assert viewer.get(f"{PAGES}/quote?version=9").status_code == 404


def test_a_contract_that_was_only_reported_has_a_page(project, member):
    run = quote_run()
    fields = {"contract_id": "team/quote", "worker_id": "pricing", "violation_type": "obligation_fail"}
    store(project, *run, event(VIOLATION_EVENT, run[1], fields))
    assert "not registered" in member().get(f"{PAGES}/team/quote").text
    assert member().get(f"{PAGES}/never").status_code == 404


def test_anyone_may_try_a_contract_but_only_an_admin_saves_it(project, member):
    responder = member(Role.RESPONDER)
    assert "Only an admin" in responder.post(f"{PAGES}/-/try", {"text": TEXT, "backtest": 1}).text
    assert responder.post(f"{PAGES}/-/edit", {"text": TEXT}).status_code == 403
    assert member().post(f"{PAGES}/-/edit", {"text": TEXT}).status_code == 302
    assert responder.post(f"{PAGES}/-/backfill?contract=quote&version=1").status_code == 403


def test_a_refused_save_keeps_the_text(project, member):
    register(project, [contract()])
    page = member().post(f"{PAGES}/-/edit", {"text": TEXT + "# my note"}).text
    assert "# my note" in page
    assert "register this as version 2" in page


def test_the_editor_starts_from_a_valid_contract(project, member):
    register(project, [contract()])
    for query in ("", "?contract=quote"):
        text = member().get(f"{PAGES}/-/edit{query}").context["text"]
        assert "The contract is valid" in member().post(f"{PAGES}/-/try", {"text": text}).text


def test_a_backfill_shows_its_progress_until_it_ends(project, member):
    store(project, *quote_run(), *quote_run())
    register(project, [contract()])
    admin, url = member(), f"{PAGES}/-/backfill?contract=quote&version=1"
    assert "0 of 2 traces done" in admin.post(url, follow=True).text
    digest_waiting()
    assert admin.get(url).headers["HX-Refresh"] == "true"


def test_a_run_page_shows_the_clause_the_intent_and_the_remedy(project, member):
    register(project, [contract(intent_stack=[{"layer": "business", "value": "Be fair"}])], backfill=True)
    store(project, *(run := quote_run(-4)))
    page = member().get(f"/p/shop/runs/{run[0].trace_id}").text
    assert all(text in page for text in ("obligation.schema", "Be fair", "No remedy was seen to run."))


def test_a_long_list_is_paged(project, member):
    register(project, [contract(id=f"c{number}") for number in range(101)])
    pages = [member().get(PAGES, {"page": number}).text for number in (1, 2)]
    assert [page.count('class="contract-parts"') for page in pages] == [100, 1]
    assert 'rel="next"' in pages[0]
