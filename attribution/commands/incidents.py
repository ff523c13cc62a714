"""`backtrail incidents`: lists a server's incidents."""

from datetime import datetime
from typing import Any

import click
from rich.text import Text

from attribution.commands.chain_text import plain
from attribution.commands.client import Client, pass_client
from attribution.commands.listing import json_option, limit_option, local_time, print_list

_UNRESOLVED = ("open", "acknowledged", "regressed")
_SEVERITIES = {"low": "white", "medium": "yellow", "high": "red", "critical": "bold red"}


@click.command()
@click.option(
    "--state", type=click.Choice([*_UNRESOLVED, "resolved"]), multiple=True, help="Default: all but resolved."
)
@click.option("--severity", type=click.Choice(list(_SEVERITIES)))
@click.option("--env", "environment", help="The environment.")
@click.option("--worker", help="The agent at fault.")
@click.option("--contract", "contract_id", help="The contract that was broken.")
@click.option("--owner", help="The team that owns it.")
@limit_option
@json_option
@pass_client
def command(client: Client, state: tuple[str, ...], limit: int, as_json: bool, **filters: str | None) -> None:
    """List a server's incidents, with the one last seen first."""
    found = {
        incident["id"]: incident
        for wanted in state or _UNRESOLVED
        for incident in client.listed("/api/v1/incidents", state=wanted, limit=1000, **filters)
    }
    latest = sorted(found.values(), key=lambda incident: datetime.fromisoformat(incident["last_seen_at"]), reverse=True)
    print_list(latest, limit, as_json, "incidents" if state else "unresolved incidents", _lines)


def _lines(incident: dict[str, Any]) -> list[Text]:
    severity, runs = incident["severity"], incident["run_count"]
    facts = [
        plain(incident["state"]),
        plain(incident["environment"]),
        Text(f"{runs:,} run{'s' * (runs != 1)}" if runs else ""),
        Text("last seen ") + local_time(incident["last_seen_at"]),
        plain(incident["url"], "dim"),
    ]
    title = [
        Text(f"#{incident['id']}"),
        plain(severity, _SEVERITIES.get(severity, "")),
        plain(incident["title"], "bold"),
    ]
    return [Text("  ").join(title), Text("  ") + Text(" · ").join(filter(None, facts))]
