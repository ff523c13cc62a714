import pytest

from ingest.pull.config import SourcesError, read_sources

TABLE = "- {name: a, type: clickhouse, url: 'http://db.test:8123', password: swordfish"


def test_values_stay_as_typed_and_may_come_from_variables(monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", "a: #b")
    table, kafka = read_sources("""
        - {name: a, type: clickhouse, url: "https://db.test", password: 0123, backfill_days: 0}
        - name: b
          type: kafka
          brokers: [kafka.test:9092]
          traces: [otlp_spans]
          options:
            sasl.password: ${KAFKA_PASSWORD}
    """)
    assert (table.password, table.backfill_days, kafka.secrets) == ("0123", 0, ["a: #b"])
    assert "0123" not in repr(table)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE, "not valid YAML"),
        (TABLE + ", tabel: x}", "unknown field `tabel`"),
        (TABLE + ", table: 'a; b'}", r"\[0\].table"),
        (TABLE + ", user: '${NOT_SET_ANYWHERE}'}", "NOT_SET_ANYWHERE"),
        (f"{TABLE}}}\n{TABLE}}}", "same name"),
        ("- {name: a, type: clickhouse, url: 'http://u:swordfish@db.test'}", "fields of their own"),
        ("- {name: a, type: kafka, brokers: [kafka.test]}", "at least one topic"),
    ],
)
def test_a_mistake_is_named_without_the_password(text, cause):
    with pytest.raises(SourcesError, match=cause) as raised:
        read_sources(text)
    assert "swordfish" not in str(raised.value)
