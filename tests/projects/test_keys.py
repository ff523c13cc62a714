import pytest
from django.test import Client
from django.utils import timezone
from opentelemetry.util.re import parse_env_headers

from attribution.projects import addresses, keys, rate_limits
from attribution.projects.models import ApiKey, AuditEntry, Role, Scope


def test_a_secret_is_shown_once_and_stored_nowhere(member):
    admin = member(Role.ADMIN)
    created = admin.post("/p/shop/settings/keys", {"name": "agents", "scope": "ingest"})
    secret = created.context["issued"]["secret"]
    assert f"Bearer%20{secret}" in created.text
    assert "no-store" in created["Cache-Control"]
    assert secret not in admin.get("/p/shop/settings/keys").text
    assert secret not in str([*ApiKey.objects.values(), *AuditEntry.objects.values(), *admin.session.items()])


def test_the_sdk_reads_the_exporter_lines_as_a_working_key(project):
    key, secret = keys.issue(project, "agents", Scope.INGEST)
    variables = dict(line.removeprefix("export ").split("=", 1) for line in addresses.environment_lines("/", secret))
    assert keys.authenticate(parse_env_headers(variables["OTEL_EXPORTER_OTLP_HEADERS"])["authorization"]) == key


def test_a_key_in_steady_use_costs_no_query(project, django_assert_num_queries):
    key, secret = keys.issue(project, "agents", Scope.INGEST)
    keys.authenticate(f"Bearer {secret}")
    with django_assert_num_queries(0):
        assert keys.authenticate(f"bearer  {secret} ").project == project
        assert keys.authenticate(f"Bearer%20{secret}").project == project
    key.refresh_from_db()
    assert key.last_used_at


def test_revoking_takes_effect_at_once(project, member):
    key, secret = keys.issue(project, "agents", Scope.INGEST)
    assert keys.authenticate(f"Bearer {secret}")
    member(Role.ADMIN).post(f"/p/shop/settings/keys/{key.id}/revoke")
    assert keys.authenticate(f"Bearer {secret}") is None


def test_revoking_in_another_process_takes_effect_when_the_cache_ends(project, monkeypatch):
    _, secret = keys.issue(project, "agents", Scope.INGEST)
    assert keys.authenticate(f"Bearer {secret}")
    ApiKey.objects.update(revoked_at=timezone.now())
    monkeypatch.setattr(keys, "CACHE_SECONDS", 0)
    assert keys.authenticate(f"Bearer {secret}") is None


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ", "Basic {}", "{}", "Bearer {}x", "Bearer \0\ud800é"])
def test_a_malformed_header_names_no_key(project, header):
    _, secret = keys.issue(project, "agents", Scope.ADMIN)
    assert keys.authenticate(header.format(secret)) is None


def test_an_admin_key_creates_and_revokes_keys(api):
    created = api.post("/api/v1/keys", {"name": "ci", "scope": "read"}, "application/json").json()
    reader = Client(headers={"Authorization": f"Bearer {created['secret']}"})
    assert reader.get("/api/v1/project").json()["slug"] == "shop"
    assert reader.get("/api/v1/keys").status_code == 403
    assert api.delete(f"/api/v1/keys/{created['id']}").status_code == 204
    assert reader.get("/api/v1/project").status_code == 401


def test_a_key_may_burst_and_then_keeps_to_its_rate(project):
    key, _ = keys.issue(project, "slow", Scope.READ, rate_limit=2)
    assert [rate_limits.retry_after(key, now=0) for _ in range(21)] == [0] * 20 + [1]
    assert [rate_limits.retry_after(key, now=1) for _ in range(3)] == [0, 0, 1]


def test_a_key_over_its_limit_gets_429_and_others_go_on(project, api):
    key, secret = keys.issue(project, "slow", Scope.READ, rate_limit=1)
    while not rate_limits.retry_after(key):
        pass
    refused = Client().get("/api/v1/project", headers={"Authorization": f"Bearer {secret}"})
    assert (refused.status_code, refused["Retry-After"]) == (429, "1")
    assert api.get("/api/v1/project").status_code == 200
