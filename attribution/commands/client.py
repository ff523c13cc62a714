"""The command line's client for a running server."""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

import click
import httpx
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status

DEFAULT_URL = "http://127.0.0.1:8000"
RETRIED_STATUSES = (429, 502, 503, 504)
PATIENCE_SECONDS = 120
LONGEST_WAIT_SECONDS = 30


class ServerError(click.ClickException):
    """`status` is None when no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self.on_wait: Callable[[str], None] = functools.partial(click.echo, err=True)
        self._reached = False
        if not (key.isascii() and key.isprintable() and key):
            raise click.UsageError("Set BACKTRAIL_API_KEY to a key from the project's settings.")
        try:
            self._http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=120)
        except httpx.InvalidURL as error:
            raise click.UsageError(f"BACKTRAIL_URL is not an address: {error}") from None

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Takes httpx's options. Waits out an overload or a restart, so the request must be safe to repeat."""
        deadline, wait = time.monotonic() + PATIENCE_SECONDS, 0.5
        while True:
            try:
                response = self._http.request(method, path, **options)
            except httpx.RequestError as error:
                failure = ServerError(
                    f"Cannot reach {self.url} ({error}). Is the server running, and BACKTRAIL_URL right?"
                )
                # With no answer so far, a wrong address is likelier than a restart.
                retry, asked = self._reached, ""
            else:
                self._reached = True
                if response.is_success:
                    return response
                failure = ServerError(
                    f"The server answered {response.status_code}: {_reason(response)}", response.status_code
                )
                retry, asked = response.status_code in RETRIED_STATUSES, response.headers.get("Retry-After", "")
            wait = min(int(asked) if asked.isdecimal() else max(2 * wait, 1), LONGEST_WAIT_SECONDS)
            if not retry or time.monotonic() + wait > deadline:
                raise failure
            self.on_wait(f"{failure.message} (trying again in {wait:g} s)")
            time.sleep(wait)

    def read(self, path: str, query: httpx.QueryParams | None = None) -> Any:
        try:
            return self.request("GET", path, params=query).json()
        except ValueError:
            raise ServerError(f"{self.url} did not answer as Backtrail does. Is BACKTRAIL_URL right?") from None

    def listed(self, path: str, **filters: Any) -> Iterator[Any]:
        """Every result, a page at a time. A filter that is None is left out."""
        query = httpx.QueryParams({name: value for name, value in filters.items() if value is not None})
        while True:
            page = self.read(path, query)
            yield from page["results"]
            if not page["next"]:
                return
            # Use only the query, since the public host in `next` may be unreachable from here.
            query = httpx.URL(page["next"]).params


def server_options(command: Callable[..., Any]) -> Callable[..., Any]:
    url = click.option(
        "--url", envvar="BACKTRAIL_URL", default=DEFAULT_URL, show_default=True, show_envvar=True, help="The server."
    )
    key = click.option(
        "--key", envvar="BACKTRAIL_API_KEY", default="", show_envvar=True, help="An API key. It picks the project."
    )
    return url(key(command))


def pass_client(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a click command `--url` and `--key`, and a Client as its first argument."""

    @server_options
    @functools.wraps(command)
    def with_client(url: str, key: str, **arguments: Any) -> Any:
        with closing(Client(url.strip(), key.strip())) as client:
            return command(client, **arguments)

    return with_client


def _reason(response: httpx.Response) -> str:
    if response.is_redirect:
        return f"it has moved to {response.headers.get('Location')}; set BACKTRAIL_URL to match"
    with suppress(DecodeError, ValueError, KeyError, TypeError):
        if "protobuf" in response.headers.get("Content-Type", ""):
            return str(Status.FromString(response.content).message)
        return str(response.json()["detail"])
    return response.reason_phrase
