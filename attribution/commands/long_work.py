"""What `backup`, `restore` and `rebuild` share. Django must be started first."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

import click
from rich.console import Console
from rich.progress import TaskProgressColumn, TimeElapsedColumn

from attribution.commands.progress import progress_bar
from attribution.maintenance.backups.archive import BackupError

Report = Callable[[str, float], None]


@contextmanager
def long_work() -> Iterator[Report]:
    """Yields a function that reports progress. Known failures become one-line errors."""
    try:
        with (
            import_module("attribution.server.startup").exiting_on_refusal(),
            progress_bar(Console(stderr=True), TaskProgressColumn(), TimeElapsedColumn()) as progress,
        ):
            task = progress.add_task("Starting", total=1)
            yield lambda doing, share: progress.update(task, description=doing, completed=min(share, 0.999))
    except (BackupError, OSError) as error:
        raise click.ClickException(str(error)) from error
