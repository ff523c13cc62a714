import json
import re

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from attribution.analysis.contracts import enforced
from attribution.analysis.outcomes import JUDGED_MODEL, WITHDRAWN
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.text.names import extract_names
from attribution.analysis.text.values import extract_values
from ingest.identities import CONVERSATION, USER
from ingest.masking import Masker
from ingest.masking.masker import MASK
from ingest.records import OUTCOME_EVENT, REVIEW_EVENT, Event, Link, Records, Span, SpanEvent
from tests.support.recorded import RECORDINGS, recording

# Built from parts, so that no secret scanner takes this file for a leak.
RANDOM = "q7Zk2Lm9Xw4Rt6Yb8Nc3Vd5Hf1Jg0PsAe4Uo"
KEY = f"sk-proj-{RANDOM}"
MASKER = Masker(b"one")


def span(attributes, **fields):
    return Span("a" * 32, "b" * 16, "", fields.pop("name", "call"), 1, 2, attributes, **fields)


def masked(attributes, masker=MASKER):
    return masker.records(Records([span(attributes)])).spans[0].attributes


def shape(text, masker=MASKER):
    return MASK.sub("#", masked({"text": text}, masker)["text"])


@pytest.mark.parametrize(
    "secret",
    [
        *(
            prefix + RANDOM
            for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_", "xoxb-", "AIza")
        ),
        "AKIA" + "Q7ZK2LM3XW4RT6YB",
        "bt_" + "0f" * 20,
        f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
        "-----BEGIN RSA " + f"PRIVATE KEY-----\n{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_well_known_key_gets_one_mask_in_prose_and_in_nested_json(secret):
    mask = MASKER.text(secret)
    assert MASK.fullmatch(mask)
    assert masked({"text": f"Use {secret}."}) == {"text": f"Use {mask}."}
    nested = json.dumps([{"content": json.dumps({"note": f"é\n{secret}", "n": 1})}])
    assert json.loads(json.loads(masked({"text": nested})["text"])[0]["content"]) == {"note": f"é\n{mask}", "n": 1}


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"curl -H 'Authorization: Bearer {RANDOM}' x", "curl -H 'Authorization: Bearer #' x"),
        ("authorization: Basic dXNlcjpwYXNz\nHost: a", "authorization: Basic #\nHost: a"),
        ('{"Authorization":"Token abcdef", "n": 1.50}', '{"Authorization":"Token #", "n": 1.50}'),
        ("{'password': 'correct horse', 'user': 'ada'}", "{'password': '#', 'user': 'ada'}"),
        ('{"pin_password": 123456}', '{"pin_password": "#"}'),
        (r'{"cut": "{\"x-api-key\": \"abc12345\", \"a', r'{"cut": "{\"x-api-key\": \"#\", \"a'),
        (rf'{{"cut": "key:\n{KEY} and', r'{"cut": "key:\n# and'),
        ("https://a.test/x?api_key=abc12345&page=2", "https://a.test/x?api_key=#&page=2"),
        ("postgres://ada:p@ss@db:5432/shop", "postgres://ada:#@db:5432/shop"),
        ("Cookie: sid=abc; theme=dark\nHost: a", "Cookie: #\nHost: a"),
        ('[{"name": "X-Api-Key", "value": "abc12345"}]', '[{"name": "X-Api-Key", "value": "#"}]'),
        ("DB_PASSWORD=swordfish ./run", "DB_PASSWORD=# ./run"),
        ('{"key":"password","value":{"stringValue":"swordfish"}', '{"key":"password","value":{"stringValue":"#"}'),
    ],
)
def test_a_named_credential_is_masked_and_its_surroundings_stay(text, left):
    assert shape(text) == left


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens": 4096, "input_tokens": "123456789", "token": "Hello123", "next_page_token": "Cg9vZmZzZXQ6MTAw"}',
        '{"authorization": "AUTH-93821", "prior_authorization": "5b8efff7-9803-8103-d269-b633813fc60c"}',
        '{"password": {"type": "string"}, "api_key": null, "cookie": "oatmeal", "secret": "the butler did it"}',
        '{"idempotency_key": "5b8efff798038103d269b633813fc60c", "id": "call_q7Zk2Lm9Xw4Rt6Yb8Nc3Vd5H"}',
        f"task-{RANDOM} and risk-{RANDOM}",
        "Password: must be eight characters. Authorization: Basic coverage applies to bearer bonds.",
        "api_key=os.getenv('KEY'), password=None, secret: ${SECRET_2}",
        "http://a.test:8080?to=ada@b.test",
    ],
)
def test_counts_ids_and_everyday_words_are_left_alone(text):
    assert shape(text) == text


def test_every_part_of_a_record_is_masked_and_the_original_is_not_changed():
    held = {"k": [{"deep": KEY}], KEY: 1}
    parts = [
        span(held),
        span({}, name=f"GET /?k={KEY}"),
        span({}, status_message=KEY),
        span({}, events=[SpanEvent("exception", 1, held)]),
        span({}, links=[Link("c" * 32, "d" * 16, held)]),
        span({}, resource=held),
        span({}, warnings=[f"{KEY!r} is no id"]),
        span({"http.request.header.x-api-key": [RANDOM], "http.request.header.authorization": RANDOM}),
    ]
    records = Records([span({})] * 70 + parts, [Event("a" * 32, "", "e", "log", 1, held, {"body": KEY}, held)])
    before = msgspec.json.encode(records)
    assert RANDOM.encode() not in msgspec.json.encode(MASKER.records(records))
    assert msgspec.json.encode(records) == before


def test_a_mask_depends_on_the_secret_and_the_key_only():
    mask = MASKER.text(KEY)
    assert masked({"authorization": f"Bearer {KEY}", "password": KEY}) == {
        "authorization": f"Bearer {mask}",
        "password": mask,
    }
    assert len({mask, MASKER.text(KEY + "x"), Masker(b"two").text(KEY)}) == 3


@given(st.text(min_size=1).filter(str.isalnum))
def test_provenance_finds_no_value_in_a_mask(secret):
    said = f"The order id is {MASKER.text(KEY + secret.encode().hex())}."
    assert extract_values(said) == extract_names(said) == []


@pytest.mark.parametrize(
    ("pattern", "text", "left"),
    [
        (r"\bEMP\d+", json.dumps({"a": "staff:\nEMP12"}), '{"a": "staff:\\n#"}'),
        ("Müller", json.dumps([json.dumps(["Frau Müller"])]), json.dumps(['["Frau #"]'])),
        (r"\A\d{16}\z", '{"card": 4111111111111111, "n": 2}', '{"card": "#", "n": 2}'),
        ("(a+)+b", "a" * 5000 + " ab", "a" * 5000 + " #"),
    ],
    ids=["after an escape", "escaped twice", "anchored number", "no backtracking"],
)
def test_a_pattern_sees_text_as_it_reads_once_decoded(pattern, text, left):
    assert shape(text, Masker(b"one", patterns=[pattern])) == left


def test_a_wide_pattern_leaves_what_joins_traces_and_counts_tokens():
    kept = {"upstream_trace_id": "1234" * 8, "gen_ai.usage.input_tokens": 1234}
    assert masked(kept, Masker(b"one", patterns=[r"\d{4}"])) == kept


WORDS = st.lists(st.text(max_size=5) | st.sampled_from([KEY, "password=", "EMP12", '"', "\\", "Bearer "])).map(" ".join)


@given(st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | inner.map(json.dumps), max_leaves=4))
def test_json_stays_valid_no_secret_stays_and_masking_twice_changes_nothing(value):
    masker = Masker(b"one", patterns=[r"EMP\d+"])
    once = masked({"text": json.dumps(value)}, masker)
    assert type(json.loads(once["text"])) is type(value)
    assert not re.search(f"{RANDOM}|EMP12", once["text"])
    assert masked(once, masker) == once


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name.startswith("orders")])
def test_a_recorded_run_has_no_false_hit_and_keeps_its_outline_without_content(name):
    run = next(run for run in recording(name) if run.culprit or not run.has_content)
    assert MASKER.records(run.records) == run.records
    stripped = Masker(b"one", drop_content=True).records(run.records)
    stored, whole, outline = msgspec.json.encode(stripped).decode(), run.run(), build_run(stripped)
    said = [run.request, run.result, *(text for worker in run.workers for text in (worker.task, worker.output))]
    assert not [text for text in said if len(text) > 12 and text[:25] in stored]
    assert {turn.span.span_id for turn in outline.turns} >= {turn.span.span_id for turn in whole.turns}
    assert (outline.input_tokens, outline.output_tokens) == (whole.input_tokens, whole.output_tokens)
    assert analyse(stripped, Rules()).chain.verdict == "undetermined"


@pytest.mark.parametrize("run", recording("orders-crewai"), ids=str)
def test_masking_the_order_id_changes_no_verdict(run):
    records = run.records
    changed = Masker(b"one", patterns=[r"\b[A-Z]{1,3}-\d{3,}\b"]).records(records)
    before, after = (analyse(found, Rules()).chain for found in (records, changed))
    assert changed != records
    assert (after.verdict, [s.turn.agent for s in after.suspects[:1]]) == (
        before.verdict,
        [s.turn.agent for s in before.suspects[:1]],
    )


@pytest.mark.parametrize("naming", ["name", "key"])
def test_a_listed_header_is_masked_as_an_object_as_it_is_in_json(naming):
    headers = [{naming: "X-Api-Key", "value": RANDOM}, {naming: "Accept", "value": "text/plain"}]
    assert masked({"sent": headers})["sent"] == json.loads(masked({"sent": json.dumps(headers)})["sent"])
    assert RANDOM not in str(masked({"sent": headers}))


def test_a_wide_pattern_leaves_counts_that_a_library_packs_as_json():
    key, wide = "langfuse.observation.usage_details", Masker(b"one", patterns=[r"\d{4,}"])
    after = json.loads(masked({key: '{"input": 12345, "account": 1234567890}'}, wide)[key])
    assert after == {"input": 12345, "account": wide.mask_of("1234567890")}


@pytest.mark.parametrize("name", [OUTCOME_EVENT, REVIEW_EVENT])
def test_a_wide_pattern_leaves_a_withdrawal(name):
    sent = Records([], [Event("a" * 32, "", "1", name, 1, {"verdict": WITHDRAWN})])
    assert Masker(b"one", patterns=[r"[a-z]{9}"]).records(sent) == sent


def test_dropping_content_keeps_what_the_proxy_did_and_whose_root_was_reviewed():
    clauses = [f"obligation.invariants[{number}]" for number in range(20)]
    kept = {enforced.WITHHELD: True, enforced.REFUSED: True}
    kept |= {enforced.BROKEN_CLAUSES: clauses, enforced.UNCHECKED_CLAUSES: ["budgets.tokens"]}
    sent = Records([span(kept)], [Event("a" * 32, "", "1", REVIEW_EVENT, 1, {"agreed": True, JUDGED_MODEL: "m-1"})])
    assert Masker(b"one", drop_content=True).records(sent) == sent


@pytest.mark.parametrize(
    ("identity", "name"), [(one, name) for one in (USER, CONVERSATION) for name in one.metadata_names]
)
def test_dropping_content_keeps_the_ids_in_metadata(identity, name):
    after = masked({"metadata": json.dumps({name: "a-7", "note": "private"})}, Masker(b"one", drop_content=True))
    assert (identity.first([after]), "private" in str(after)) == ("a-7", False)


PIECES = st.sampled_from(["}", "}]", '"', ", {", " ", "postgres://app:pa", "ss@db", '"password"', ': "hunter22"', KEY])


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2]), st.lists(PIECES, max_size=3).map("".join)), max_size=4))
@example([(0, "postgres://app:pa}]"), (1, "ss@db")])
@example([(0, '"password"}]'), (2, ': "hunter22"')])
def test_a_growing_history_is_masked_as_each_copy_is_alone(growth):
    texts = ['[{"content": "' + "All is well. " * 100 + '"}]']
    for dropped, added in growth:
        texts.append(texts[-1][: len(texts[-1]) - dropped] + added)
    together = MASKER.records(Records([span({"history": text}) for text in texts]))
    assert [one.attributes for one in together.spans] == [masked({"history": text}) for text in texts]
