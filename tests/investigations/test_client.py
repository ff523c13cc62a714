import json

import pytest

from attribution.analysis.investigation.dialogue import ModelError
from attribution.analysis.model import Message
from attribution.investigations import client
from attribution.investigations.client import Reply, complete
from attribution.investigations.endpoint import ANTHROPIC, OPENAI, Endpoint
from tests.support.investigated import ModelService
from tests.support.receivers import Trickler

ASKED = [Message("system", "Be brief."), Message("user", "Ready?")]
both_protocols = pytest.mark.parametrize("protocol", [OPENAI, ANTHROPIC])


@pytest.fixture
def service():
    with ModelService("Yes.") as running:
        yield running


def failure(url, protocol=OPENAI):
    with pytest.raises(ModelError) as raised:
        complete(Endpoint(url, "m", "the-key", protocol), ASKED)
    assert "the-key" not in str(raised.value)
    return raised.value


@pytest.mark.parametrize(("protocol", "path"), [(OPENAI, "/v1/chat/completions"), (ANTHROPIC, "/v1/messages")])
def test_a_reply_comes_with_its_tokens_and_no_other_key_is_sent(service, protocol, path, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "not-for-this-address")
    assert complete(Endpoint(service.url, "m", protocol=protocol), ASKED) == Reply("Yes.", 900, 100)
    [request] = service.requests
    assert (request.path, request.json["model"]) == (path, "m")
    assert b"Be brief." in request.body
    assert "not-for-this-address" not in str(request.headers)


def test_a_server_that_refuses_newer_options_is_asked_plainly(service):
    service.statuses = [400]
    assert complete(Endpoint(service.url, "m"), ASKED, as_json=True).text == "Yes."
    assert [sorted(asked.keys() - {"model", "messages"}) for asked in service.documents] == [
        ["max_completion_tokens", "response_format"],
        ["max_tokens"],
    ]


@both_protocols
@pytest.mark.parametrize(
    ("status", "temporary", "words"),
    [
        (429, True, "throttling"),
        (503, True, "503"),
        (401, False, "key"),
        (307, False, "Redirects"),
        (400, False, "long"),
    ],
)
def test_a_refusal_is_told_in_our_words(service, protocol, status, temporary, words):
    service.replies = lambda request: (status, b'{"error": {"message": "the-key exceeds the context"}}')
    service.answer_headers |= {"Retry-After": "40", "Location": f"{service.url}/elsewhere"}
    error = failure(service.url, protocol)
    assert (error.temporary, error.retry_after, words in str(error)) == (temporary, 40, True)
    assert len({request.path for request in service.requests}) == 1


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("<html>Sign in</html>", "not as a model's API"),
        ({"choices": [{"message": {"refusal": "No."}}]}, "declined"),
        ({"content": [], "stop_reason": "refusal"}, "declined"),
        ("x" * 2**21, "1 MiB"),
    ],
    ids=range(4),
)
def test_an_answer_that_is_none(service, body, words):
    service.answer = json.dumps(body).encode()
    assert words in str(failure(service.url))


@both_protocols
@pytest.mark.parametrize("opening", [b"HTTP/1.1 200 OK\r\nX-Slow:", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_trickle_meets_the_deadline(protocol, opening, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.2)
    with Trickler() as server:
        server.opening = opening
        error = failure(f"http://127.0.0.1:{server.port}/v1", protocol)
    assert (error.temporary, str(error)) == (True, "The model did not answer within 0.2 s.")
