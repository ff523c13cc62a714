import html
import re

from attribution.maintenance import erasing_copies
from attribution.maintenance.models import Deletion, Subject
from attribution.projects.models import Role


def test_a_saved_view_reaches_every_member_and_the_api(project, member, api):
    responder, viewer = member(Role.RESPONDER), member(Role.VIEWER)
    address, form = "/p/shop/explore/views?measure=cost&by=user&range=7d&page=3", {"name": "Spend", "page": "explore"}
    assert viewer.post(address, form).status_code == 403
    assert responder.post(address, form).url == "/p/shop/explore?measure=cost&by=user&range=7d"
    assert "Choose another name" in responder.post(address, form, follow=True).text
    assert "/p/shop/explore?measure=cost&amp;by=user&amp;range=7d" in viewer.get("/p/shop/explore").text
    (saved,) = api.get("/api/v1/views").json()["results"]
    assert saved["parameters"] == {"measure": "cost", "by": "user", "range": "7d"}
    assert responder.post(f"/p/shop/explore/views/{saved['id']}/remove").status_code == 302
    assert not project.saved_views.exists()


def test_the_api_saves_only_what_the_page_takes(api):
    def save(**parameters):
        return api.post("/api/v1/views", {"name": "Slow", "page": "runs", "parameters": parameters}, "application/json")

    assert "takes no measure" in save(measure="cost").json()["detail"]
    saved = save(sort="-duration_ms").json()
    assert saved["url"].endswith("/p/shop/runs?sort=-duration_ms")
    assert api.delete(f"/api/v1/views/{saved['id']}").status_code == 204


def test_deleting_a_user_removes_the_views_that_name_them(project):
    for name, user in (("Hers", "ann-41"), ("His", "ann-412")):
        project.saved_views.create(name=name, page="runs", parameters={"user": user})
    erasing_copies.forget(Deletion(project_id=project.id, subject=Subject.USER, value="ann-41"))
    assert [view.name for view in project.saved_views.all()] == ["His"]


def test_removing_a_view_leaves_the_reader_on_their_own_page(project, member):
    project.saved_views.create(name="Slow", page="runs", parameters={"sort": "-duration_ms"})
    client, address = member(), "/p/shop/explore?measure=cost&range=7d"
    [action] = re.findall(r'action="([^"]*/remove[^"]*)"', client.get(address).text)
    assert client.post(html.unescape(action), {"page": "explore"}).url == address
