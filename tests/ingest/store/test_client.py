import weakref
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ingest.store.client import BULK_SECONDS, query_time_limit
from ingest.store.errors import QueryTooLarge
from tests.support.garbage import collector_off


@given(st.lists(st.text(), max_size=4), st.text())
@example(["'", "\\", "{word:String}", "%s", "') --", "\\N", "\0"], "{texts:Array(String)}")
def test_parameters_come_back_as_they_were_sent(clickhouse, texts, word):
    parameters = {"texts": texts, "word": word, "unused": 1}
    assert clickhouse.rows("SELECT {texts:Array(String)}, {word:String}, '%'", parameters) == [(texts, word, "%")]


def test_a_list_may_be_longer_than_a_server_takes_as_a_parameter(clickhouse):
    parameters = {"ids": [f"{number:032x}" for number in range(60_000)], "one": f"{7:032x}"}
    assert clickhouse.value("SELECT {one:String} IN {ids:Array(String)}", parameters)


def test_times_in_a_list_keep_their_instant(clickhouse):
    noon = datetime(2026, 7, 1, 12, tzinfo=UTC)
    seconds = clickhouse.value("SELECT arrayMap(toUInt32, {at:Array(DateTime)})", {"at": [noon, int(noon.timestamp())]})
    assert seconds == [noon.timestamp()] * 2


def test_a_polled_answer_follows_every_kind_of_write(clickhouse, project):
    def waiting():
        sql = "SELECT sum(waiting) FROM arrivals WHERE project_id = {project:UInt32}"
        return clickhouse.poll("arrivals", sql, {"project": project.id})[0][0]

    assert waiting() == 0
    clickhouse.insert("arrivals", ["project_id", "waiting"], [(project.id, 2)])
    assert waiting() == waiting() == 2
    clickhouse.command(f"INSERT INTO arrivals (project_id, waiting) SELECT {project.id}, -2")
    assert waiting() == 0


def test_inserted_rows_are_freed_without_a_collection(clickhouse, project):
    class Row(list):
        pass

    rows = [Row([project.id, "ab" * 16])]
    inserted = weakref.ref(rows[0])
    with collector_off():
        clickhouse.insert("records", ["project_id", "trace_id"], rows)
        del rows
        assert inserted() is None


def test_a_query_has_a_memory_limit_and_the_time_limit_of_its_caller(clickhouse):
    limits = "SELECT toUInt64(getSetting('max_execution_time')), getSetting('max_memory_usage') > 0"
    with query_time_limit(1), pytest.raises(QueryTooLarge, match="TIMEOUT_EXCEEDED"):
        clickhouse.rows("SELECT sum(sleepEachRow(0.1)) FROM numbers(600) SETTINGS max_block_size = 1")
    with clickhouse.client() as other, query_time_limit(7):
        assert clickhouse.rows(limits) == [(7, True)]
        assert other.query(limits).result_rows == [(BULK_SECONDS, True)]
