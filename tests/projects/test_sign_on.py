from datetime import timedelta

import httpx
import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone
from joserfc.jwk import ECKey

from attribution.projects import groups, keys, oidc, password_reset
from attribution.projects.models import GroupRole, Identity, Membership, Role, Scope
from tests.projects.provider import CLIENT_ID, CLIENT_SECRET, Provider

PAGE = "/p/shop/settings/members"


@pytest.fixture
def provider(settings, project):
    groups.set_role(project, "Engineers", Role.VIEWER)
    groups.set_role(project, "on-call", Role.RESPONDER)
    with Provider() as provider:
        settings.OIDC_ISSUER, settings.OIDC_ADMIN_GROUP = provider.url, "platform"
        settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
        yield provider
        provider.shutdown()
    oidc._client.cache_clear()


@pytest.fixture
def sign_on(provider, client):
    def through_provider(destination=PAGE, **claims):
        provider.claims = {"sub": "u1", "preferred_username": "ada", **claims}
        client.logout()
        return client.get(callback_url(client, destination))

    return through_provider


def callback_url(client, destination=PAGE):
    return httpx.get(client.get("/login/oidc", {"next": destination}).url, timeout=60).headers["Location"]


def role(client):
    return getattr(client.get(PAGE).wsgi_request, "role", None)


def test_the_highest_role_of_the_groups_wins_and_follows_each_sign_on(sign_on, client):
    assert sign_on(groups=["on-call", "engineers"]).url == PAGE
    assert role(client) is Role.RESPONDER
    sign_on(groups=["engineers"], preferred_username="renamed")
    assert role(client) is Role.VIEWER
    sign_on(groups=[])
    assert role(client) is None
    assert User.objects.count() == 1


def test_the_admin_group_makes_and_unmakes_a_server_admin(sign_on, client):
    sign_on(groups="platform")
    assert role(client) is Role.ADMIN
    sign_on(groups=["engineers"])
    assert role(client) is Role.VIEWER


def test_changing_a_groups_role_takes_effect_in_open_sessions(sign_on, client, member):
    sign_on(groups=["engineers"])
    admin = member(Role.ADMIN)
    admin.post(f"{PAGE}/groups", {"group": "engineers", "role": "responder"})
    assert role(client) is Role.RESPONDER
    admin.post(f"{PAGE}/groups", {"group": "engineers", "role": "responder", "remove": ""})
    assert role(client) is None


def test_groups_are_found_in_userinfo_and_under_a_dotted_path(sign_on, client, provider, settings):
    settings.OIDC_GROUPS_CLAIM, provider.userinfo = "realm_access.roles", {"realm_access": {"roles": ["on-call"]}}
    sign_on()
    assert role(client) is Role.RESPONDER


def test_someone_in_no_known_group_gets_no_account(sign_on, client):
    assert "No project is open to your groups (sales)" in client.get(sign_on(groups=["sales"]).url).text
    assert not User.objects.exists()


def test_an_invitation_admits_someone_without_groups_and_outlasts_later_sign_ons(sign_on, client, member):
    link = member(Role.ADMIN).post(PAGE, {"role": "responder"}).context["link"].removeprefix("http://testserver")
    client.post(sign_on(link).url)
    sign_on()
    assert role(client) is Role.RESPONDER


def test_a_matching_name_does_not_open_a_local_account(sign_on, client):
    User.objects.create_superuser("Ada")
    sign_on(groups=["engineers"])
    assert (Identity.objects.get().user.username, role(client)) == ("ada-2", Role.VIEWER)


@pytest.mark.parametrize("fault", [{"aud": "other"}, {"iss": "https://other.invalid"}, {"exp": 1}, {"nonce": "old"}])
def test_a_token_meant_for_something_else_is_refused(sign_on, client, fault):
    assert "Sign-on was refused" in client.get(sign_on(groups=["platform"], **fault).url).text
    assert not User.objects.exists()


def test_a_token_signed_by_another_key_is_refused(sign_on, provider):
    provider.signing_key = ECKey.generate_key()
    assert sign_on(groups=["platform"]).url.startswith("/login")
    assert not User.objects.exists()


def test_a_callback_works_only_in_the_browser_that_began_it(provider, client):
    provider.claims = {"sub": "u1", "groups": ["platform"]}
    assert Client().get(callback_url(client)).url.startswith("/login")
    assert not User.objects.exists()


@pytest.mark.parametrize("destination", ["https://elsewhere.invalid/", "//elsewhere.invalid", "/\\elsewhere.invalid"])
def test_sign_on_never_goes_on_to_another_site(sign_on, destination):
    assert sign_on(destination, groups=["engineers"]).url == "/"


def test_a_wrong_issuer_or_client_secret_is_explained(sign_on, provider, client, settings):
    settings.OIDC_CLIENT_SECRET = "wrong"
    assert "invalid_client" in client.get(sign_on().url).text
    settings.OIDC_ISSUER = f"{provider.url}/mistyped"
    assert "not OIDC" in client.get("/login/oidc", follow=True).text


def test_a_signed_on_account_cannot_be_given_a_password(sign_on):
    sign_on(groups=["engineers"])
    with pytest.raises(ValidationError, match="OIDC"):
        password_reset.account_to_reset("ada", as_admin=False)


GROUP_ID = "0a1b2c3d-0000-4000-8000-000000000001"
OVERAGE = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.invalid/x"}}}


@pytest.mark.parametrize("overage", [OVERAGE, {"hasgroups": True}])
def test_groups_that_did_not_fit_in_the_token_are_read_from_graph(
    overage, sign_on, provider, client, project, settings
):
    settings.OIDC_ADMIN_GROUP = ""
    GroupRole.objects.all().delete()
    groups.set_role(project, GROUP_ID, Role.RESPONDER)
    provider.graph_groups = [GROUP_ID]
    sign_on(**overage)
    assert role(client) is Role.RESPONDER
    provider.graph_groups = None
    assert "more groups than" in client.get(sign_on(**overage).url).text
    assert (role(client), Membership.objects.get().role) == (None, Role.RESPONDER)


def test_ids_from_graph_take_away_no_role_that_was_given_by_name(sign_on, provider, client):
    sign_on(groups=["platform", "on-call"])
    provider.graph_groups = [GROUP_ID]
    assert "Your roles are unchanged" in client.get(sign_on(**OVERAGE).url).text
    assert (User.objects.get().is_superuser, Membership.objects.get().role) == (True, Role.RESPONDER)


def test_someone_who_was_invited_gets_in_with_unknown_groups(sign_on, client):
    sign_on(groups=["engineers"])
    Membership.objects.update(from_groups=False)
    assert "your groups give you no roles" in client.get(sign_on(**OVERAGE).url).text
    assert role(client) is Role.VIEWER


@pytest.mark.parametrize("answer", [b"<html>Down for maintenance</html>", b"[]", b'{"keys": 1}'])
@pytest.mark.parametrize("path", ["/.well-known/openid-configuration", "/token", "/keys"])
def test_a_provider_that_answers_with_something_else_is_explained_and_can_recover(
    path, answer, sign_on, provider, client
):
    provider.broken[path] = answer
    refused = client.get("/login/oidc") if "well-known" in path else sign_on(groups=["engineers"])
    assert refused.url.startswith("/login?")
    assert "sign-on" in str(*client.get(refused.url).context["messages"]).lower()
    provider.broken.clear()
    assert sign_on(groups=["engineers"]).url == PAGE


@pytest.mark.parametrize("group", ["platform", "leads"])
def test_a_role_lost_at_the_provider_takes_its_keys_along(group, sign_on, project):
    groups.set_role(project, "leads", Role.ADMIN)
    sign_on(groups=[group])
    _, secret = keys.issue(project, "mine", Scope.READ, by=User.objects.get())
    sign_on(groups=[group, "engineers"])
    assert keys.authenticate(f"Bearer {secret}")
    sign_on(groups=[])
    assert keys.authenticate(f"Bearer {secret}") is None
    assert project.audit_entries.get(action="revoked key").actor == "the sign-on provider"


@pytest.mark.parametrize("choice", [{}, {"keep_keys": "on"}])
def test_removing_a_group_revokes_its_members_keys_unless_they_are_kept(choice, sign_on, project, member):
    groups.set_role(project, "leads", Role.ADMIN)
    sign_on(groups=["leads"])
    _, secret = keys.issue(project, "mine", Scope.INGEST, by=User.objects.get())
    member().post(f"{PAGE}/groups", {"group": "leads", "role": "admin", "remove": "", **choice})
    assert bool(keys.authenticate(f"Bearer {secret}")) == bool(choice)


def test_a_session_ends_12_hours_after_sign_on_whatever_is_done_in_it(sign_on, client, monkeypatch):
    began = timezone.now()
    sign_on(groups=["engineers"])
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(hours=11))
    client.get("/login/oidc")
    assert role(client) is Role.VIEWER
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(hours=13))
    assert role(client) is None


@pytest.mark.parametrize("form", [{"role": "admin", "remove": ""}, {"role": "viewer"}])
def test_the_group_of_the_last_admin_stays(form, sign_on, client, project):
    groups.set_role(project, "leads", Role.ADMIN)
    sign_on(groups=["leads"])
    _, secret = keys.issue(project, "mine", Scope.ADMIN, by=User.objects.get())
    assert "last admin" in client.post(f"{PAGE}/groups", {"group": "leads", **form}, follow=True).text
    assert role(client) is Role.ADMIN
    assert keys.authenticate(f"Bearer {secret}")


def test_an_admin_who_removes_their_own_group_lands_on_a_page(sign_on, client, project, member):
    groups.set_role(project, "leads", Role.ADMIN)
    sign_on(groups=["leads"])
    member(Role.ADMIN)
    page = client.post(f"{PAGE}/groups", {"group": "leads", "role": "admin", "remove": ""}, follow=True)
    assert (page.status_code, role(client)) == (200, None)


def test_a_group_typed_in_another_case_is_the_same_group_in_any_alphabet(sign_on, client, project):
    groups.set_role(project, "Équipe", Role.ADMIN)
    sign_on(groups=["Équipe"])
    groups.set_role(project, "équipe", Role.VIEWER)
    assert role(client) is Role.VIEWER


@pytest.mark.parametrize("group", ["platform", "leads"])
def test_invitations_lapse_for_good_with_a_role_lost_at_the_provider(group, sign_on, client, project, member):
    groups.set_role(project, "leads", Role.ADMIN)
    sign_on(groups=[group])
    link = client.post(PAGE, {"role": "admin", "note": "A friend"}).context["link"]
    sign_on(groups=["engineers"])
    assert "A friend" not in member(Role.ADMIN).get(PAGE).text
    sign_on(groups=[group])
    assert Client().get(link).status_code == 404
