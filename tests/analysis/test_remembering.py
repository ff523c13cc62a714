import json
import random

import pytest

from attribution.analysis.dialects.messages import enveloped_messages, read_messages
from attribution.analysis.remembering import Remembered


def test_a_text_is_read_once_until_the_room_is_used_up():
    read = []
    lengths = Remembered(lambda text: read.append(text) or len(text), most_bytes=1000)
    first, second, third, huge = "a" * 250, "b" * 250, "c" * 250, "d" * 900
    assert [lengths[text] for text in (first, second, first, third, first, huge)] == [250] * 5 + [900]
    assert read == [first, second, third, first, huge]
    assert huge not in lengths


def message(chance):
    text = " ".join(chance.choices(["refund", "订单", '"role"', "},{", "\\", "\n", "41.50"], k=chance.randint(1, 60)))
    call = {"id": f"call-{chance.randrange(3)}", "name": "find", "arguments": {"query": text}}
    return chance.choice(
        [
            {"role": "user", "content": text},
            {"role": "assistant", "parts": [{"type": "text", "content": text}, {"type": "tool_call", **call}]},
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": call["id"], "response": text}]},
            {"role": "assistant", "content": None},
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_growing_history_reads_as_if_each_copy_were_parsed_whole(seed):
    chance, history = random.Random(seed), [{"role": "system", "content": "Be brief."}]
    for _ in range(20):
        history.append(message(chance))
        recorded = json.dumps(history, ensure_ascii=chance.random() < 0.5)
        assert read_messages(recorded, "user") == enveloped_messages(history)
