import json
import time

import pytest

from attribution.projects.models import Role
from tests.support.conduct import ONLY_OPEN_LOANS, desk_runs, looked_up, renewed
from tests.support.storing import store

URL, PAGE = "/api/v1/policy-drafts?worker=desk", "/p/shop/investigations/draft?worker=desk"
SOUND = ONLY_OPEN_LOANS | {"description": "Renew only loans that are open."}


@pytest.fixture(autouse=True)
def turns(project):
    runs = desk_runs([looked_up(), renewed()], [looked_up("lost"), renewed()], zero_ns=time.time_ns() - 10**12)
    policy = [{"type": "text", "content": "You help readers.\nRenew only loans that are *open*."}]
    for run in runs:
        run[1].attributes["gen_ai.system_instructions"] = json.dumps(policy)
    store(project, *runs[0], *runs[1])


def saying(*clauses):
    return f"Here they are:\n```json\n{json.dumps({'clauses': clauses})}\n```"


def test_a_model_s_clauses_are_checked_mended_once_and_back_tested(api, model):
    invented = SOUND | {"name": "invented", "description": "Never renew on Sundays.\nversion: 9"}
    unknown = SOUND | {"name": "unknown", "tool": "burn_book"}
    model.said = [saying(SOUND | {"require": "loan.state.lower() == 'open'"}), saying(SOUND, invented, unknown, 7)]
    draft = api.post(URL).json()
    asked, mended = (document["messages"][-1]["content"] for document in model.documents)
    assert all(text in asked for text in ("Renew only loans", "## get_loan", '"state": "open"'))
    assert "loan.state.lower is not a function" in mended
    assert [clause["name"] for clause in draft["contract"]["conduct"]] == [SOUND["name"]]
    notes = ("kept in 1 turns, unchecked in 0, broken in 1.", "not copied from the policy", 'no tool "burn_book"')
    assert all(note in draft["yaml"] for note in notes)
    assert api.post("/api/v1/contracts", draft["yaml"], content_type="application/yaml").status_code == 201


def test_without_a_model_or_its_answer_the_reason_is_given(api, member):
    reply = api.post(URL)
    assert (reply.status_code, reply.json()["detail"][:18]) == (424, "No model is set up")
    assert member().post(PAGE).headers["HX-Retarget"] == "#policy-problem"


def test_only_an_admin_s_click_asks_the_model(member, model):
    model.said, admin, viewer = [saying(SOUND)], member(), member(Role.VIEWER)
    pages = (one.get("/p/shop/contracts/-/draft?worker=desk", HTTP_HX_REQUEST="true").text for one in (admin, viewer))
    assert ["Draft from the policy" in page for page in pages] == [True, False]
    assert (viewer.post(PAGE).status_code, model.requests) == (403, [])
    assert SOUND["name"] in admin.post(PAGE).text
