import json
import subprocess
import sys
from uuid import UUID

from click.testing import CliRunner
from msgspec.structs import replace

from attribution.commands.explain import command
from ingest.otlp.encode import encode_traces
from tests.support.chats import bike_chat, jsonl
from tests.support.recorded import recorded
from tests.support.server import PROGRAM, clean_environment
from tests.support.spans import agent


def saved(folder, name, spans=None):
    path = folder / f"{name}.pb"
    path.write_bytes(encode_traces(spans or recorded("orders-pydantic_ai_split", name).records.spans))
    return str(path)


def explain(*arguments):
    return CliRunner().invoke(command, arguments, env={"COLUMNS": "200"}, catch_exceptions=False)


def test_an_attributed_run_prints_its_chain_and_exits_with_one(tmp_path):
    result = explain(saved(tmp_path, "bad_value"))
    assert result.exit_code == 1
    assert "fraud_agent said 7.3" in result.stdout
    assert "← decision" in result.stdout


def test_a_clean_run_exits_with_zero(tmp_path):
    assert explain(saved(tmp_path, "ok")).exit_code == 0


def test_json_lists_each_run_in_a_folder_once(tmp_path):
    again = saved(tmp_path, "ok")
    saved(tmp_path, "bad_value")
    chains = json.loads(explain(str(tmp_path), again, "--json").stdout)
    assert sorted(chain["verdict"] for chain in chains) == ["attributed", "clean"]


def test_the_fuller_copy_of_a_span_counts_whichever_file_comes_last(tmp_path):
    spans = recorded("orders-pydantic_ai_split", "bad_value").records.spans
    whole, begun = saved(tmp_path, "bad_value"), saved(tmp_path, "begun", [replace(s, attributes={}) for s in spans])
    alone = explain(whole, "--json").stdout
    assert explain(whole, begun, "--json").stdout == explain(begun, whole, "--json").stdout == alone


def test_only_takes_a_trace_id_in_any_spelling(tmp_path):
    trace_id = recorded("orders-pydantic_ai_split", "bad_value").records.spans[0].trace_id
    assert explain(saved(tmp_path, "bad_value"), "--only", str(UUID(trace_id)).upper()).exit_code == 1


def test_an_unreadable_file_is_named_and_spares_the_others(tmp_path):
    (tmp_path / "broken.json").write_text('{"resourceSpans": [')
    saved(tmp_path, "bad_value")
    result = explain(str(tmp_path))
    assert result.exit_code == 2
    assert "broken.json" in result.stderr
    assert "fraud_agent" in result.stdout


def test_an_empty_folder_is_bad_input(tmp_path):
    result = explain(str(tmp_path), "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (2, [])


def test_trace_text_is_neither_markup_nor_escape_codes(tmp_path):
    output = explain(saved(tmp_path, "odd", [agent("[/bold]", output="[red]alert\x1b[2J")])).stdout
    assert "[/bold]" in output
    assert "[red]alert" in output
    assert "\x1b" not in output


def test_explain_loads_neither_django_nor_clickhouse():
    script = "import sys, attribution.commands.explain; print({'django', 'clickhouse_connect'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_an_output_that_cannot_hold_every_character_gets_escapes(tmp_path):
    command = [PROGRAM, "explain", saved(tmp_path, "bad_value")]
    done = subprocess.run(command, capture_output=True, env=clean_environment(PYTHONIOENCODING="cp1252"))
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"fraud_agent said 7.3" in done.stdout


def test_many_conversations_are_counted_and_only_the_worst_runs_are_shown(tmp_path):
    logs = [{"id": f"chat-{n}", "messages": bike_chat("385.00" if n < 5 else "38.50")} for n in range(15)]
    (path := tmp_path / "chats.jsonl").write_bytes(jsonl(*logs))
    output = explain(str(path)).stdout
    assert "30 runs in 15 conversations: 5 attributed, 25 clean" in output
    assert (output.count("attributed  "), output.count("╭─"), output.count("clean  ")) == (5, 3, 0)
    chains = json.loads(explain(str(path), "--json", "--only", "chat-3").stdout)
    assert [(chain["conversation_id"], chain["verdict"]) for chain in chains] == [
        ("chat-3", "attributed"),
        ("chat-3", "clean"),
    ]
