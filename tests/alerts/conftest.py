"""No test here asks a name server, or connects to anything but its own receivers and stores."""

import os
import socket
from contextlib import ExitStack
from datetime import timedelta
from itertools import count
from urllib.parse import urlsplit

import httpx
import pytest
from django.utils import timezone

from attribution.alerts import channels, outbox
from attribution.alerts.models import Channel
from attribution.alerts.transports import outbound_guard
from attribution.incidents.conditions import Condition, open_condition
from attribution.incidents.models import Severity, Source
from tests.alerts.documented import documented_reply
from tests.support.receivers import HttpReceiver


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What each host name resolves to. Any other name is unknown."""
    known, real = {}, outbound_guard.system_lookup

    def look_up(host, port, family=0, type=0, *_, **__):  # noqa: A002
        address = known.get(host, host)
        return real(address() if callable(address) else address, port, family, type, 0, socket.AI_NUMERICHOST)

    monkeypatch.setattr(outbound_guard, "system_lookup", look_up)
    return known


@pytest.fixture(autouse=True)
def listen(monkeypatch, settings):
    """Starts a receiver. A connection to anything else is stopped, and fails the test."""
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    own, strays, connect = set(), [], socket.socket.connect
    if settings.CLICKHOUSE_URL:
        # Its client renews its connections every ten minutes, in whichever test is running.
        store = urlsplit(settings.CLICKHOUSE_URL)
        own.add((store.hostname, store.port))

    def connect_to_own(sock, address):
        if address not in own:
            strays.append(address)
            raise ConnectionRefusedError
        connect(sock, address)

    def start(kind=HttpReceiver):
        started = stack.enter_context(kind())
        own.add(started.server_address)
        return started

    monkeypatch.setattr(socket.socket, "connect", connect_to_own)
    with ExitStack() as stack:
        yield start
    assert strays == []


@pytest.fixture
def receiver(listen):
    return listen()


@pytest.fixture
def service(listen, monkeypatch):
    """Gets what is sent to any service, with the URL that it was meant for in `x-meant-for`."""
    stand_in, send = listen(), httpx.HTTPTransport.handle_request
    stand_in.replies = documented_reply

    def divert(transport, request):
        if request.url.scheme == "https":
            request.headers["X-Meant-For"], request.url = str(request.url), httpx.URL(stand_in.url)
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", divert)
    return stand_in


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on and returns the new time. From then on, it gains only a microsecond a reading."""

    def move(**span):
        start, readings = timezone.now() + timedelta(**span), count()
        monkeypatch.setattr(timezone, "now", lambda: start + timedelta(microseconds=next(readings)))
        return timezone.now()

    return move


@pytest.fixture
def add_channel(project):
    def add(url, name="on-call", secret=""):
        channel = Channel(project=project, name=name)
        channels.save(channel, url, secret)
        return channel

    return add


@pytest.fixture
def fault(project):
    """Opens an incident that pages, or changes its severity."""

    def page(worker="pricing", *, cause="It said 7.3, above the maximum of 1.", severity=Severity.HIGH, **names):
        condition = Condition(project.id, "obligation_fail", worker=worker, source=Source.VIOLATION, **names)
        return open_condition(condition, f"{worker} breaks its contract", cause, timezone.now(), severity=severity)

    return page


@pytest.fixture
def deliver(db):
    def drain_all():
        for channel in Channel.objects.all():
            outbox.drain(channel.pk)

    return drain_all
