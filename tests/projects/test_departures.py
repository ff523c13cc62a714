"""What stays and what goes when a member or a project does."""

import time
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from attribution.incidents import actions
from attribution.incidents.conditions import Condition, open_condition
from attribution.projects.models import Membership, Project, Role
from attribution.sources import folder
from tests.support.otlp import as_json, sent_span, stored_names, traces_document

SETTINGS = "/p/shop/settings"


@pytest.fixture
def leaver(member):
    return member(Role.ADMIN)


def make_key(admin, scope):
    secret = admin.post(f"{SETTINGS}/keys", {"name": f"{scope} key", "scope": scope}).context["issued"]["secret"]
    return Client(headers={"Authorization": f"Bearer {secret}"})


def change_leaver(admin, **form):
    membership = Membership.objects.get(user__username="admin-0")
    return admin.post(f"{SETTINGS}/members/{membership.pk}", {"role": "admin", **form}, follow=True)


def works(key):
    return key.get("/api/v1/project").status_code != 401


@pytest.mark.parametrize(
    ("form", "still_working"),
    [
        ({"remove": ""}, [False, False, False]),
        ({"remove": "", "keep_keys": "on"}, [True, True, True]),
        ({"role": "viewer"}, [False, False, True]),
        ({"role": "admin"}, [True, True, True]),
    ],
)
def test_keys_go_with_their_authors_role_unless_they_are_kept(form, still_working, leaver, member):
    admin, own, ingest = member(), make_key(leaver, "admin"), make_key(leaver, "ingest")
    made = own.post("/api/v1/keys", {"name": "spare", "scope": "admin"}, "application/json").json()
    spare, others = Client(headers={"Authorization": f"Bearer {made['secret']}"}), make_key(admin, "admin")
    assert "Keep their 3 keys" in admin.get(f"{SETTINGS}/members").text
    page = change_leaver(admin, **form).text
    assert [works(key) for key in (own, spare, ingest)] == still_working
    assert ("These keys are revoked: admin key" in page) != still_working[0]
    listed = others.get("/api/v1/keys").json()["results"]
    assert [key["created_by"] for key in listed] == ["admin-0", "admin-0", "admin-0", "admin-1"]
    assert ("has left" in admin.get(f"{SETTINGS}/keys").text) == ("remove" in form)


@pytest.mark.parametrize(
    ("form", "stays"), [({"remove": ""}, False), ({"role": "viewer"}, False), ({"role": "responder"}, True)]
)
def test_whoever_can_no_longer_respond_stops_being_an_assignee(form, stays, project, leaver, member):
    incident = open_condition(Condition(project.id, "stall"), "Stalled", "It stalled.", timezone.now())
    actions.assign(incident, "ana", timezone.now(), User.objects.get())
    change_leaver(member(), **form)
    incident.refresh_from_db()
    assert (incident.assignee is not None, incident.entries.last().text == "To nobody.") == (stays, not stays)


def test_a_deleted_project_keeps_its_audit_entries_and_a_namesake_gets_none_of_its_files(
    make_project, client, settings, tmp_path
):
    settings.DATA_DIR = tmp_path
    make_project("default")
    pilot = make_project("pilot")
    client.force_login(User.objects.create_superuser("root"))
    client.post("/p/pilot/settings/keys", {"name": "first of the pilot", "scope": "read"})
    folder.inbox_of(pilot).mkdir(parents=True)
    (folder.inbox_of(pilot) / "old.json").write_bytes(as_json(traces_document(sent_span())))
    client.post("/p/pilot/settings/data/delete-project", {"slug": "pilot"})
    client.post("/projects/new", {"name": "Pilot"})
    namesake = Project.objects.get(name="Pilot")
    folder.scan(time.time() + 60)
    assert (namesake.slug, stored_names(namesake)) == ("pilot-2", [])
    log = client.get("/p/pilot-2/settings/audit", {"q": "Pilot first"}).text
    assert "first of the pilot" in log
    assert "deleted project pilot" in log
    assert [entry.action for entry in namesake.audit_entries.all()] == ["created project"]


def test_an_upgrade_finds_the_authors_of_keys_and_drops_assignees_who_left(project, leaver, member):
    make_key(leaver, "admin").post("/api/v1/keys", {"name": "spare", "scope": "read"}, "application/json")
    project.keys.update(created_by=None)
    member()
    for user in User.objects.all():
        incident = open_condition(Condition(project.id, user.username), "Stalled", "It stalled.", timezone.now())
        actions.assign(incident, "ana", timezone.now(), user)
    Membership.objects.filter(user__username="admin-0").delete()
    import_module("attribution.projects.migrations.0003_earlier_authors_and_deletions").find_authors(apps, None)
    import_module("attribution.incidents.migrations.0003_earlier_assignees_and_expiries").unassign_former_members(
        apps, None
    )
    assert list(project.keys.values_list("created_by__username", flat=True)) == ["admin-0", "admin-0"]
    assert dict(project.incidents.values_list("kind", "assignee__username")) == {"admin-0": None, "admin-1": "admin-1"}
