import subprocess
from datetime import timedelta

import httpx
import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from attribution.projects import login_limits
from attribution.projects.addresses import client_address
from attribution.projects.models import AuditEntry
from tests.support.server import PROGRAM, Server, migrated

PASSWORD = "a long enough phrase"


@pytest.fixture
def ada(db):
    return User.objects.create_user("Ada", password=PASSWORD)


def log_in(client=None, username="Ada", password=PASSWORD, address="192.0.2.1", **fields):
    form = {"username": username, "password": password, **fields}
    return (client or Client()).post("/login", form, REMOTE_ADDR=address)


def test_a_login_goes_on_to_the_page_that_was_wanted(ada, client):
    wanted = "/p/shop/settings?range=1h&environment=a%20b"
    assert client.get(client.get(wanted).url).context["next"] == wanted
    assert log_in(next=wanted).url == wanted


def test_a_login_never_goes_on_to_another_site(ada):
    assert log_in(next="https://elsewhere.invalid/").url == "/"


def test_a_username_may_be_typed_in_any_case(ada):
    assert log_in(username=" aDA ").status_code == 302


def test_logging_out_ends_the_session(ada, client):
    log_in(client)
    assert "no project" in client.get("/").text
    client.post("/logout")
    assert client.get("/").url == "/login?next=/"


def test_a_new_password_ends_the_other_sessions(ada, client):
    elsewhere = Client()
    log_in(client), log_in(elsewhere)
    client.post(
        "/password", {"old_password": PASSWORD, "new_password1": "another phrase", "new_password2": "another phrase"}
    )
    assert (client.get("/").status_code, elsewhere.get("/").status_code) == (200, 302)
    assert log_in(password="another phrase").status_code == 302


def test_repeated_wrong_passwords_block_that_address_but_not_the_owner_elsewhere(ada):
    assert [log_in(username=name, password="wrong").status_code for name in ("Ada", "ADA") * 3] == [200] * 5 + [429]
    blocked = log_in()
    assert blocked.status_code == 429
    assert 0 < int(blocked["Retry-After"]) <= 300
    assert log_in(address="192.0.2.2").status_code == 302


@pytest.mark.parametrize(
    ("name", "address", "allowed"), [("ada", "192.0.2.1", 5), ("ada", "192.0.2.{}", 30), ("user{}", "192.0.2.1", 50)]
)
def test_a_block_ends_when_it_said_it_would(db, name, address, allowed):
    now = timezone.now()

    def wait(number, seconds=0):
        return login_limits.retry_after(name.format(number), address.format(number), now + timedelta(seconds=seconds))

    assert not any(wait(number) for number in range(allowed))
    assert [wait(99), wait(99, 299), wait(99, 300)] == [300, 1, 0]


def test_a_password_typed_as_the_username_is_not_logged(ada):
    log_in(username=PASSWORD), log_in(password="wrong")
    assert [str(entry) for entry in AuditEntry.objects.all()] == ["a visitor gave a wrong password for Ada"]


@pytest.mark.parametrize(("proxies", "expected"), [(0, "192.0.2.3"), (1, "192.0.2.2")])
def test_a_forwarded_address_counts_only_as_far_as_proxies_are_trusted(rf, settings, proxies, expected):
    settings.TRUSTED_PROXIES = proxies
    request = rf.get("/", REMOTE_ADDR="192.0.2.3", headers={"X-Forwarded-For": "192.0.2.1, 192.0.2.2"})
    assert client_address(request) == expected


@pytest.mark.parametrize(
    ("hop", "expected"),
    [
        ("192.0.2.2:50123", "192.0.2.2"),
        *((hop, "2001:db8::1") for hop in ("[2001:db8::1]:443", "[2001:db8::1]", "2001:db8::1")),
    ],
)
def test_a_forwarded_address_may_carry_a_port(rf, settings, hop, expected):
    settings.TRUSTED_PROXIES = 1
    assert client_address(rf.get("/", REMOTE_ADDR="192.0.2.3", headers={"X-Forwarded-For": hop})) == expected


def test_a_password_is_reset_while_the_server_runs(tmp_path):
    def reset(*arguments, password):
        command = [PROGRAM, "reset-password", "--data-dir", server.data_dir, *arguments]
        typed = f"{password}\n" * 2
        # A session of its own has no terminal, so the prompt reads the pipe.
        return subprocess.run(
            command, input=typed, text=True, capture_output=True, env=server.environment, start_new_session=True
        )

    def status_of_login(password):
        with httpx.Client(base_url=server.url, timeout=60) as browser:
            token = browser.get("/login").cookies["backtrail_csrf"]
            form = {"username": "ada", "password": password, "csrfmiddlewaretoken": token}
            return browser.post("/login", data=form).status_code

    with Server(migrated(tmp_path)) as server:
        assert "There is no account 'ada'" in reset("ada", password=PASSWORD).stderr
        assert reset("ada", "--admin", password=PASSWORD).returncode == 0
        assert reset("ADA", password="another phrase").returncode == 0
        assert (status_of_login(PASSWORD), status_of_login("another phrase")) == (200, 302)
