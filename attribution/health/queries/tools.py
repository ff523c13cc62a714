"""Whether a tool that a contract names exists, as far as the traces show."""

import json
from datetime import date
from threading import Lock

from cachetools import TTLCache, cached

from attribution.runs.queries.content import INDEXED, SINCE
from attribution.trace_store import clickhouse, of_project

REMEMBERED_SECONDS = 600
# As a whole JSON string, whose closing quote is escaped where JSON is nested.
_QUOTED = "multiSearchAny(content, {quoted:Array(String)})"


# Asked for each tool of each contract on a board, and a tool that is not found costs a scan.
@cached(TTLCache(maxsize=10_000, ttl=REMEMBERED_SECONDS), lock=Lock())
def is_named(project_id: int, tool: str, since: date) -> bool:
    """In any stored call or list of tools, so that one which is rare or forbidden counts."""
    if not tool.isascii() or not INDEXED.search(tool):
        # Records may hold such a name in escapes, which the text index cannot find.
        return True
    opened = json.dumps(tool)[:-1]
    parameters = {"project": project_id, "tool": tool, "quoted": [f'{opened}"', f"{opened}\\"], "since": str(since)}
    in_content = f"hasAllTokens(content, {{tool:String}}) AND {_QUOTED}"
    # Some spans give the tool only in their own name, which has no index.
    in_name = f"{SINCE} AND (name = {{tool:String}} OR endsWith(name, concat(' ', {{tool:String}})))"
    places = (("records", in_content), ("passages", in_content), ("records", in_name))
    return any(
        clickhouse().rows(f"SELECT 1 FROM {of_project(table, test)} LIMIT 1", parameters) for table, test in places
    )
