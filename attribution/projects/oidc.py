"""Sign-on through an OpenID Connect provider: the code flow with PKCE, by Authlib."""

import contextlib
import functools
import itertools
import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urljoin

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponseRedirect

from attribution.projects import departures, groups
from attribution.projects.models import GroupRole, Identity

PROVIDER_TIMEOUT_SECONDS = 10
TOO_MANY_GROUPS = (
    "You are in more groups than the provider puts in a token, and they could not be looked up. "
    "An admin can have the provider send only the groups that are assigned to this application."
)
_GROUP_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

logger = logging.getLogger(__name__)


class SignOnError(Exception):
    """Its message can be shown to the visitor."""


def begin(request: HttpRequest, callback_url: str) -> HttpResponseRedirect:
    with _provider() as provider:
        response: HttpResponseRedirect = provider.authorize_redirect(request, callback_url)
        return response


def finish(request: HttpRequest, invited: bool) -> User:
    """Checks the provider's answer and returns the account, with its roles brought up to date."""
    with _provider() as provider:
        token = provider.authorize_access_token(request)
        if not (claims := token.get("userinfo")):
            raise SignOnError("The sign-on provider sent no ID token.")
        # Some providers keep groups out of the ID token.
        if _group_names(claims) is None and "userinfo_endpoint" in provider.server_metadata:
            claims = {**provider.userinfo(token=token), **claims}
        names = _group_names(claims)
        if names is None:
            names = _graph_groups(provider, token) if _has_overage(claims) else []
    user = _account(claims, names, invited)
    if names is None and _configured_groups():
        messages.warning(request, f"{TOO_MANY_GROUPS} Until then, your groups give you no roles.")
    return user


@contextlib.contextmanager
def _provider() -> Iterator[Any]:
    scope = " ".join(dict.fromkeys(["openid", *settings.OIDC_SCOPES]))
    try:
        yield _client(settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET, scope)
    except AuthlibBaseError as error:
        raise SignOnError(f"Sign-on was refused ({error.error}). Try again.") from error
    except SignOnError:
        raise
    except Exception as error:
        # Authlib takes the provider's answers on trust, so a page or an odd document can fail in any way.
        logger.warning("Sign-on failed with %s", type(error).__name__, exc_info=True)
        # The cached client may hold a bad document from the provider.
        _client.cache_clear()
        raise SignOnError("The sign-on provider cannot be reached, or gave an answer that is not OIDC.") from error


@functools.cache
def _client(issuer: str, client_id: str, client_secret: str, scope: str) -> Any:
    return OAuth().register(
        "oidc",
        client_id=client_id,
        client_secret=client_secret or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": scope, "code_challenge_method": "S256", "default_timeout": PROVIDER_TIMEOUT_SECONDS},
    )


@transaction.atomic
def _account(claims: Mapping[str, Any], names: list[str] | None, invited: bool) -> User:
    """`names` is None if the groups are unknown. Anyone whose access rests on groups is then refused."""
    identity = Identity.objects.filter(issuer=claims["iss"], subject=claims["sub"]).first()
    if names is None and (_has_roles_from_groups(identity.user) if identity else not invited):
        raise SignOnError(f"{TOO_MANY_GROUPS} Your roles are unchanged.")
    names = names or []
    is_admin = bool(settings.OIDC_ADMIN_GROUP) and settings.OIDC_ADMIN_GROUP.casefold() in map(str.casefold, names)
    if identity is None:
        if not (is_admin or invited or groups.roles_for(names)):
            reported = f"your groups ({', '.join(names[:10])})" if names else "you, as the provider names no groups"
            raise SignOnError(f"No project is open to {reported}. Ask an admin for an invitation.")
        user = User.objects.create_user(_free_username(claims))
        identity = Identity(user=user, issuer=claims["iss"], subject=claims["sub"])
    if not identity.user.is_active:
        raise SignOnError("This account is disabled.")
    with departures.reviewing(identity.user, "the sign-on provider"):
        identity.groups, identity.user.is_superuser = names, is_admin
        identity.user.save(update_fields=["is_superuser"])
        identity.save()
        groups.apply(identity)
    return identity.user


def _has_roles_from_groups(user: User) -> bool:
    return user.is_superuser or user.memberships.filter(from_groups=True).exists()


def _has_overage(claims: Mapping[str, Any]) -> bool:
    """Past 200 groups, Entra omits the groups claim, and says so in `_claim_names` or `hasgroups`."""
    name = settings.OIDC_GROUPS_CLAIM
    return name in claims.get("_claim_names", ()) or (name == "groups" and bool(claims.get("hasgroups")))


def _graph_groups(provider: Any, token: Mapping[str, Any]) -> list[str] | None:
    """Asks Microsoft Graph for the groups. It gives only ids, so this returns None if any is configured by name."""
    metadata = provider.server_metadata
    if "msgraph_host" not in metadata or not all(map(_GROUP_ID.fullmatch, _configured_groups())):
        return None
    # Entra's userinfo is on Graph, so the token goes nowhere new. The address in the claim may be a retired one.
    url = urljoin(metadata["userinfo_endpoint"], "/v1.0/me/getMemberObjects")
    try:
        answer = provider.post(url, token=token, json={"securityEnabledOnly": False})
        answer.raise_for_status()
        return [str(group) for group in answer.json()["value"]]
    except (requests.RequestException, KeyError) as error:
        logger.warning("Microsoft Graph did not list a person's groups: %r", error)
        return None


def _configured_groups() -> list[str]:
    return [*GroupRole.objects.values_list("group", flat=True), *filter(None, [settings.OIDC_ADMIN_GROUP])]


def _group_names(claims: Mapping[str, Any]) -> list[str] | None:
    """The claim's name may be a URL with dots in it, or a dotted path such as `realm_access.roles`."""
    name = settings.OIDC_GROUPS_CLAIM
    value: Any = claims
    for step in [name] if name in claims else name.split("."):
        value = value.get(step) if isinstance(value, Mapping) else None
    if value is None:
        return None
    return [str(group) for group in value] if isinstance(value, list) else [str(value)]


def _free_username(claims: Mapping[str, Any]) -> str:
    """A matching name never gives access to an existing account: at many providers, people choose their own."""
    wanted = User.normalize_username(str(claims.get("preferred_username") or claims.get("email") or claims["sub"]))[
        :140
    ]
    candidates = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if not User.objects.filter(username__iexact=name).exists())
