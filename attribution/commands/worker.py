from importlib import import_module
from pathlib import Path

import click

from attribution.commands.startup import alive_file_option, data_dir_option, start_django
from attribution.jobs.celery import QUEUES


@click.command()
@data_dir_option
@click.option("--queue", "queues", multiple=True, type=click.Choice(QUEUES), help="May be repeated.  [default: all]")
@alive_file_option
def command(data_dir: Path | None, queues: tuple[str, ...], alive_file: Path | None) -> None:
    """Run jobs from the broker. Start as many as needed."""
    start_django(data_dir)
    import_module("attribution.server.background").run_worker(queues or QUEUES, alive_file)
