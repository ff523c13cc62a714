from importlib import import_module
from pathlib import Path

import click
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import DatabaseError

from attribution.commands.startup import data_dir_option, start_django


@click.command()
@click.argument("username")
@data_dir_option
@click.option("--admin", is_flag=True, help="Also make it a server admin, and create the account if there is none.")
def command(username: str, data_dir: Path | None, admin: bool) -> None:
    """Set a new password for an account. The server may be running."""
    start_django(data_dir)
    passwords = import_module("attribution.projects.password_reset")
    try:
        user = passwords.account_to_reset(username, admin)
        passwords.reset(
            user, click.prompt(f"New password for {user}", hide_input=True, confirmation_prompt=True), admin
        )
    except ValidationError as error:
        raise click.ClickException(" ".join(error.messages)) from error
    except DatabaseError as error:
        place = "BACKTRAIL_DATABASE_URL" if settings.DATABASE_URL else settings.DATA_DIR
        raise click.ClickException(
            f"The accounts in {place} cannot be read ({error}). Is that where the server keeps its data?"
        ) from error
    click.echo(f"The password of {user} is changed, and their sessions are logged out.")
