"""Django and Celery settings. docs/reference/configuration.md describes each variable."""

import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from attribution import deployment, environment
from attribution.investigations.endpoint import operators_endpoint
from attribution.projects.settings import *  # noqa: F403
from ingest.pull.config import SourcesError, read_sources

DATA_DIR = environment.data_dir()
SECRET_KEY = environment.text("SECRET_KEY") or environment.stored_secret(DATA_DIR / "secret-key")
BOOTSTRAP_KEY = environment.text("BOOTSTRAP_KEY")
SETTLE_SECONDS = environment.number("SETTLE_SECONDS", 5)
PUBLIC_URL = environment.url("PUBLIC_URL", "http", "https", default="http://127.0.0.1:8000").rstrip("/")
OUTBOUND_ALLOW = environment.words("OUTBOUND_ALLOW")
CLICKHOUSE_URL = environment.url("CLICKHOUSE_URL", "http", "https")
CLICKHOUSE_CLUSTER = environment.text("CLICKHOUSE_CLUSTER")
DATABASE_URL = environment.url("DATABASE_URL", "postgresql", "postgres")
BROKER_URL = environment.url("BROKER_URL", "redis", "rediss")
try:
    PULL_SOURCES = read_sources(environment.text("SOURCES"))
except SourcesError as error:
    raise ImproperlyConfigured(str(error)) from None
MODEL_ENDPOINT = operators_endpoint()
LOG_FORMAT = environment.choice("LOG_FORMAT", "text", "json")
TRACES_URL = environment.url("TRACES_URL", "http", "https")
deployment.check(PUBLIC_URL, CLICKHOUSE_URL, CLICKHOUSE_CLUSTER, DATABASE_URL, BROKER_URL)

DEBUG = False
ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname, "localhost", "127.0.0.1", "[::1]", *environment.words("ALLOWED_HOSTS")]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https://")
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if TRUSTED_PROXIES else None  # noqa: F405
# Cookies ignore ports, so Django's default names would clash with other apps on localhost.
SESSION_COOKIE_NAME = "backtrail_session"
CSRF_COOKIE_NAME = "backtrail_csrf"

# Lowest first: each app imports only those before it.
BACKTRAIL_APPS = [
    "web",
    "projects",
    "api",
    "sources",
    "runs",
    "conversations",
    "contracts",
    "health",
    "lineage",
    "drift",
    "coordination",
    "incidents",
    "alerts",
    "investigations",
    "contract_tests",
    "explore",
    "home",
    "assistants",
    "maintenance",
    "monitoring",
    "demo",
]
INSTALLED_APPS = [
    *(f"attribution.{app}" for app in BACKTRAIL_APPS),
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "attribution.monitoring.middleware.observe_requests",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "attribution.web.middleware.content_security_policy",
    "attribution.web.middleware.reader_time_zone",
    "attribution.server.outages.OutageMiddleware",
]
ROOT_URLCONF = "attribution.urls"
APPEND_SLASH = False
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        **environ.Env.db_url_config(DATABASE_URL),
        "CONN_MAX_AGE": 60,
        "CONN_HEALTH_CHECKS": True,
        # Without these, a host that vanished would hold requests and jobs for many minutes.
        "OPTIONS": {"connect_timeout": 5, "keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3}
        | environ.Env.db_url_config(DATABASE_URL).get("OPTIONS", {}),
    }
    if DATABASE_URL
    else {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "backtrail.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {"timeout": 30, "transaction_mode": "IMMEDIATE", "init_command": "PRAGMA journal_mode=WAL"},
        "TEST": {"NAME": DATA_DIR / "test.sqlite3"},
    }
}

# A wheel carries the templates and assets inside the package; a checkout has them beside it.
PACKAGE_DIR = Path(__file__).parent
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "attribution.projects.pages.context",
            ]
        },
    }
]
FORM_RENDERER = "attribution.web.forms.FormRenderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {"DEFAULT_SCHEMA_CLASS": "attribution.api.openapi.ScopedSchema", "URL_FORMAT_OVERRIDE": None}
SPECTACULAR_SETTINGS = {
    "TITLE": "Backtrail API",
    "DESCRIPTION": "Send `Authorization: Bearer KEY` with every request. The key picks the project.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
}

CELERY_BROKER_URL = BROKER_URL or "memory://localhost"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = (
    {"socket_connect_timeout": 3, "socket_timeout": 10, "socket_keepalive": True, "interval_max": 4}
    if BROKER_URL
    else {"polling_interval": 0.2}
)
# Celery's own default for rediss:// is not to check the certificate.
CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED} if BROKER_URL.startswith("rediss:") else None
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
CELERY_TASK_IGNORE_RESULT = True
# Otherwise Celery connects to the database anew for every job. Each job drops an old or broken connection by itself.
CELERY_DB_REUSE_MAX = 10_000
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "attribution.monitoring.logs.JsonFormatter"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["console"], "level": environment.choice("LOG_LEVEL", "warning", "info", "error").upper()},
    "loggers": {
        # Without this, every 4xx answer is logged.
        "django": {"handlers": [], "level": "ERROR"},
        "attribution.server": {"level": "INFO"},
        # Each reports every job or request; httpx with its URL, which for a webhook is a secret.
        **{name: {"level": "WARNING"} for name in ("celery", "httpx", "httpx2", "apprise")},
        # Their warnings repeat the errors that they go on to raise.
        **{name: {"level": "ERROR"} for name in ("clickhouse_connect", "urllib3")},
        "_granian": {"handlers": [], "propagate": True},
    },
}
