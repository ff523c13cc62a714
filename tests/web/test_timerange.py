from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.test import RequestFactory
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from attribution.web import links
from attribution.web.timerange import TimeRange

NOON = datetime(2027, 1, 31, 12, tzinfo=UTC)


def parse(query):
    return TimeRange.from_request(RequestFactory().get("/", query))


def test_a_preset_ends_now():
    week = parse({"range": "7D"})
    assert (week.duration, week.params, week.problem) == (timedelta(days=7), {"range": "7d"}, "")
    assert timezone.now() - week.end < timedelta(minutes=1)


def test_a_time_without_an_offset_is_in_the_readers_zone():
    with timezone.override(ZoneInfo("Asia/Shanghai")):
        chosen = parse({"from": "2027-01-31T20:00", "to": "2027-01-31T13:00:00Z"})
    assert chosen.params == {"from": "2027-01-31T12:00:00Z", "to": "2027-01-31T13:00:00Z"}


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"range": "soon"}, "one of 15m"),
        ({"from": "yesterday"}, "“yesterday” is not a time"),
        ({"to": "2027-01-01"}, "needs a start"),
        ({"from": "2027-01-02", "to": "2027-01-01"}, "start before it ends"),
        ({"from": "0001-01-01T00:00+14:00"}, "between 1970 and 2200"),
    ],
)
def test_a_bad_range_falls_back_and_names_its_cause(query, cause):
    chosen = parse(query)
    assert chosen.preset == "24h"
    assert cause in chosen.problem


def test_the_previous_period_ends_where_this_one_starts():
    assert TimeRange(NOON, NOON + timedelta(hours=2)).previous == TimeRange(NOON - timedelta(hours=2), NOON)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.timedeltas(timedelta(milliseconds=1), timedelta(days=20_000)))
def test_any_range_survives_its_url_and_is_covered_by_few_buckets(length):
    chosen = TimeRange(NOON - length, NOON)
    buckets = chosen.buckets
    assert parse(chosen.params) == chosen
    assert len(buckets) <= 65
    assert buckets[0].start <= chosen.start < buckets[0].end
    assert buckets[-1].start < chosen.end <= buckets[-1].end


def test_links_carry_the_scope_and_a_new_range_replaces_the_old():
    request = RequestFactory().get("/", {"range": "7d", "env": "prod", "page": "3"})
    hour = TimeRange(NOON, NOON + timedelta(hours=1))
    assert links.scoped(request, "/x", agent="a&b") == "/x?range=7d&env=prod&agent=a%26b"
    assert links.scoped(request, "/x", during=hour, env="") == (
        "/x?from=2027-01-31T12%3A00%3A00Z&to=2027-01-31T13%3A00%3A00Z"
    )


def test_a_range_typed_in_one_zone_gets_an_address_that_means_the_same_in_another(member):
    client = member()
    client.cookies["tz"] = "America%2FNew_York"
    typed = client.get("/p/shop/workers", {"from": "2027-01-31T07:00", "to": "2027-01-31T08:00", "env": "a&b"})
    assert typed.url == "?from=2027-01-31T12:00:00Z&to=2027-01-31T13:00:00Z&env=a%26b"
    client.cookies["tz"] = "Europe%2FBerlin"
    assert client.get(f"/p/shop/workers{typed.url}").context["time_range"].start == NOON
