"""Follows links to one page of each kind, in the demo and in an empty project."""

from collections import deque
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from tests.support.processes import wait_for
from tests.support.server import Server

DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 360, "height": 740}
DOWNLOADS = {
    "incidents:runs",
    "incidents:post_mortem",
    "coordination:export",
    "api:schema",
    "investigations:case_file",
}
IN_EVERY_PROJECT = {
    "home:page",
    "explore:page",
    "health:board",
    "runs:list",
    "contracts:edit",
    "alerts:rules",
    "maintenance:data",
    "api:reference",
}
ONLY_WITH_DATA = {
    *("runs:detail", "runs:compare", "incidents:detail", "contracts:detail", "drift:detail", "lineage:compare"),
    *("health:worker", "health:turns", "health:violations", "health:weekly"),
}
BUSY = ".chart:empty:not(.blank), .htmx-request, [hx-trigger=load] .spinner, #api-reference:not(:has(.opblock))"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The server, and a client that is logged in to it."""
    with Server(tmp_path_factory.mktemp("demo"), "--demo") as server:
        client = server.set_up_admin()
        wait_for(lambda: "rater-8" in client.get("/p/demo/drift").text, 180)
        wait_for(lambda: "breaks freight-rate" in client.get("/p/demo/incidents").text, 180)
        yield server, client


@pytest.fixture
def tab(browser, demo):
    server, client = demo
    with browser.new_context(base_url=server.url, reduced_motion="reduce") as context:
        context.add_cookies(
            [{"name": name, "value": value, "url": server.url} for name, value in client.cookies.items()]
        )
        context.set_default_timeout(60_000)
        yield context.new_page()


def crawl(tab, start):
    """Opens each kind of page once, and yields its URL name and its response."""
    waiting, seen = deque([start]), {resolve(start).view_name, *DOWNLOADS}
    while waiting:
        url = waiting.popleft()
        tab.set_viewport_size(DESKTOP)
        tab.emulate_media(color_scheme="light")
        response = tab.goto(url)
        tab.locator(BUSY).first.wait_for(state="detached")
        for link in tab.locator("a[href]").evaluate_all("links => links.map(link => link.getAttribute('href'))"):
            path = urlsplit(link).path
            if link.startswith(start) and "format=" not in link and (kind := resolve(path).view_name) not in seen:
                seen.add(kind)
                waiting.append(link)
        yield resolve(urlsplit(url).path).view_name, response


def barriers(tab, **options):
    found = Axe().run(tab, options={"resultTypes": ["violations"], **options}).response["violations"]
    return [f"{rule['id']}: {rule['nodes'][0]['html'][:160]}" for rule in found]


def overflow(tab):
    tab.set_viewport_size(PHONE)
    excess = partial(tab.evaluate, "document.documentElement.scrollWidth - document.documentElement.clientWidth")
    # Charts follow a resize a moment later.
    with suppress(AssertionError):
        wait_for(lambda: excess() <= 0, 10)
    return [f"{excess()} px too wide for a phone"] if excess() > 0 else []


@pytest.mark.parametrize(
    ("start", "expected"),
    [("/p/demo/", IN_EVERY_PROJECT | ONLY_WITH_DATA), ("/p/default/", IN_EVERY_PROJECT)],
    ids=["demo", "empty"],
)
def test_every_kind_of_page_loads_cleanly_fits_a_phone_and_is_accessible_in_both_themes(tab, start, expected):
    faults, kinds = [], set()
    tab.on("console", lambda message: message.type == "error" and faults.append(f"{tab.url} {message.text}"))
    tab.on("pageerror", lambda error: faults.append(f"{tab.url} {error}"))

    for kind, response in crawl(tab, start):
        kinds.add(kind)
        found = [] if response.ok else [f"status {response.status}"]
        found += barriers(tab)
        tab.emulate_media(color_scheme="dark")
        # Only colours differ between the themes.
        found += [f"dark {fault}" for fault in barriers(tab, runOnly=["color-contrast", "link-in-text-block"])]
        faults += [f"{kind} {fault}" for fault in (*found, *overflow(tab))]

    assert not faults, "\n".join(faults)
    assert kinds >= expected
