import msgspec
import pytest

from attribution.contract_tests.suites.cases import Case
from attribution.contract_tests.suites.expectations import unmet
from attribution.contract_tests.suites.regression_sets import SetError, read_set

LINE = b'{"id": 1, "name": "a", "worker": "w", "case": {"input": "a\xe2\x80\xa8b"}}'


@pytest.mark.parametrize(
    ("expected", "answer", "is_met"),
    [
        ("not eligible", "Sadly, it isn't eligible.", True),
        ("not eligible", "You qualify for a refund.", False),
        ("not eligible", "No problem, it is eligible.", False),
        ("eligible", "It is not eligible.", False),
        ("not eligible | ineligible", "It is ineligible.", True),
        ("refund 1420.5", "Your refund is $1,420.50.", True),
        ("refund $1,420.50", "Your refund is $14,205.", False),
        ("84.25", "About $84.", False),
        ("84.25", "It is $84.26.", False),
        ("A-1009\nshipped", "A-1009 is packed.", False),
        ("no", "Yes, it is.", False),
        ("no", "No, sorry.", True),
        ('{"eligible": false}', '{"result": {"eligible": false, "why": "late"}}', True),
        ('{"eligible": false}', '{"eligible": true}', False),
        ('{"eligible": false}', "It is not eligible.", False),
    ],
)
def test_an_expected_answer(expected, answer, is_met):
    assert (not any(unmet(expected, answer))) is is_met


def test_a_released_case_opens_and_spares_the_reply_that_denies_its_word():
    stored = '{"input": "Refund?", "wrong_values": [{"value": "eligible", "field": ""}], "needed": null}'
    case = msgspec.json.decode(stored, type=Case)
    assert any(case.faults("Good news, it is eligible."))
    assert not any(case.faults("Sorry, it is not eligible."))


def test_a_set_reads_the_same_as_editors_save_it():
    assert read_set(b"\xef\xbb\xbf" + LINE + b"\r\n\r\n" + LINE + b"\r\n") == read_set(LINE)


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"", "no case"),
        (LINE.decode().encode("utf-16"), "not UTF-8"),
        (LINE + b"\n" + LINE[:-9], "Line 2"),
        (LINE.replace(b'"input"', b'"expectd": "", "input"'), "expectd"),
        (LINE + b"\n" + LINE.replace(b'"w"', b'"x"'), "the id 1"),
        (LINE.replace(b'"input"', b'"guards": [{"form": "conduct", "worker": "w"}], "input"'), "Give tool"),
    ],
)
def test_a_bad_set_is_refused_with_its_cause(data, named):
    with pytest.raises(SetError, match=named):
        read_set(data)
