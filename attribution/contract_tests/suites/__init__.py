"""The three suites of `backtrail contracts test`. Like the proxy, they need neither Django nor ClickHouse."""
