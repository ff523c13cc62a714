from typing import BinaryIO

import click
import msgspec

from attribution.commands.client import Client, pass_client
from attribution.contract_tests.suites.cases import Replay
from attribution.contract_tests.suites.regression_sets import written_set


@click.command()
@click.option("--worker", help="Only this worker's.")
@click.option("--output", "-o", type=click.File("wb", lazy=True), default="-", help="The file. Default: print it.")
@pass_client
def cases(client: Client, worker: str | None, output: BinaryIO) -> None:
    """Export the test cases that were saved from incidents, as JSON Lines."""
    replays = msgspec.convert(list(client.listed("/api/v1/contract-test-cases", worker=worker)), list[Replay])
    output.write(written_set(replays))
    click.echo(f"Exported {len(replays):,} case{'s' * (len(replays) != 1)}.", err=True)
