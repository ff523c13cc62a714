import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attribution.analysis.provenance.trail import value_positions
from attribution.analysis.text.context import field_of
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.number_words import spelled_values
from attribution.analysis.text.values import extract_values


def repeats(claim, source):
    (stated,) = extract_values(claim) or spelled_values(claim)
    return any(same_value(stated, value) for value in extract_values(source))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Pay $1,240.50, then 1.240,50 € or 1 240,50 €.", ["$1,240.50", "1.240,50 €", "1 240,50 €"]),
        ("Ticket INC-4471 on build v2.14.1 (9f3a71c)", ["INC-4471", "v2.14.1", "9f3a71c"]),
        ("at 2031-03-09T06:48:57.381165Z", ["2031-03-09", "06:48:57.381165Z"]),
        ("at 2031-03-09T06:48:57+02:00.", ["2031-03-09", "06:48:57+02:00"]),
        ("open 09:00-17:30", ["09:00", "17:30"]),
        ("1. Pack 5kg\n2. Take seat 14C\n3) A 7-day pass", ["5kg", "14C", "7-day"]),
        ("营收为3.5亿元，同比增长12.4%，订单SO2291于3月9日发货", ["3.5亿元", "12.4%", "SO2291", "3月9日"]),
        ("[120,340,560]", ["120", "340", "560"]),
        ("bolt,120,340,9.5", ["120", "340", "9.5"]),
        ("from March 9-12, 2031", ["March 9", "12, 2031"]),
        ("you may 5 times", ["5"]),
        ("call +49 30 555 0134 or (617) 555-0134", ["49 30 555 0134", "617) 555-0134"]),
        ("adds $500-$1,500", ["$500", "$1,500"]),
        ("no digits here", []),
    ],
)
def test_values_are_found_whole(text, values):
    assert [value.text for value in extract_values(text)] == values


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("$8,315.20", "8315.2"),
        ("8.315,20 €", "8315.2"),
        ("8 315,20 €", "8315.2"),
        ("CHF 8'315.20", "8315.2"),
        ("8.315 €", "8315"),
        ("₹1,23,456", "123456"),
        ("８３１５．２０", "8315.2"),
        ("19%", "0.19"),
        ("0.19", "19 %"),
        ("4,5 %", "0.045"),
        ("25 bps", "0.25%"),
        ("$8,315", "8315.2"),
        ("about $8,300", "8315.2"),
        ("8.3k", "8315.2"),
        ("$4.2M", "4183000"),
        ("4,2 Mio. €", "4183000"),
        ("418.3万元", "4183000"),
        ("1.2亿", "120000000"),
        ("$4.2 million", '{"revenue_musd": 4.2}'),
        ("$83.15", '{"amount_cents": 8315}'),
        ("26.5 lb", '{"weight_kg": 12}'),
        ("98.6°F", "37 °C"),
        ("1.5 hours", '{"duration_minutes": 90}'),
        ("March 9, 2031", "2031-03-09"),
        ("9th of March", "2031-03-09"),
        ("9. März 2031", "2031-03-09"),
        ("09.03.2031", "2031-03-09"),
        ("9 mars 2031", "2031-03-09"),
        ("9 de marzo de 2031", "2031-03-09"),
        ("2031年3月9日", "2031-03-09"),
        ("3/9/2031", "2031-03-09"),
        ("9/3/31", "2031-03-09"),
        ("March 2031", "2031-03-09"),
        ("March 9, 2031", "1930824000"),
        ("2:30 pm", "14:30:00"),
        ("14h30", "14:30"),
        ("14.30 Uhr", "14:30"),
        ("下午2点半", "14:30"),
        ("inc4471", "INC-4471"),
        ("#4471", "INC-4471"),
        ("9f3a71c", "9f3a71c04be2d1"),
        ("twenty-five", "25"),
        ("two thousand three hundred", "2300"),
        ("dreiundzwanzig", "23"),
        ("三万五千", "35000"),
    ],
)
def test_another_spelling_is_the_same_value(claim, source):
    assert repeats(claim, source)


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("$8,351.20", "8315.2"),
        ("$8,315.30", "8315.2"),
        ("$9,000", "8315.2"),
        ("83152", "8315.2"),
        ("7.3", "2031-03-09T06:48:57.381165Z"),
        ("1.9%", "0.19"),
        ("$4.2B", "$4.2M"),
        ("$83.15", "83.15 EUR"),
        ("50 mg", "50 mcg"),
        ("March 19, 2031", "2031-03-09"),
        ("March 9, 2032", "2031-03-09"),
        ("2:30 am", "14:30"),
        ("INC-4417", "INC-4471"),
        ("INC-447", "INC-4471"),
    ],
)
def test_a_different_value_is_not_excused_as_a_spelling(claim, source):
    assert not repeats(claim, source)


@pytest.mark.parametrize("text", ['{"net": 12.5}', "{'net': '12.5'}", r'"{\"net\": -12.5}"', "Row(net=12.5)"])
def test_a_value_knows_its_field(text):
    assert [field_of(value) for value in extract_values(text)] == ["net"]


def test_positions_cover_names_and_do_not_overlap():
    text = "We booked Harbour View for March 9, 2031 at ８０ €."
    assert [text[at.start : at.end] for at in value_positions(text)] == ["Harbour View", "March 9, 2031", "８０ €"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"0123456789,.-:/_ $%+()'年月万点eTxMk٣９é\n", "May ", "EUR", "2031", "000"])).map(
        "".join
    )
)
def test_any_text_gives_ordered_values_that_equal_themselves(text):
    values = extract_values(text)
    assert [value.start for value in values] == sorted(value.start for value in values)
    assert all(0 <= value.start < value.end <= len(text) and same_value(value, value) for value in values)
