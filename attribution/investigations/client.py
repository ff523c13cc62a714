"""One call to a model, through its vendor's library. Needs no server.

Errors never quote the service's message, since it may repeat the key or the prompt.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http.client import responses
from typing import Any

import httpx2
import msgspec

from attribution.alerts.transports.deadline import Watch, deadline
from attribution.alerts.transports.failures import SendError
from attribution.analysis.investigation.dialogue import ModelError
from attribution.analysis.model import Message
from attribution.investigations.endpoint import ANTHROPIC, Endpoint
from ingest.values import storable

TIMEOUT_SECONDS = 300
CONNECT_SECONDS = 10
# Models that reason count their thinking against this.
MAX_OUTPUT_TOKENS = 16_000
# Older servers refuse a limit that, with the prompt, exceeds their context.
MODEST_OUTPUT_TOKENS = 4000
MAX_REPLY_BYTES = 2**20

_HINTS = {
    401: " Check the key.",
    403: " Check the key.",
    404: " Check the model's name, and that the address ends as the service's docs say, usually in /v1.",
    429: " It is throttling, or its credit is used up.",
}
_TOO_LONG = ("context", "too long", "too large")


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    input_tokens: int  # Zero where the service does not say.
    output_tokens: int


class NotServedError(ModelError):
    """The service did no work, and so charges nothing."""


class _Usage(msgspec.Struct):
    """Token counts, under OpenAI's names and Anthropic's."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Anthropic's protocol counts these apart from the other input.
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Part(msgspec.Struct):
    text: str = ""


class _Said(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Said
    finish_reason: str | None = None


class _Body(_Said):
    choices: list[_Choice] = []
    stop_reason: str | None = None
    usage: _Usage | None = None


def complete(endpoint: Endpoint, messages: list[Message], as_json: bool = False) -> Reply:
    """Raises ModelError. It never retries what may have been paid for."""
    try:
        with deadline(TIMEOUT_SECONDS) as watch, _http_client(watch) as http:
            # With no key of ours, each library would send the one in its own environment variable.
            options = {"api_key": endpoint.key or "none", "http_client": http, "max_retries": 0}
            options |= {"timeout": http.timeout, "default_headers": {"Accept-Encoding": "identity"}}
            if endpoint.protocol == ANTHROPIC:
                return _read(_ask_anthropic(endpoint, messages, options))
            return _read(_ask_openai(endpoint, messages, as_json, options))
    except SendError:
        raise ModelError(f"The model did not answer within {TIMEOUT_SECONDS:g} s.", temporary=True) from None


def _http_client(watch: Watch) -> httpx2.Client:
    def note_connection(event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(".connect_tcp.complete"):
            watch(details["return_value"].get_extra_info("socket"))

    def bound(response: httpx2.Response) -> None:
        response.stream = _Bounded(response.stream)

    return httpx2.Client(
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        # A redirect would carry the key and the case to an address that nobody chose.
        follow_redirects=False,
        event_hooks={
            "request": [lambda request: request.extensions.update(trace=note_connection)],
            "response": [bound],
        },
    )


def _ask_openai(endpoint: Endpoint, messages: list[Message], as_json: bool, options: dict[str, Any]) -> bytes:
    import openai  # Each library takes a second or two to load, and most servers never need it.

    chat = openai.OpenAI(base_url=endpoint.url, **options).chat.completions.with_raw_response
    asked: dict[str, Any] = {"model": endpoint.model, "messages": [_document(message) for message in messages]}
    preferred: dict[str, Any] = {"response_format": {"type": "json_object"}} if as_json else {}
    try:
        try:
            return chat.create(**asked, **preferred, max_completion_tokens=MAX_OUTPUT_TOKENS).http_response.content
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            # OpenAI's newer models refuse the old name of the limit; some compatible servers, the new one.
            try:
                return chat.create(**asked, max_tokens=MODEST_OUTPUT_TOKENS).http_response.content
            except openai.BadRequestError:
                raise error from None
    except openai.APIStatusError as error:
        raise _refused(error.response) from None
    except openai.APIConnectionError as error:
        raise _unreachable(error.__cause__) from None


def _ask_anthropic(endpoint: Endpoint, messages: list[Message], options: dict[str, Any]) -> bytes:
    import anthropic

    client = anthropic.Anthropic(base_url=endpoint.url.rstrip("/").removesuffix("/v1"), **options)
    asked: dict[str, Any] = {"messages": [_document(message) for message in messages if message.role != "system"]}
    if system := "\n\n".join(message.text for message in messages if message.role == "system"):
        asked["system"] = system
    try:
        sent = client.messages.with_raw_response.create(model=endpoint.model, max_tokens=MAX_OUTPUT_TOKENS, **asked)
        return sent.http_response.read()
    except anthropic.APIStatusError as error:
        raise _refused(error.response) from None
    except anthropic.APIConnectionError as error:
        raise _unreachable(error.__cause__) from None


def _document(message: Message) -> dict[str, str]:
    return {"role": message.role, "content": message.text}


def _read(content: bytes) -> Reply:
    try:
        body = msgspec.json.decode(content, type=_Body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        body = _Body()
    if not body.choices and body.content is None:
        raise NotServedError("The address answered, but not as a model's API does. Check it, and the protocol.")
    said, ending = (
        (body.choices[0].message, body.choices[0].finish_reason) if body.choices else (body, body.stop_reason)
    )
    if said.refusal or ending in ("content_filter", "refusal"):
        raise ModelError("The model declined to answer.")
    text = said.content if isinstance(said.content, str) else "".join(part.text for part in said.content or ())
    usage = body.usage or _Usage()
    read = sum(filter(None, (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)))
    counts = (usage.prompt_tokens or read, usage.completion_tokens or usage.output_tokens)
    return Reply(storable(text), *(count if count and 0 < count < 10**8 else 0 for count in counts))


def _refused(response: httpx2.Response) -> ModelError:
    code = response.status_code
    hint = _HINTS.get(code, " Redirects are not followed: give the final address." if code < 400 else "")
    if code in (400, 413) and any(words in response.text.lower() for words in _TOO_LONG):
        hint = " The case file is too long for it: give the model a larger context, or make case files smaller."
    wait = response.headers.get("Retry-After", "")
    return NotServedError(
        f"The model's service answered {code} {responses.get(code, '')}".rstrip() + f".{hint}",
        temporary=code in (408, 409, 429) or code >= 500,
        retry_after=int(wait[:9]) if wait.isdecimal() else 0,
    )


def _unreachable(cause: BaseException | None) -> ModelError:
    if isinstance(cause, ModelError):
        return cause
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        untrusted = "certificate" in str(cause).lower()
        reason = "has a TLS certificate that is not trusted" if untrusted else "could not be reached"
        return NotServedError(f"The model's service {reason}.", temporary=not untrusted)
    return ModelError("The connection to the model broke before it had answered.", temporary=True)


class _Bounded(httpx2.SyncByteStream):
    """Limits a response's size, since the vendors' libraries would read an endless one into memory."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise ModelError("The model's answer was longer than 1 MiB.")
            yield chunk

    def close(self) -> None:
        self._stream.close()
