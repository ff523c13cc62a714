import base64
import json
import re
import secrets
from collections import Counter

import pytest

from ingest.masking import READY, Masker
from ingest.masking.masker import MASK
from ingest.records import OUTCOME_EVENT, Records
from ingest.values import clean_text, quoted
from ingest.violations import read_violation, violation_event
from tests.support.otlp import report
from tests.support.recorded import RECORDINGS, recording
from tests.support.spans import event, records, span

PERSONAL = Masker(b"one", ready_patterns=list(READY))
CARD = 5555555555554444


def attributes_after(attributes, masker=PERSONAL):
    return masker.records(records(span("call", attributes=attributes))).spans[0].attributes


def shape(text):
    return MASK.sub("#", attributes_after({"text": text})["text"])


@pytest.mark.parametrize(
    "secret",
    [
        *("bob@example.org", "o'neil+shop@mail.example.co.uk", "jürgen@bücher.example"),
        *("+44 20 7946 0958", "+14155550132", "+49 (30) 901820", "(415) 555-0132", "1-415-555-0132"),
        *("020 7946 0958", "030/9018201", "06 39 98 12 34", "138 0013 8000"),
        *("5555 5555 5555 4444", "4111-1111-1111-1111", "378282246310005", "3782 822463 10005", "4222222222222"),
        *("DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "no93 8601 1117 947"),
    ],
)
def test_a_ready_pattern_masks_the_whole_value_and_nothing_beside_it(secret):
    mask = PERSONAL.mask_of(secret)
    for text in ("Use {} EUR.", "请联系{}谢谢", '["a\\n{}"]', 'It said {{"to": "a\\n{}"}}', "7,{},12"):
        assert attributes_after({"text": text.format(secret)}) == {"text": text.format(mask)}


@pytest.mark.parametrize(
    "text",
    [
        "5555 5555 5555 4445 and DE89 3704 0044 0532 0130 01 have wrong checksums",
        "a score of 0.5555555555554444, at 1790000000000000003 or 1790000000003",
        "2027-01-02 03:04:05+02:00, 02-01-2027, 192.168.100.1001, order 415-555-01321, R-415-555-0132",
        "up by +12345678.90, or 3+12345678, with numpy@1.26.4 and @bob",
    ],
)
def test_what_only_looks_like_personal_data_stays(text):
    assert shape(text) == text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("card 12 5555 5555 5555 4444 12 28", "card 12 # 12 28"),
        ("GET /users?to=bob%40example.org&next=%2F", "GET /users?to=#&next=%2F"),
        (r'{"cut": "\u00e9 j\u00fcrgen@example.org", "a', r'{"cut": "\u00e9 #", "a'),
        (
            f"data:text/plain;base64,{base64.b64encode(b'Write to bob@example.org').decode()} x",
            "data:text/plain;base64,# x",
        ),
        ('{"verdict": "Refund bob@example.org on 5555 5555 5555 4444"}', '{"verdict": "Refund # on #"}'),
        ('{"span_id": "5555555555554444"}', '{"span_id": "#"}'),
    ],
)
def test_a_secret_is_found_among_numbers_encoded_and_under_any_key(text, left):
    assert shape(text) == left


def test_a_credential_in_base64_is_masked_by_default():
    assert MASK.fullmatch(Masker(b"one").text(base64.b64encode(b"user=ada&password=swordfish").decode()))


def test_numbers_are_masked_as_their_digits_are_unless_they_are_counts():
    mask = PERSONAL.mask_of(str(CARD))
    sent = {"card": CARD, "all": [float(CARD), 7, True], "gen_ai.usage.input_tokens": CARD}
    assert attributes_after(sent) == {"card": mask, "all": [mask, 7, True], "gen_ai.usage.input_tokens": mask}
    wide = attributes_after({"account": 1234, "retry_count": 1234}, Masker(b"one", patterns=[r"\d{4}"]))
    assert wide == {"account": PERSONAL.mask_of("1234"), "retry_count": 1234}


def test_a_violation_outlives_a_pattern_that_is_too_wide_and_its_own_id_is_masked():
    fields = report(event_id="v-1234", timestamp="2027-01-02", trace_id="1234" * 8, span_id="1234" * 4)
    masker, sent = Masker(b"one", patterns=[r"\d{4}", "fail"]), violation_event(fields, 0)
    [masked] = masker.records(Records([], [sent])).events
    assert masked.attributes == sent.attributes | {"event_id": masked.event_id}
    assert read_violation(masked.attributes).event_id == masker.text("v-1234") != "v-1234"


@pytest.mark.parametrize("shift", range(0, 40, 3))
def test_no_cut_leaves_the_start_of_a_secret(shift):
    text = f"{'x' * (140 + shift)} 5555 5555 5555 4444 {'y' * 100}"
    once = PERSONAL.text(clean_text(text, [], 200))
    assert "5555" not in once + PERSONAL.reason(f"{quoted(text[100:])} and {quoted(text[130:-90])} are no ids")
    assert PERSONAL.text(once) == once


def test_a_quotation_is_masked_as_the_value_that_it_was():
    masker = Masker(b"one", patterns=[r"^EMP\d+$"])
    assert (
        masker.reason(f"The sender's {quoted('EMP12')} is no id") == f"The sender's '{masker.text('EMP12')}' is no id"
    )


def test_without_content_the_names_of_an_outcomes_fields_keep_nothing_elsewhere():
    said = {"verdict": "bad", "source": "Ada", "account": 12345678, "cost": CARD}
    call = span("call", attributes=said)
    stripped = Masker(b"one", drop_content=True).records(records(call, event(OUTCOME_EVENT, call, said)))
    assert (stripped.spans[0].attributes, stripped.events[0].attributes) == ({}, {"verdict": "bad", "source": "Ada"})


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name.startswith("orders")])
def test_the_ready_patterns_find_nothing_in_a_recorded_run_without_personal_data(name):
    run = next(iter(recording(name)))
    assert PERSONAL.records(run.records) == run.records


@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"indent": 1}])
def test_a_growing_history_is_masked_as_its_messages_are_and_each_only_once(monkeypatch, style):
    masker, read = Masker(secrets.token_bytes(8), ready_patterns=["email"]), Counter()
    text = masker._text
    monkeypatch.setattr(masker, "_text", lambda said, *rest: read.update([said]) or text(said, *rest))
    texts = [f"{'é so on ' * 130}{said}" for said in ("ada@example.com", "no secret", "ada@example.com", "b@x.org")]

    def history(contents):
        return json.dumps([{"role": "user", "content": content} for content in contents], ensure_ascii=False, **style)

    for count in range(1, len(texts) + 1):
        wanted = [re.sub(r"\S+@\S+", lambda found: masker.mask_of(found[0]), said) for said in texts[:count]]
        [masked] = masker.records(records(span("call", attributes={"input.value": history(texts[:count])}))).spans
        assert masked.attributes == {"input.value": history(wanted)}
    assert [times for said, times in read.items() if said.startswith("{")] == [1, 1, 1]


def test_a_long_text_is_masked_by_each_project_s_own_rules():
    text = f"{'so on ' * 200}ada@example.com"
    maskers = [Masker(b"a"), Masker(b"a", ready_patterns=["email"]), Masker(b"b", ready_patterns=["email"])]
    wanted = [text, *(text.replace("ada@example.com", masker.mask_of("ada@example.com")) for masker in maskers[1:])]
    assert [masker.text(text) for masker in maskers] == wanted
