import html
import re
import shlex

import pytest
from django.test import Client


@pytest.mark.parametrize(
    ("path", "fields", "rows"),
    [
        ("settings/keys", {"name": "ci", "scope": "read"}, "keys"),
        ("settings/members", {"role": "viewer"}, "invitations"),
        ("alerts", {"name": "hook", "url": "http://127.0.0.1:9/hook"}, "channels"),
    ],
)
def test_a_reload_makes_no_second_secret_but_a_new_form_does(project, member, settings, path, fields, rows):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    admin, url = member(), f"/p/shop/{path}"
    page = admin.get(url)
    for made in (1, 2):
        sent = fields | {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', page.text)[1]}
        page = admin.post(url, sent)
        assert "had already been sent" in admin.post(url, sent, follow=True).text
        assert getattr(project, rows).count() == made


@pytest.mark.parametrize(
    ("headers", "destination"),
    [({"Referer": "http://testserver/p/shop/incidents/7?page=2"}, "/p/shop/incidents/7?page=2"), ({}, "/")],
)
def test_an_action_after_the_session_ended_leads_back_to_its_page(project, headers, destination):
    login = Client().post("/p/shop/incidents/7/acknowledge", headers=headers, follow=True)
    assert login.context["next"] == destination
    assert "nothing was changed" in login.text


def test_the_backup_command_names_this_servers_folder_and_address(member, settings, tmp_path):
    (folder := tmp_path / "it's here").mkdir()
    settings.DATA_DIR, settings.PUBLIC_URL = folder, "http://127.0.0.1:8123"
    shown = re.search(r">(backtrail backup[^<]*)<", member().get("/p/shop/settings/data").text)[1]
    assert shlex.split(html.unescape(shown))[2:] == ["--data-dir", str(folder), "--url", "http://127.0.0.1:8123"]
