"""Opens an incident when Backtrail's own ingest, digest or alerts stop working. Works while ClickHouse is down."""
