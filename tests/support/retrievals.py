"""Runs of a helper that opens a file and retrieves documents, from which patterns are found."""

import json
import time

from tests.support.faults import arrive, outcome, tick
from tests.support.spans import agent, llm, new_span_id, tool


def run(verdict=None, *, document="Guide", locked=False, user=None, age=3600, model="m1"):
    about = {"user.id": user or new_span_id(), "contract.model_version": model}
    turn = agent("helper", task="Help", output="Here you go.", zero_ns=time.time_ns() - age * 10**9, attributes=about)
    documents = [{"title": name, "content": "Text."} for name in (document, f"Ticket {new_span_id()}")]
    path = f"/srv/{new_span_id()}.txt"
    spans = [
        tool("open_file", turn, arguments={}, result=f"Error: {path} is locked by another process" if locked else "Hi"),
        tool("search", turn, at=2, attributes={"gen_ai.retrieval.documents": json.dumps(documents)}),
        llm(turn, output="Here you go.", at=4),
    ]
    return [turn, *spans, *([outcome(turn, verdict)] if verdict else [])]


def runs(count, *given, **options):
    return [run(*given, **options) for _ in range(count)]


def send(project, batch):
    arrive(project, *(item for items in batch for item in items))
    tick(700)
    return {incident.title: incident for incident in project.incidents.active()}
