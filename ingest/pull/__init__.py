"""Reading from Kafka topics and ClickHouse tables. `attribution.sources.pull` keeps each one's progress."""
