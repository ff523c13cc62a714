from importlib import import_module
from pathlib import Path

import click

from attribution.commands.startup import alive_file_option, data_dir_option, start_django


@click.command()
@data_dir_option
@alive_file_option
def command(data_dir: Path | None, alive_file: Path | None) -> None:
    """Put jobs on the broker when they are due. One is enough, and a second does no harm."""
    start_django(data_dir)
    import_module("attribution.server.background").run_beat(alive_file)
