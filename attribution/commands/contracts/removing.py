from urllib.parse import quote

import click

from attribution.commands.client import Client, pass_client


@click.command()
@click.argument("contract_id")
@pass_client
def retire(client: Client, contract_id: str) -> None:
    """Stop judging new turns by a contract, and keep what it found."""
    client.request("POST", f"/api/v1/contracts/{quote(contract_id, safe='')}/retire")
    click.echo(f"{contract_id} is retired. A new version brings it back.")


@click.command()
@click.argument("contract_id")
@click.confirmation_option(prompt="Delete every version, and withdraw the violations that they found?")
@pass_client
def delete(client: Client, contract_id: str) -> None:
    """Delete a contract, and withdraw what it found."""
    client.request("DELETE", f"/api/v1/contracts/{quote(contract_id, safe='')}")
    click.echo(f"{contract_id} is deleted.")
