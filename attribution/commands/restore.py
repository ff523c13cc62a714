from importlib import import_module
from pathlib import Path

import click
from django.conf import settings

from attribution.commands.long_work import long_work
from attribution.commands.startup import claim_data_folder, data_dir_option, start_django


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_dir_option
def command(file: Path, data_dir: Path | None) -> None:
    """Load a backup into a new data folder, or into the empty databases that the settings name."""
    if not file.is_file():
        raise click.ClickException("The backup is checked before it is loaded, so it must be a file and not a pipe.")
    start_django(data_dir)
    with long_work() as report, claim_data_folder() as claimed:
        if not claimed:
            raise click.ClickException(f"A server is running on {settings.DATA_DIR}. Restore into a new --data-dir.")
        restored = import_module("attribution.maintenance.backups.restoring").restore(file, report)
    click.echo(f"Restored the backup of {restored.manifest.made_at:%Y-%m-%d %H:%M} UTC. The server can be started.")
    if restored.needs_rebuild:
        click.echo("This release has newer tables than the backup. `backtrail rebuild` fills them.")
    if names := restored.unreadable_channels:
        click.echo(
            f"These alert channels were encrypted under another key: {', '.join(map(repr, names))}. "
            "Start the server with the old BACKTRAIL_SECRET_KEY, or enter their URLs again.",
            err=True,
        )
