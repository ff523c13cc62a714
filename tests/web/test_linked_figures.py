"""Follows each count on the pages, and each bar of their charts, and compares it with the list that it opens."""

import html
import json
import re
import time
from collections import Counter
from datetime import timedelta
from random import Random
from urllib.parse import urlencode, urljoin, urlsplit

from django.urls import resolve
from django.utils import timezone

from attribution.web.timerange import TimeRange
from tests.support.coordinated import SCENARIOS
from tests.support.routes import pages_without_ids
from tests.support.spans import event, span
from tests.support.storing import store
from tests.support.traffic import HOUR_NS, QUOTE, priced, report

LISTS = {"runs:list", "health:turns", "health:violations", "coordination:list", "coordination:waiting"}
LINK = re.compile(r'<a\b[^>]*?href="([^"]+)"[^>]*>(.*?)</a>', re.DOTALL)
STAT = re.compile(r'stat-label">(.*?)<.*stat-value[^>]*>(.*?)</span>', re.DOTALL)
COUNT = re.compile(r"(?:(\d+) of )?(\d+)(?: (?!m?s\b|min\b|model)\D.*)?")
# Their values are not counts of rows.
MEANS = ("Tokens per turn", "Tokens per turn over time")
TOKENS_A_TURN = "120"


def traffic():
    """With two spellings of a worker, two environments, a run of no workflow, and runs on both sides of each edge."""
    chance = Random(7)
    for index in range(48):
        run = priced(
            chance.choice([12, 12, -1, None]),
            hours_ago=chance.choice([0.98, 1.02, 3, 3, 5.98, 6.02]),
            env=chance.choice(["production", ""]),
            name=chance.choice(["refund", "exchange"]),
            worker=chance.choice(["pricing", "Pricing", "stock"]),
        )
        yield from run
        if index % 5 == 0:
            yield event("run.outcome", run[0], {"verdict": chance.choice(["good", "bad"])})
        if index % 7 == 0:
            yield report(run[-1], kind="evidence_missing", remedy_path="retry", latency_overhead_ms=3)
    earlier = time.time_ns() - 2 * HOUR_NS
    yield report(span("not sampled", zero_ns=earlier), "elsewhere", "nobody")
    for build in SCENARIOS.values():
        yield from build(True, zero_ns=earlier).spans


def linked_counts(page):
    """Each address, with the counts of which one must be that of its list."""
    for url, inside in LINK.findall(page):
        label, text = stat.groups() if (stat := STAT.search(inside)) else ("", inside)
        count = COUNT.fullmatch(" ".join(re.sub("<[^>]+>", " ", text).split()))
        if count and label not in MEANS and count[0] != TOKENS_A_TURN:
            yield html.unescape(url), {int(number) for number in count.groups() if number}
    for tag in re.findall(r"<[^>]+data-figure=[^>]+>", page):
        if not any(label in tag for label in MEANS):
            stacks = Counter()
            for trace in json.loads(html.unescape(re.search(r'data-figure="([^"]+)"', tag)[1]))["data"]:
                if trace["type"] == "bar":
                    for url, height in zip(trace.get("customdata", ()), trace["y"], strict=False):
                        stacks[url] += height or 0
            yield from ((url, {height}) for url, height in stacks.items() if height)


def listed(client, url):
    """The totals that a list states. That of runs with a violation also counts their violations."""
    context = client.get(url).context
    if "volume" in context:
        return {context["volume"].runs, *([context.get("violations", 0)] if "violation=" in url else ())}
    return {context["total"] if "/coordination/list/" in url else context["page"].paginator.count}


def test_every_linked_count_is_that_of_its_list(project, api, member):
    api.post("/api/v1/contracts", QUOTE, content_type="application/json")
    store(project, *traffic())
    client, now = member(), timezone.now()
    during = urlencode(TimeRange(now - timedelta(hours=6), now - timedelta(hours=1)).params)
    pages = [f"{path}?" for path in pages_without_ids(project)]
    pages += [f"/p/shop/{path}&" for path in ("workers/one?worker=pricing", "health/contract?contract=quote")]
    pages += [
        "/p/shop/runs?verdict=clean&",
        "/p/shop/runs?violation=evidence_missing&",
        "/p/shop/health?group=workflow&",
    ]
    followed, wrong = {}, []
    for page in (path + during for path in pages):
        response = client.get(page)
        if response.streaming or "html" not in response.get("Content-Type", ""):
            continue
        for link, counts in linked_counts(response.text):
            url = urljoin(page, link)
            if not link.startswith("#") and resolve(urlsplit(url).path).view_name in LISTS:
                if url not in followed:
                    followed[url] = listed(client, url)
                if not followed[url] & counts:
                    wrong.append((page, url, counts, followed[url]))
    assert not wrong, "\n".join(map(str, wrong))
    assert {resolve(urlsplit(url).path).view_name for url in followed} == LISTS
    assert len(followed) > 100
