import numpy as np
import pytest
from django.utils.safestring import SafeString

from ingest.json_text import NOT_WRITABLE, json_or_text, json_text, unquoted


def test_what_libraries_hand_out_is_written_as_plain_values():
    assert json_text([SafeString("é"), np.float64(0.5), np.array([1, np.nan])]) == '["é",0.5,[1.0,null]]'
    with pytest.raises(NOT_WRITABLE):
        json_text(object())


@pytest.mark.parametrize("text", ["NaN", "1e999", '"\ud800"', r'"\ud800"', "[" * 100_000, ""], ids=range(6))
def test_text_that_is_not_json_stays_text(text):
    assert json_or_text(text) is text
    assert unquoted(text) is text


def test_a_long_whole_number_is_not_rounded():
    assert json_or_text("[123456789012345678901234567]") == [123456789012345678901234567]
