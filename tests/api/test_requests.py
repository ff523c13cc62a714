import gzip
import io
import json
from dataclasses import dataclass

import pytest
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from hypothesis import given
from hypothesis import strategies as st
from rest_framework.request import Request

from attribution.api import errors
from attribution.api import json as api_json
from attribution.api.openapi import openapi_document
from attribution.api.pagination import paginate
from attribution.projects import keys
from attribution.projects.models import Scope
from ingest.values import storable

JSON = "application/json"
AWKWARD_TEXT = st.lists(st.sampled_from(["\\", "u0000", "ud800", "\0", "\ud800 ", " \udc00", "😀", '"', "é"])).map(
    "".join
)


@given(AWKWARD_TEXT)
def test_parsed_text_is_unchanged_except_for_what_cannot_be_stored(text):
    assert api_json.JSONParser().parse(io.BytesIO(json.dumps([text]).encode())) == [storable(text)]


def test_any_value_renders_as_strict_json():
    @dataclass(slots=True)
    class Row:
        text: str

    deep = []
    for _ in range(1000):
        deep = [deep]
    rendered = api_json.JSONRenderer().render([float("nan"), 2**70, b"\xff", {"\ud800": Row("a\udc00")}, deep])
    assert json.loads(rendered, parse_constant=pytest.fail)[:4] == [None, 2**70, "/w==", {"?": {"text": "a?"}}]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"name": ', "truncated"),
        (b'{"name": NaN}', "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 101 + b"]" * 101, "nested"),
        (b"[" * 100_000, "nested"),
        (b"[]", "Expected a dictionary"),
        (b"", "name: This field is required."),
        (b'{"name": "a", "scope": "all"}', 'scope: "all" is not a valid choice.'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_gets_a_400_that_names_the_fault(api, body, words):
    answer = api.post("/api/v1/keys", body, JSON)
    assert answer.status_code == 400
    assert words in answer.json()["detail"]


def test_a_body_past_the_limit_gets_413(api, monkeypatch):
    monkeypatch.setattr(api_json, "MAX_BODY_BYTES", 10)
    assert api.post("/api/v1/keys", b" " * 11, JSON).status_code == 413


@pytest.mark.parametrize("content_type", [JSON, "application/json; charset=utf-8", "application/x-www-form-urlencoded"])
def test_json_is_read_as_curl_and_windows_send_it(api, content_type):
    body = b'\xef\xbb\xbf{"name": "a\\u0000b", "scope": "read"}'
    assert api.post("/api/v1/keys", body, content_type).json()["name"] == "a\ufffdb"


def test_a_compressed_body_is_read(api):
    body = gzip.compress(b'{"name": "zipped", "scope": "read"}')
    assert api.post("/api/v1/keys", body, JSON, headers={"Content-Encoding": "gzip"}).status_code == 201
    assert api.post("/api/v1/keys", body[:-9], JSON, headers={"Content-Encoding": "gzip"}).status_code == 400


def test_an_unknown_address_gets_json(rf):
    assert "trailing slash" in json.loads(errors.not_found(rf.get("/api/v1/keys/"), None).content)["detail"]


def test_a_chunked_body_is_read(server):
    chunks = iter([b'{"name": "chunked",', b' "scope": "read"}'])
    assert server.api.post("/api/v1/keys", content=chunks, headers={"Content-Type": JSON}).json()["name"] == "chunked"


@pytest.mark.parametrize("query", ["limit=0", "limit=many", "offset=-1", f"offset={10**30}", "q=%00"])
def test_a_bad_query_gets_400(api, query):
    assert api.get(f"/api/v1/audit?{query}").status_code == 400


def test_following_next_gives_every_row_once(project, api):
    for number in range(5):
        keys.issue(project, str(number), Scope.READ)
    url, pages = "/api/v1/keys?limit=2", []
    while url:
        page = api.get(url).json()
        url, pages = page["next"], [*pages, [key["name"] for key in page["results"]]]
    assert pages == [["tests", "0"], ["1", "2"], ["3", "4"]]


def test_the_next_page_keeps_filters_and_pinned_bounds(rf):
    request = Request(rf.get("/rows?worker=a&worker=b&limit=2"))
    page = paginate(request, lambda limit, offset: range(offset, offset + limit), pinned={"until": "9"}).data
    assert page == {"results": [0, 1], "next": "http://testserver/rows?worker=a&worker=b&limit=2&until=9&offset=2"}


def test_the_schema_is_valid_and_describes_every_view(api):
    openapi_document.cache_clear()
    GENERATOR_STATS.reset()
    document = api.get("/api/v1/schema").json()
    validate_schema(document)
    assert not GENERATOR_STATS, "drf-spectacular printed what it could not describe"
    assert document["paths"]["/api/v1/keys"]["post"]["security"] == [{"key": []}]
    assert "**admin** scope" in document["paths"]["/api/v1/keys"]["get"]["description"]
