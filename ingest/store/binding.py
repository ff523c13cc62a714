"""Moves lists out of a query's parameters and into its text.

A server refuses a parameter over 128 KiB, and a query cannot raise that limit. A digest names more traces than fit.
"""

import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

from clickhouse_connect.driver.binding import format_bind_value, format_str

PLACEHOLDER = re.compile(r"\{(\w+):([^{}]+)\}")


def inline_lists(sql: str, parameters: Mapping[str, Any], server_zone: tzinfo) -> tuple[str, dict[str, Any]]:
    named = {}

    def inline(placeholder: re.Match[str]) -> str:
        name, kind = placeholder.groups()
        if name not in parameters:
            return placeholder[0]
        if not kind.startswith("Array("):
            named[name] = parameters[name]
            return placeholder[0]
        # Send the list as one string, since a query may hold only so many literals.
        return f"CAST({format_str(format_bind_value(parameters[name], server_zone))}, {format_str(kind)})"

    return PLACEHOLDER.sub(inline, sql), named
