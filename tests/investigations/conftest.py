import time

import pytest

from attribution.investigations.endpoint import Endpoint
from tests.support.investigated import FINDING, ModelService, library_chat, reply
from tests.support.storing import store


@pytest.fixture(autouse=True)
def no_settling(settings):
    settings.SETTLE_SECONDS = 0


@pytest.fixture
def model(settings):
    with ModelService(reply(FINDING)) as service:
        settings.MODEL_ENDPOINT = Endpoint(service.url, "judge-1", "the-key", from_operator=True)
        yield service
        service.gate.set()


@pytest.fixture
def stored_chat(project):
    def make(**options):
        chat = library_chat(time.time_ns() - 60 * 10**9, **options)
        store(project, *chat.records.spans)
        chat.path, chat.page = f"/api/v1/runs/{chat.last.trace_id}", f"/p/shop/runs/{chat.last.trace_id}"
        return chat

    return make


@pytest.fixture
def chat(stored_chat):
    return stored_chat()
