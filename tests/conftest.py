"""Tests share one ClickHouse, and are kept apart by their projects."""

import os
import signal

import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from attribution import trace_store
from attribution.projects import keys
from attribution.projects.models import Membership, Project, Role, Scope
from ingest.store.migrations import migrate
from tests.support.server import Server, migrated
from tests.support.services import on_servers
from tests.support.spans import IDS

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")

collect_ignore = [] if on_servers() else ["production/on_servers"]


def pytest_configure(config):
    # So that a run which is told to end still stops the programs that it started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    config.addinivalue_line("markers", "stores: runs again on PostgreSQL, Redis and a ClickHouse server")
    config.addinivalue_line("markers", "processes: starts Backtrail as a program")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Marks tests by what they use, so that a new one joins the passes on servers by itself."""
    for item in items:
        starts_server = "server" in item.fixturenames or hasattr(item.module, "Server")
        if starts_server:
            item.add_marker("processes")
        uses_store = {"clickhouse", "db", "transactional_db"} & set(item.fixturenames)
        if starts_server or uses_store or item.get_closest_marker("django_db"):
            item.add_marker("stores")
    yield
    # The slowest files go first, so that no worker is left alone with one at the end.
    slow = {item.path for item in items if item.get_closest_marker("processes")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_collectstart(collector):
    IDS.seed(collector.nodeid)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    IDS.seed(item.nodeid)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def clickhouse():
    migrate(trace_store.clickhouse())
    return trace_store.clickhouse()


@pytest.fixture
def make_project(db, clickhouse):
    def make(slug):
        # A rolled-back test frees its ids, while its rows stay in ClickHouse.
        return Project.objects.create(id=IDS.randrange(1000, 2**31), slug=slug, name=slug.title())

    return make


@pytest.fixture
def project(make_project):
    return make_project("shop")


@pytest.fixture
def api(project):
    """A client with an admin key of the project."""
    _, secret = keys.issue(project, "tests", Scope.ADMIN)
    return Client(headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def member(project):
    """Makes a client that is logged in with a role in the project."""

    def log_in(role=Role.ADMIN):
        user = User.objects.create_user(f"{role}-{User.objects.count()}")
        Membership.objects.create(project=project, user=user, role=role)
        client = Client()
        client.force_login(user)
        return client

    return log_in


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real server for one file, so that no test depends on which files its worker happened to run before."""
    with Server(migrated(tmp_path_factory.mktemp("server")), BACKTRAIL_OUTBOUND_ALLOW="127.0.0.1") as running:
        yield running
