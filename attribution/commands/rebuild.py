from importlib import import_module
from pathlib import Path

import click

from attribution.commands.long_work import long_work
from attribution.commands.startup import claim_data_folder, data_dir_option, start_django


@click.command()
@data_dir_option
@click.option("--project", "slug", help="The slug of one project.  [default: all]")
def command(data_dir: Path | None, slug: str | None) -> None:
    """Derive runs, turns and findings again from the stored spans and events. The server may be running."""
    start_django(data_dir)
    progress = import_module("attribution.maintenance.rebuild_progress")
    with long_work() as report, claim_data_folder() as claimed:
        import_module("attribution.maintenance.backups.saving").check_source()
        try:
            traces = progress.rebuild_projects(slug, claimed, report)
        except progress.UnknownProjectError as error:
            raise click.ClickException(str(error)) from error
    click.echo(f"Derived everything again from {traces:,} traces.")
