"""Walks every route of every app, so that a new page or API view is covered without a test of its own."""

import re
import uuid

import pytest
from django.contrib.auth.models import User
from django.test import Client

from attribution.projects import keys
from attribution.projects.models import Membership, Role, Scope
from attribution.web import plotly_script
from tests.support.routes import routes

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
# Each is open on purpose, and guards itself where it needs to.
OPEN_ROUTES = {
    "healthz",
    plotly_script.ROUTE,
    "login",
    "login/oidc",
    "login/oidc/callback",
    "logout",
    "setup/<slug:token>",
    "join/<slug:token>",
}
SAMPLES = {"int": "1", "uuid": str(uuid.UUID(int=1))}


def answers(client, *prefixes, methods=METHODS):
    """(method, path) → response, for every guarded route under the prefixes."""
    found = {}
    for route in routes():
        if route.startswith(prefixes) and route not in OPEN_ROUTES:
            path = re.sub(
                r"<(\w+)[^>]*>", lambda part: SAMPLES.get(part[1], "a" * 32), route.replace("<slug:project>", "shop")
            )
            found |= {(method, path): client.generic(method, f"/{path}") for method in methods}
    assert found
    return found


def other_than(found, *statuses):
    return {request: answer.status_code for request, answer in found.items() if answer.status_code not in statuses}


def with_key(project, scope):
    return Client(headers={"Authorization": f"Bearer {keys.issue(project, 'test', scope)[1]}"})


def test_nothing_opens_without_a_login_or_a_key(project, client):
    found = answers(client, "")
    assert other_than(found, 302, 401, 405) == {}
    assert all(answer.url.startswith("/login?next=") for answer in found.values() if answer.status_code == 302)


def test_a_key_opens_no_page(api):
    assert other_than(answers(api, "p/"), 302) == {}


def test_a_login_opens_no_api_route(member):
    assert other_than(answers(member(Role.ADMIN), "api/"), 401) == {}


def test_the_admin_of_another_project_finds_no_page(project, make_project, client):
    outsider = User.objects.create_user("outsider")
    Membership.objects.create(project=make_project("other"), user=outsider, role=Role.ADMIN)
    client.force_login(outsider)
    assert other_than(answers(client, "p/"), 404) == {}


def test_an_ingest_key_reads_nothing(project):
    assert other_than(answers(with_key(project, Scope.INGEST), "api/", methods=["GET"]), 403, 405) == {}


def test_a_read_key_changes_nothing(project):
    assert other_than(answers(with_key(project, Scope.READ), "api/", "v1/", methods=METHODS[1:]), 403, 405) == {}


def test_a_viewer_changes_no_setting(member):
    assert other_than(answers(member(Role.VIEWER), "p/<slug:project>/settings", methods=["POST"]), 403) == {}


@pytest.mark.parametrize("slug", ["shop", "unknown"])
def test_a_visitor_cannot_tell_which_projects_exist(project, client, slug):
    assert client.get(f"/p/{slug}/settings?range=1h").url == f"/login?next=/p/{slug}/settings%3Frange%3D1h"


def test_ids_of_another_project_are_not_found(make_project, member, api):
    other = make_project("other")
    key, secret = keys.issue(other, "theirs", Scope.READ)
    membership = Membership.objects.create(project=other, user=User.objects.create_user("them"), role=Role.VIEWER)
    admin = member(Role.ADMIN)
    assert admin.post(f"/p/shop/settings/keys/{key.id}/revoke").status_code == 404
    assert admin.post(f"/p/shop/settings/members/{membership.id}", {"role": "admin"}).status_code == 404
    assert api.delete(f"/api/v1/keys/{key.id}").status_code == 404
    assert "theirs" not in api.get("/api/v1/keys").text
    assert keys.authenticate(f"Bearer {secret}") == key
