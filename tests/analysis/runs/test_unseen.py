import base64
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.analysis.dialects.media import without_base64
from attribution.analysis.model import StepKind, ToolDefinition
from attribution.analysis.runs.assemble import build_run
from tests.support.spans import agent, llm, records, span, span_event, tool

BYTES = base64.b64encode(random.Random(1).randbytes(60)).decode()
URI = f"data:image/png;base64,{BYTES}"
IMAGE, SEARCH = "an image in the prompt", "the provider's web search"


def model_call(attributes, output="It is 12."):
    worker = agent("clerk")
    attributes = {
        key: value if isinstance(value, str | int) else json.dumps(value) for key, value in attributes.items()
    }
    return build_run(records(worker, llm(worker, output=output, attributes=attributes)))


def search(attributes, **fields):
    worker = agent("clerk", output="Done")
    return build_run(records(worker, span("find", worker, attributes=attributes, **fields))).steps[0]


@pytest.mark.parametrize(
    ("part", "phrase"),
    [
        ({"type": "blob", "modality": "image", "content": BYTES}, IMAGE),
        ({"type": "uri", "mime_type": "video/mp4", "uri": "gs://clips/a"}, "a video in the prompt"),
        ({"type": "file", "file_id": "file-1"}, "a file in the prompt"),
        ({"type": "image_url", "image_url": {"url": URI}}, IMAGE),
        ({"type": "input_audio", "input_audio": {"data": BYTES, "format": "wav"}}, "audio in the prompt"),
        ({"type": "document", "source": {"type": "base64", "data": BYTES}}, "a file in the prompt"),
        ({"type": "binary", "media_type": "image/png", "content": BYTES}, IMAGE),
        ({"type": "file", "mediaType": "image/jpeg", "data": BYTES}, IMAGE),
        ({"inline_data": {"mime_type": "image/png", "data": BYTES}}, IMAGE),
        ({"image": {"format": "png", "source": {"bytes": BYTES}}}, IMAGE),
    ],
)
def test_media_in_a_prompt_is_named_and_never_spelled_out(part, phrase):
    run = model_call({"gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "text": "Sum?"}, part]}]})
    assert run.steps[0].unseen() == (phrase,)
    assert run.request.startswith("Sum?\n[")
    assert BYTES not in run.request


@pytest.mark.parametrize(
    ("attributes", "phrase"),
    [
        ({"llm.input_messages.0.message.contents.0.message_content.type": "image"}, IMAGE),
        ({"gen_ai.prompt.0.content": [{"type": "image_url", "image_url": {"url": "https://a.example/b"}}]}, IMAGE),
        (
            {
                "llm.input_messages.0.message.content": "Sum?",
                "input.value": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}],
            },
            "a file in the prompt",
        ),
        ({"gen_ai.tool.definitions": [{"type": "web_search_20250305", "name": "web_search"}]}, SEARCH),
        ({"llm.tools.0.tool.json_schema": {"google_search": {}}}, SEARCH),
        ({"ai.prompt.tools": [{"type": "provider", "id": "openai.file_search"}]}, "the provider's file search"),
        ({"gen_ai.response.model": "perplexity/sonar-pro"}, SEARCH),
        (
            {"output.value": {"object": "response", "output": [{"type": "code_interpreter_call"}]}},
            "code that the provider ran",
        ),
        ({"llm.invocation_parameters": {"previous_response_id": "r1"}}, "earlier messages that the provider keeps"),
        ({"otel.dropped_attributes_count": 3}, "attributes that the SDK dropped"),
        ({"otel.dropped_events_count": 3}, "events that the SDK dropped"),
        ({"gen_ai.input.messages": '[{"role": "user", "content": "The tot'}, "part of the prompt, which was cut short"),
        ({"gen_ai.prompt.0.content": "word " * 200}, "part of the prompt, which was cut short"),
        ({"gen_ai.input.messages_ref": "s3://prompts/1"}, "part of the prompt, which was withheld"),
    ],
)
def test_what_a_model_could_draw_on_is_named(attributes, phrase):
    assert model_call(attributes).steps[0].unseen() == (phrase,)


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.tool.definitions": [{"type": "function", "name": "web_search", "parameters": {}}]},
        {"llm.tools.0.tool.json_schema": {"type": "web_search"}, "output.value": {"object": "response", "output": []}},
        {"gen_ai.prompt.0.role": "tool", "gen_ai.prompt.0.content": [{"type": "file", "name": "notes.txt"}]},
    ],
)
def test_a_whole_record_hides_nothing(attributes):
    assert model_call(attributes).steps[0].unseen() == ()


def test_a_providers_tool_with_its_result_is_a_step_and_the_text_beside_it_is_the_answer():
    parts = [
        {"type": "server_tool_call", "id": "s1", "name": "code_interpreter", "arguments": {"code": "3*4"}},
        {"type": "server_tool_call_response", "id": "s1", "response": "12"},
        {"type": "text", "content": "It is 12."},
    ]
    run = model_call({"gen_ai.output.messages": [{"role": "assistant", "parts": parts}]})
    ran, call = run.steps
    assert (ran.kind, ran.name, ran.output) == (StepKind.TOOL, "code_interpreter", "12")
    assert (run.result, call.requests, call.unseen()) == ("It is 12.", [], ())


def test_a_cut_prompt_is_read_as_far_as_it_goes():
    assert model_call({"gen_ai.input.messages": '[{"role": "user", "content": "The tot'}).request == "The tot"


def test_a_documents_metadata_is_a_source_and_its_score_is_not():
    fields = {"content": "Returns take a week.", "metadata": '{"page": 41}', "id": "kb-7", "score": 0.83}
    flat = {f"retrieval.documents.0.document.{name}": value for name, value in fields.items()}
    step = search(flat | {"openinference.span.kind": "RETRIEVER"})
    assert (step.output, step.unseen()) == ('Returns take a week.\n{"id": "kb-7", "page": 41}', ())


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": '[{"id": "kb-7", "score": 0.8}]'},
        {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.id": "kb-7"},
        {"gen_ai.operation.name": "vector_db_retrieve"},
    ],
)
def test_retrieval_with_only_ids_hides_the_text(attributes):
    assert search(attributes).unseen() == ("the text of retrieved documents",)


def test_a_vector_stores_query_is_a_source():
    worker = agent("clerk", output="Done")
    hit = span_event("db.query.result", {"db.query.result.id": "7", "db.query.result.document": "Open till six."})
    query = span("chroma.query", worker, attributes={"db.system": "chroma"}, events=[hit])
    assert build_run(records(worker, query)).steps[0].output == 'Open till six.\n{"id": "7"}'


def test_memory_is_read_and_written_by_tools():
    recall = {"gen_ai.operation.name": "search_memory", "gen_ai.memory.query.text": "seat"}
    kept = {"gen_ai.memory.records": '[{"content": "Likes 14C"}]'}
    found, wrote = search(recall | kept), search({"gen_ai.operation.name": "upsert_memory"} | kept)
    assert (found.arguments, found.output, found.unseen()) == ("seat", "Likes 14C", ())
    assert (wrote.arguments, wrote.changes_state) == ('[{"content": "Likes 14C"}]', True)
    assert search(recall | {"gen_ai.memory.record.count": 2}).unseen() == ("what was recalled from memory",)
    assert search(recall | {"gen_ai.memory.record.count": 0}).unseen() == ()


def test_an_image_that_a_tool_returned_is_named():
    worker = agent("clerk")
    blocks = [{"type": "text", "text": "Saved"}, {"type": "image", "data": BYTES, "mimeType": "image/png"}]
    (step,) = build_run(records(worker, tool("snap", worker, result={"content": blocks}))).steps
    assert (step.output, step.unseen()) == ("Saved\n[image not shown]", ("an image that snap returned",))


@given(st.text(" abc.,", max_size=600), st.integers(300, 3000))
def test_a_long_run_of_base64_is_found_wherever_it_stands(before, size):
    encoded = base64.b64encode(random.Random(size).randbytes(size)).decode()
    assert without_base64(f"{before} {encoded} end") == f"{before} [file not shown] end"


@pytest.mark.parametrize("text", ["ACGT" * 200, "0a1b" * 200, "see https://a.example/" + "Path1/" * 30])
def test_other_long_words_stay(text):
    assert without_base64(text) == text


@pytest.mark.parametrize(
    ("attributes", "changes"),
    [
        ({"metadata": '{"readOnlyHint": true, "destructiveHint": true}'}, False),
        ({"mcp.tool.annotations.readOnlyHint": False}, True),
        ({"gen_ai.tool.annotations": {"destructiveHint": True}}, True),
        ({"gen_ai.tool.annotations": {"destructiveHint": False}}, None),
        ({"tool.side_effect": "false"}, False),
        ({}, None),
    ],
)
def test_a_tools_annotations_say_whether_it_changes_anything(attributes, changes):
    assert search({"gen_ai.tool.name": "act"} | attributes).changes_state is changes


def test_definitions_give_a_tools_description_parameters_and_annotations():
    worker = agent("clerk")
    offered = [{"name": "void", "description": "Voids it.", "inputSchema": {}, "annotations": {"readOnlyHint": False}}]
    call = llm(worker, calls=[("void", {})], attributes={"gen_ai.tool.definitions": json.dumps(offered)})
    thought, step = build_run(records(worker, call, tool("void", worker, at=200))).steps
    assert thought.tool_definitions() == [ToolDefinition("void", "Voids it.", "{}", True)]
    assert step.changes_state is True
