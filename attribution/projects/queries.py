from attribution.trace_store import clickhouse, of_project


def has_records(project_id: int) -> bool:
    return bool(clickhouse().rows(f"SELECT 1 FROM {of_project('records')} LIMIT 1", {"project": project_id}))
