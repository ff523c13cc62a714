import json

import pytest
from click.testing import CliRunner

from attribution.commands.explain import command
from ingest.otlp.encode import encode_traces
from tests.support.investigated import FINDING, ModelService, library_chat, reply
from tests.support.spans import agent

SECRET = "sk-proj-" + "Ab3" * 16


@pytest.fixture
def explain(tmp_path):
    chats = [library_chat(request=f"Renew L-77. My key is {SECRET}") for _ in range(3)]
    (file := tmp_path / "chats.pb").write_bytes(encode_traces([span for chat in chats for span in chat.records.spans]))

    def run(url, *options):
        environment = {"BACKTRAIL_MODEL_URL": url, "BACKTRAIL_MODEL": url and "judge-1"}
        return CliRunner().invoke(command, [str(file), "--json", "--investigate", *options], env=environment)

    return run


def test_each_conversation_is_read_once_masked_and_up_to_the_limit(explain):
    with ModelService(reply(FINDING)) as model:
        result = explain(model.url, "--most", "2")
    authors = [suspect["author"] for chain in json.loads(result.stdout) for suspect in chain["suspects"]]
    assert (result.exit_code, len(model.requests), set(authors)) == (0, 2, {"judge-1"})
    assert "read 2 of 3 cases, for 2,000 tokens" in result.stderr
    assert SECRET not in str(model.requests)


def test_a_model_that_fails_costs_no_chain(explain):
    with ModelService("") as model:
        model.statuses = [401] * 3
        result = explain(model.url)
    assert (result.exit_code, len(json.loads(result.stdout))) == (2, 6)
    assert "Check the key" in result.stderr


def test_with_no_model_it_says_what_to_set(explain):
    assert "BACKTRAIL_MODEL_URL" in explain("").stderr


def test_a_run_with_no_content_does_not_count_as_read(explain, tmp_path):
    (tmp_path / "chats.pb").write_bytes(encode_traces([agent("desk")]))
    with ModelService(reply(FINDING)) as model:
        result = explain(model.url)
    assert (model.requests, "read 0 of 1 cases" in result.stderr) == ([], True)
