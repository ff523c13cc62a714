"""Settings for accounts and keys. The Django settings module imports all of them."""

import re

from django.core.exceptions import ImproperlyConfigured

from attribution import environment

LOGIN_URL = "/login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "/login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

KEY_RATE_LIMIT = int(environment.number("KEY_RATE_LIMIT", default=5000, least=1))
TRUSTED_PROXIES = int(environment.number("TRUSTED_PROXIES", default=0, least=0))

OIDC_ISSUER = environment.text("OIDC_ISSUER").removesuffix("/.well-known/openid-configuration").rstrip("/")
OIDC_CLIENT_ID = environment.text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = environment.text("OIDC_CLIENT_SECRET")
OIDC_SCOPES = environment.words("OIDC_SCOPES") or ["profile", "email"]
OIDC_GROUPS_CLAIM = environment.text("OIDC_GROUPS_CLAIM", "groups")
OIDC_ADMIN_GROUP = environment.text("OIDC_ADMIN_GROUP")

if bool(OIDC_ISSUER) != bool(OIDC_CLIENT_ID):
    raise ImproperlyConfigured("Set both BACKTRAIL_OIDC_ISSUER and BACKTRAIL_OIDC_CLIENT_ID, or neither.")
if OIDC_ISSUER and not re.match(r"https://|http://(localhost|127\.0\.0\.1)([:/]|$)", OIDC_ISSUER):
    raise ImproperlyConfigured("BACKTRAIL_OIDC_ISSUER must begin with https://, unless the provider is on localhost.")
