import json
import random
from itertools import groupby

import pytest
from msgspec.structs import replace

from attribution.maintenance.erasing import Sweep, raw_steps
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH
from ingest.json_text import json_bytes
from ingest.store.passages import hour_of
from ingest.store.prompts import LEAST_CHARS, Cutter, cut_at_lines, cut_between_items
from ingest.store.rows import PASSAGE_MISSING, minute_of
from ingest.store.traces import read_trace
from ingest.store.writer import Writer
from tests.support.prompts import FILLER, calls, message
from tests.support.spans import event, records, span


def copies(clickhouse, project, word):
    """Rows that hold it, merged or not."""
    holding = f"WHERE project_id = {project.id} AND position(content, '{word}')"
    return sum(clickhouse.value(f"SELECT count() FROM {table} {holding}") for table in ("records", "passages"))


def call_of(clickhouse, project, sent):
    found = read_trace(clickhouse, project.id, sent.trace_id)
    return next(span for span in found.spans if span.span_id == sent.span_id)


def awkward_text(rng):
    bits = ['}, {"', '},{"', "}]", "},\n  {\n  '", "\\", "\\n", '"', "\0", "订单", "😀", "word " * 190, "[", " "]
    return "".join(rng.choices(bits, k=rng.randrange(90)))


def cut(text):
    return cut_at_lines(cut_between_items(text))


@pytest.mark.parametrize("seed", range(20))
def test_passages_join_to_the_text_and_stay_as_a_history_grows(seed):
    rng = random.Random(seed)
    assert "".join(cut(text := awkward_text(rng))) == text
    said = [{"role": "user", "content": awkward_text(rng)} for _ in range(12)]
    style = rng.choice([{}, {"separators": (",", ":")}, {"indent": 2}])
    earlier, later = (list(cut(json.dumps(said[:count], **style))) for count in (8, 12))
    assert len(earlier) > 3
    assert later[: len(earlier) - 2] == earlier[:-2]


@pytest.mark.parametrize("written", [str, lambda text: json.dumps([message("Be brief", "system"), message(text)])])
def test_a_history_that_grows_inside_one_message_is_stored_about_once(written):
    cutter, lines = Cutter(), [f"Step {number}{FILLER}" for number in range(100)]
    for count in range(1, len(lines) + 1):
        cutter.take_out({"input.value": written("\n".join(lines[:count]))})
    assert sum(map(len, cutter.contents.values())) < 4 * len("".join(lines))


def test_a_path_is_not_taken_for_the_end_of_a_line():
    paths = json.dumps([message(r"C:\new " * 2000)])
    assert cut(paths) == [paths[:-2], "}]"]


@pytest.mark.parametrize("name", ["gen_ai.tool.definitions", "gen_ai.system_instructions", "llm.request.functions"])
def test_conversations_share_their_agents_tools_and_instructions(name):
    listed = json.dumps([message(f"{number}\n{FILLER}\n" * 5) for number in range(4)])
    one, other = (Cutter().take_out({"session.id": chat, name: listed})[1] for chat in ("one", "other"))
    assert one == other
    assert json.loads(one.counts)[name] > 4


def test_the_copies_of_a_transcript_that_grows_lie_together():
    cutter, said = Cutter(), [f"{name}{FILLER * length}" for length in (1, 2, 3, 4) for name in "abcde"]
    by_key = sorted((cutter.take_out({"input.value": text})[1].keys, text[0]) for text in said)
    assert len(list(groupby(name for _, name in by_key))) == 5


def test_any_prompt_reads_back_as_it_was_sent(clickhouse, project):
    rng, root = random.Random(1), span("root")
    names = ("input.value", "note", "gen_ai.input.messages", "llm.input_messages.3.message.content", "ai.prompt")
    values = (None, 7, ["listed"], "", FILLER, "}]", f"{FILLER}}}]")
    sent = [
        span("call", root, attributes={name: rng.choice([*values, *[awkward_text(rng)] * 7]) for name in order})
        for order in (rng.sample(names, len(names)) for _ in range(60))
    ]
    log = event("details", root, {"gen_ai.input.messages": FILLER * 2})
    Writer(clickhouse).write(project.id, records(*sent, log))
    found = read_trace(clickhouse, project.id, root.trace_id)
    assert {one.span_id: list(one.attributes.items()) for one in found.spans} == {
        one.span_id: list(one.attributes.items()) for one in sent
    }
    assert found.events == [log]
    sizes = f"SELECT span_id, bitShiftRight(version, 16) FROM records WHERE project_id = {project.id} AND event_id = ''"
    assert dict(clickhouse.rows(sizes)) == {one.span_id: len(json_bytes(one.attributes)) for one in sent}
    assert clickhouse.value(f"SELECT countIf(passage_bytes > 0) FROM records WHERE project_id = {project.id}") > 30


def test_a_message_is_written_once_however_many_requests_repeat_it(clickhouse, project):
    writer, traces = Writer(clickhouse), [*calls("first", "second", "third"), *calls("other", conversation="more")]
    for trace in traces:
        writer.write(project.id, records(*trace))
    assert [copies(clickhouse, project, word) for word in ("Be brief", "first", "second")] == [1, 1, 1]
    assert [call_of(clickhouse, project, call) for _, call in traces] == [call for _, call in traces]


def test_projects_share_no_passage(clickhouse, project, make_project):
    writer, other, [[root, call]] = Writer(clickhouse), make_project("other"), calls("first")
    for owner in (project, other):
        writer.write(owner.id, records(root, call))
    for step in raw_steps(project.id, [root.trace_id]):
        step.take()
    assert (copies(clickhouse, project, "first"), call_of(clickhouse, other, call)) == (0, call)


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_the_fuller_is_kept_and_erasing_reaches_both(clickhouse, project, order):
    [_, [root, full]] = calls("first", "second")
    short = replace(full, attributes=full.attributes | {"gen_ai.input.messages": json.dumps([message("draft")])})
    for copy in [short, full][::order]:
        Writer(clickhouse).write(project.id, records(copy))
    clickhouse.command("OPTIMIZE TABLE records FINAL")
    assert call_of(clickhouse, project, full) == full
    for step in raw_steps(project.id, [root.trace_id]):
        step.take()
    assert copies(clickhouse, project, "and so on") == 0


def test_what_was_swept_away_is_written_again(clickhouse, project):
    writer, (gone, later) = Writer(clickhouse), calls("first", "second")
    writer.write(project.id, records(*gone))
    for step in raw_steps(project.id, [gone[0].trace_id]):
        step.take()
    assert copies(clickhouse, project, "first") == 0
    writer.write(project.id, records(*later))
    assert call_of(clickhouse, project, later[1]) == later[1]


@pytest.mark.parametrize("moment", ["passages", "records", "arrivals"])
def test_a_sweep_at_any_moment_of_a_write_takes_nothing_from_it(clickhouse, project, monkeypatch, moment):
    writer, (gone, later), insert = Writer(clickhouse), calls("first", "second"), clickhouse.insert
    writer.write(project.id, records(*gone))
    next(raw_steps(project.id, [gone[0].trace_id])).take()
    sweeps = [Sweep(project.id, [hour_of(minute_of(gone[0].start_ns))])]

    def after_a_sweep(table, *rest, **settings):
        if table == moment and sweeps:
            sweeps.pop().take()
        insert(table, *rest, **settings)

    monkeypatch.setattr(clickhouse, "insert", after_a_sweep)
    writer.write(project.id, records(*later))
    assert (sweeps, call_of(clickhouse, project, later[1])) == ([], later[1])


def test_a_write_between_a_sweeps_search_and_its_deletion_keeps_its_passages(clickhouse, project, monkeypatch):
    writer, (gone, later), command = Writer(clickhouse), calls("first", "second"), clickhouse.command
    writer.write(project.id, records(*gone))

    def after_a_write(sql, parameters):
        if sql.startswith("ALTER TABLE passages"):
            writer.write(project.id, records(*later))
            command("OPTIMIZE TABLE passages FINAL")
        command(sql, parameters)

    monkeypatch.setattr(clickhouse, "command", after_a_write)
    for step in raw_steps(project.id, [gone[0].trace_id]):
        step.take()
    assert call_of(clickhouse, project, later[1]) == later[1]


def test_a_prompt_that_lacks_a_passage_is_unknown_and_says_so(clickhouse, project):
    [_, [_, call]] = calls("first", "second")
    Writer(clickhouse).write(project.id, records(call))
    lost = f"project_id = {project.id} AND position(content, 'second')"
    clickhouse.command(f"ALTER TABLE passages DELETE WHERE {lost} SETTINGS mutations_sync = 1")
    wanted = replace(call, attributes=call.attributes | {"gen_ai.input.messages": None}, warnings=[PASSAGE_MISSING])
    assert call_of(clickhouse, project, call) == wanted


def test_no_filter_takes_a_value_as_long_as_a_stored_prompt():
    assert MAX_VALUE_LENGTH < LEAST_CHARS
