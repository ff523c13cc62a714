from typing import TextIO

import click

from attribution.commands.chain_text import plain
from attribution.commands.client import Client, pass_client

MODEL_SECONDS = 720  # Two calls of up to five minutes, and the back-test.


@click.command()
@click.argument("name", metavar="WORKER", required=False)
@click.option("--worker", help="The worker, as an option.")
@click.option("--environment", default="", help="Learn from this environment only.")
@click.option("--from-policy", is_flag=True, help="Have the project's model turn the system prompt into clauses too.")
@click.option("--output", "-o", type=click.File("x", "utf-8"), default="-", help="Write the YAML to this new file.")
@pass_client
def draft(
    client: Client, name: str | None, worker: str | None, environment: str, from_policy: bool, output: TextIO
) -> None:
    """Propose a contract from a worker's latest turns, and say how those turns fare under it."""
    if not (worker := name or worker):
        raise click.UsageError("Name the worker, as in: backtrail contracts draft pricing")
    asked = {"worker": worker, "environment": environment}
    if from_policy:
        click.echo("Asking the model, which may take a few minutes.", err=True)
        answer = client.request("POST", "/api/v1/policy-drafts", params=asked, timeout=MODEL_SECONDS).json()
    else:
        answer = client.request("GET", "/api/v1/contract-drafts", params=asked).json()
    output.write(answer["yaml"])
    trial = answer["backtest"]
    click.echo(plain(trial["summary"]).plain, err=True)
    for example in trial["examples"]:
        click.echo(f"  {example['trace_id']}  {plain(example['message']).plain}", err=True)
