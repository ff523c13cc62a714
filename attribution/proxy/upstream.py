import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from attribution.proxy.calls import Reply, Request

# Headers that describe one connection or one encoding of the body.
_NOT_PASSED_ON = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te", "trailer"}
    | {"transfer-encoding", "upgrade", "host", "expect", "content-length", "accept-encoding"}
)
# aiohttp undoes these. A body in any other encoding is passed on as it is, and so needs its header.
_DECODED = ("gzip", "deflate", "br", "zstd")
# Shorter than servers keep a connection open, so that no request is lost on one that is just closing.
_KEEP_ALIVE_SECONDS = 1
_CONNECT_SECONDS = 10


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
        # A cookie set for one caller must not be sent for the next.
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
    )


def address_of(base: str, target: str) -> URL:
    """The path goes below the configured address, and cannot change its host."""
    path, _, query = target.partition("?")
    root, _, fixed_query = base.partition("?")
    query = "&".join(filter(None, (fixed_query, query)))
    address = root if path in ("", "/") else root.rstrip("/") + path
    return URL(f"{address}?{query}" if query else address, encoded=True)


async def read_up_to(stream: aiohttp.StreamReader, limit: int) -> bytes:
    """Stops once past `limit`, so a longer result means that the body is too large."""
    body = bytearray()
    while len(body) <= limit and (chunk := await stream.readany()):
        body += chunk
    return bytes(body)


async def read_request(incoming: web.BaseRequest, limit: int) -> bytes:
    try:
        return await read_up_to(incoming.content, limit)
    except web.RequestPayloadError:
        raise web.HTTPBadRequest(text="The request's body does not match its Content-Encoding or length.") from None


def timed_out(seconds: float) -> Reply:
    return Reply(504, error=f"timed out, with no whole reply in {seconds:g} s")


class Upstream:
    def __init__(self, session: aiohttp.ClientSession, max_body_bytes: int, keys: Iterable[str]) -> None:
        self._session, self._limit = session, max_body_bytes
        self._keys = set(keys) - {""}

    def passed_on(self, headers: Mapping[str, str]) -> CIMultiDict[str]:
        """Also drops any header that holds a Backtrail key, which a caller may send by mistake."""
        named = {name.strip() for name in headers.get("Connection", "").lower().split(",")}
        return CIMultiDict(
            (name, value)
            for name, value in headers.items()
            if (lower := name.lower()) not in _NOT_PASSED_ON and lower not in named
            if not (lower == "content-encoding" and value.lower() in _DECODED)
            if not any(key in value for key in self._keys)
        )

    async def fetch(self, base: str, request: Request, trace: Mapping[str, str], seconds: float) -> Reply:
        """The whole reply, or why there is none."""
        try:
            async with asyncio.timeout(seconds), self._send(base, request, trace, request.body) as response:
                body = await read_up_to(response.content, self._limit)
        except aiohttp.ClientError as error:
            return _broken_off(error)
        except TimeoutError:
            return timed_out(seconds)
        if len(body) > self._limit:
            return Reply(502, error=f"replied with more than the limit of {self._limit:,} bytes")
        return Reply(response.status, self.passed_on(response.headers), body)

    async def relay(
        self,
        base: str,
        request: Request,
        trace: Mapping[str, str],
        incoming: web.BaseRequest,
        head: bytes | None = None,
    ) -> tuple[web.StreamResponse, Reply]:
        """Streams both ways, whatever the size, and keeps each body that is within the limit.

        `head` is what `read_request` gave, if it has been called.
        """
        head = await read_request(incoming, self._limit) if head is None else head
        request.body = head if len(head) <= self._limit else None
        outgoing, kept = web.StreamResponse(), bytearray()
        data = _chained(head, incoming.content) if request.body is None else head
        if request.body is None and incoming.content_length and "Content-Encoding" not in incoming.headers:
            request.headers["Content-Length"] = str(incoming.content_length)
        try:
            async with self._send(base, request, trace, data) as response:
                outgoing.set_status(response.status, response.reason)
                outgoing.headers.extend(self.passed_on(response.headers))
                if "Content-Encoding" not in response.headers:
                    outgoing.content_length = response.content_length
                async for chunk in response.content.iter_any():
                    kept += chunk if len(kept) <= self._limit else b""
                    if not await _write(outgoing, incoming, chunk):
                        return outgoing, Reply(response.status)
        except aiohttp.ClientError as error:
            reply = _broken_off(error)
            if outgoing.prepared and incoming.transport:
                # Half a reply must not look like a whole one.
                incoming.transport.abort()
                return outgoing, reply
            return web.json_response({"detail": f"The server behind the proxy {reply.error}."}, status=502), reply
        return outgoing, Reply(response.status, body=bytes(kept) if len(kept) <= self._limit else None)

    def _send(
        self, base: str, request: Request, trace: Mapping[str, str], data: bytes | AsyncIterator[bytes] | None
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        headers = request.headers.copy()
        headers.update(trace)
        address = address_of(base, request.target)
        return self._session.request(request.method, address, headers=headers, data=data or None, allow_redirects=False)


async def _chained(head: bytes, rest: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    yield head
    async for chunk in rest.iter_any():
        yield chunk


async def _write(outgoing: web.StreamResponse, incoming: web.BaseRequest, chunk: bytes) -> bool:
    """False once the caller has gone, which is no fault of the worker's."""
    with suppress(ConnectionError):
        await outgoing.prepare(incoming)
        await outgoing.write(chunk)
        return True
    return False


def _broken_off(error: aiohttp.ClientError) -> Reply:
    """The error's own text is left out, since it names addresses that the caller need not know."""
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return Reply(502, error=f"could not be reached ({type(error).__name__})")
    return Reply(502, error=f"broke off its reply, or sent one that is not HTTP ({type(error).__name__})")
