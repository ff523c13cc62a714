"""Ids that are made from JSON's bytes. Stored rows hold them, so they must never change."""

import pytest

from attribution.incidents.causes import cause_key
from ingest.values import content_id


@pytest.mark.parametrize(
    ("content", "stored"),
    [
        ({"b": 1, "a": {"é": None, "Z": True}}, "05008998bdbf0a6644d9406e29704d83"),
        ([0.1, 1e-7, 1e15, -0.0, 2**63 - 1], "dab1fdad6737e8bbf301ddf38082aa93"),
        ({"at": [1e16, -1.5e300], "text": "1e16"}, "fdc304a811b8341d73d4cb40ae230c53"),
        ([float("nan"), float("inf")], "379aa6f33fad7ada3c7201218c182039"),
        ('\x7f\x1f\u2028/😀"', "db6a896c9695baf639bf2344f6d03302"),
    ],
)
def test_the_id_of_content(content, stored):
    assert content_id("event", content) == stored


def test_the_key_of_a_cause():
    assert cause_key("prod", "Prüfer", "quote", "wrong_value", 'a"b') == 2444730215426894605
