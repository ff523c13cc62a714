import time
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from attribution.analysis.contracts.problems import shown
from attribution.commands.chain_text import plain
from attribution.commands.client import Client, pass_client
from attribution.commands.contract_files import contracts_in

_STYLES = {"created": "green", "backfilled": "green", "unchanged": "dim", "retired": "yellow"}
_POLL_SECONDS = 0.5


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--backfill", is_flag=True, help="Judge the stored turns too, and wait. Their violations can page.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and register nothing.")
@pass_client
def apply(client: Client, paths: tuple[Path, ...], backfill: bool, dry_run: bool) -> None:
    """Register the contracts in files and folders: all of them, or none.

    Exits with 2 if a file has a problem, and with 1 if a version is registered with other content.
    """
    documents = [contract.document() for contract in contracts_in(paths)]
    answer = client.request(
        "POST", "/api/v1/contracts", params={"backfill": backfill, "dry_run": dry_run}, json=documents
    )
    results, console = answer.json()["results"], Console(soft_wrap=True)
    for result in results:
        _print(console, result)
    if dry_run:
        console.print("This was a dry run: nothing was registered.")
    elif backfill:
        _follow_backfills(client, {result["id"] for result in results if result["backfill"]})


def _print(console: Console, result: dict[str, Any]) -> None:
    outcome = Text(f"{result['result']:<10}", _STYLES[result["result"]])
    console.print(outcome, plain(f"{result['id']} v{result['version']}", "bold"), plain(f"for {result['worker']}"))
    for change in result["changes"] if result["result"] == "created" else ():
        before, after = ("nothing" if change[side] is None else shown(change[side]) for side in ("before", "after"))
        warning = plain(change["breaking"] and f"Breaking: {change['breaking']}", "red")
        console.print(" " * 10, plain(f"{change['field']}: {before} → {after}"), warning)


def _follow_backfills(client: Client, contract_ids: set[str]) -> None:
    with Progress(console=Console(stderr=True)) as progress:
        # Contracts that were registered together share one backfill.
        bar = progress.add_task("Backfilling", total=None, visible=bool(contract_ids))
        for key in sorted(contract_ids):
            while running := _running(client, key):
                progress.update(bar, completed=running["done"], total=running["total"])
                time.sleep(_POLL_SECONDS)
        progress.update(bar, completed=1, total=1)


def _running(client: Client, contract_id: str) -> dict[str, int] | None:
    versions = client.request("GET", f"/api/v1/contracts/{contract_id}").json()["versions"]
    return next((version["backfill"] for version in versions if version["backfill"]), None)
