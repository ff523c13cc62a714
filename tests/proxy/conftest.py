"""A proxy in the test's own event loop, between stand-ins for workers, tools, hooks and Backtrail."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.proxy.server import listening, running
from attribution.proxy.setup import Setup, choose_contract
from attribution.proxy.upstream import new_session
from ingest.otlp import PROTOBUF, decode_logs, decode_traces
from ingest.records import Records
from tests.support.contracts import contracts_from

ANY_PORT = ("127.0.0.1", 0)
CONTRACT = {
    "id": "parcel-price",
    "version": 1,
    "worker": "pricing",
    "precondition": {"schema": {"type": "object", "required": ["weight_kg"]}},
    "obligation": {"schema": {"type": "object", "required": ["price"], "properties": {"price": {"minimum": 0}}}},
}


class Rig:
    """`script[name]` lists a stand-in's replies in order, and the last repeats: JSON, a status or a handler."""

    key = "a-backtrail-key"

    def __init__(self, folder):
        self.spool = folder / "spool"
        self.script = {name: [{"price": 6.5}] for name in ("pricing", "backup", "tariff")}
        self.script |= {"release": [204], "api": [404], "v1": [self.take_export]}
        self.seen = defaultdict(list)
        self.exported, self._taken = Records(), set()
        self._proxy = AsyncExitStack()

    async def start(self, contract=None, tools=(), **options):
        self.book = choose_contract(contracts_from(CONTRACT | (contract or {})), "pricing")
        workers, hooks = self._addresses("pricing", "backup"), self._addresses("release")
        options = {"backtrail_url": self.stand_ins, "ingest_key": self.key, "read_key": self.key} | options
        setup = Setup(self.book, workers, self.spool, self._addresses(*tools), hooks, **options)
        self.url, self.tools_url = await self._proxy.enter_async_context(running(setup, ANY_PORT, ANY_PORT))

    async def stop(self):
        await self._proxy.aclose()

    async def call(self, task=None, *, path="", **options):
        options = options if "data" in options else {"json": task or {"weight_kg": 2}, **options}
        response = await self.http.post(self.url + path, allow_redirects=False, **options)
        response.bytes, response.result = await response.read(), response.headers.get("Backtrail-Result")
        return response

    async def analysis(self, *other_spans, events=()):
        """Of all that the proxy exported, with the contract registered."""
        await self.stop()
        spans = {span.span_id: span for span in (*self.exported.spans, *other_spans)}
        return analyse(Records(list(spans.values()), [*self.exported.events, *events]), Rules(contracts=self.book))

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)

    async def take_export(self, request):
        decode = decode_traces if request.path == "/v1/traces" else decode_logs
        # A batch that is under way when the proxy stops is sent again, and Backtrail stores it once.
        if (body := await request.read()) not in self._taken:
            self._taken.add(body)
            self.exported.extend(decode(body, PROTOBUF).records)
        return web.Response()

    def _addresses(self, *names):
        return {name: f"{self.stand_ins}/{name}" for name in names}

    async def stand_in(self, request):
        name = request.path.split("/")[1]
        request.body = await request.read()
        self.seen[name].append(request)
        reply = self.script[name].pop(0) if len(self.script[name]) > 1 else self.script[name][0]
        if callable(reply):
            return await reply(request)
        return web.Response(status=reply) if isinstance(reply, int) else web.json_response(reply)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def rig(tmp_path, anyio_backend):
    rig = Rig(tmp_path)
    async with listening(rig.stand_in, ANY_PORT) as rig.stand_ins, new_session() as rig.http:
        yield rig
        await rig.stop()
