import pytest

from attribution.investigations import views
from attribution.investigations.models import Investigator
from attribution.investigations.project_model import endpoint_of
from attribution.investigations.runner import work_through
from attribution.projects.models import Role
from tests.support.refunds import refund
from tests.support.storing import store

SETTINGS = "/p/shop/settings/investigator"
TYPED = {"protocol": "openai", "model": "own", "key": "typed-key", "enabled": "on", "sample_percent": 0}
TYPED |= {"daily_tokens": 100_000, "case_chars": 50_000}


def test_a_key_is_sealed_and_goes_only_to_its_own_address(member, project, model, settings):
    settings.OUTBOUND_ALLOW, admin = ["127.0.0.1"], member()
    page = admin.post(SETTINGS, TYPED | {"url": f"{model.url}/chat/completions", "test": ""}, follow=True).text
    assert "The model answered." in page
    assert model.requests[0].headers["authorization"] == "Bearer typed-key"
    assert "typed-key" not in f"{page}{Investigator.objects.values()}{project.audit_entries.values()}"
    admin.post(SETTINGS, TYPED | {"url": model.url, "key": ""})
    assert endpoint_of(project).key == "typed-key"
    admin.post(SETTINGS, TYPED | {"url": f"{model.url}/other", "key": ""})
    assert endpoint_of(project).key == ""


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, "BACKTRAIL_OUTBOUND_ALLOW"),
        ({"url": "ftp://127.0.0.1"}, "starts with"),
        ({"url": "http://[oops"}, "starts with"),
        ({"url": "http://me:secret@127.0.0.1"}, "belongs in the key"),
        ({"url": ""}, "Give the model"),
        ({"url": "", "key": "clé"}, "no key has"),
    ],
)
def test_a_bad_address_or_key_is_refused(member, model, change, said):
    assert said in member().post(SETTINGS, TYPED | {"url": model.url} | change).text
    assert not Investigator.objects.exists()


def test_the_button_shows_progress_and_then_reloads(member, project, chat, model):
    assert member(Role.VIEWER).post(f"{chat.page}/investigation").status_code == 403
    responder = member(Role.RESPONDER)
    assert "Waiting for its turn" in responder.post(f"{chat.page}/investigation", follow=True).text
    progress = f"/p/shop/investigations/{project.investigations.get().pk}/progress"
    assert "HX-Refresh" not in responder.get(progress).headers
    project.prices.create(model="judge-1", input_price=1000, output_price=3000)
    work_through(project.id)
    assert responder.get(progress).headers["HX-Refresh"] == "true"
    assert "1 likely fault" in responder.get(chat.page).text
    assert "$1.20" in responder.get("/p/shop/investigations").text
    assert "not asked again" in responder.post(f"{chat.page}/investigation", follow=True).text


def test_the_offer_of_a_model_stands_below_the_incident_and_the_question(member, project):
    spans = refund(8425.0).spans
    store(project, *spans)
    page = member().get(f"/p/shop/runs/{spans[0].trace_id}").text
    assert page.index('aria-label="Incident"') < page.index("Was the result right?") < page.index('id="investigation"')


def test_a_refused_form_asks_for_the_key_again(member, model, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    for fault in ({"sample_percent": 200}, {"model": ""}):
        page = member().post(SETTINGS, TYPED | {"url": model.url} | fault).text
        assert "Enter the key again" in page
        assert "typed-key" not in page


def test_a_near_miss_is_not_rounded_to_always_right(member, monkeypatch):
    monkeypatch.setattr(views, "reviews_by_author", lambda *_: {"judge-1": (299, 300)})
    assert "99.7%" in member().get("/p/shop/investigations").text
