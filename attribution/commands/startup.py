"""What the commands that work on a data folder share: its options, its settings and its lock."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the data is kept.  [default: BACKTRAIL_DATA_DIR, or ~/.backtrail]",
)
alive_file_option = click.option(
    "--alive-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file to touch every few seconds, for a container's health check.",
)

# The embedded engine writes files on opening, and reports a full disk as damage.
LEAST_FREE_BYTES = 16 * 2**20


def configure(data_dir: Path | None) -> None:
    """Points this process, and those that it starts, at the settings."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "attribution.settings"
    if data_dir:
        os.environ["BACKTRAIL_DATA_DIR"] = str(data_dir.absolute())


def start_django(data_dir: Path | None) -> None:
    configure(data_dir)
    with refusing_bad_settings():
        django.setup()


@contextmanager
def refusing_bad_settings() -> Iterator[None]:
    try:
        yield
    except ImproperlyConfigured as error:
        raise click.ClickException(str(error)) from error


@contextmanager
def claim_data_folder() -> Iterator[bool]:
    """Yields whether this process may use the folder. Processes that use a ClickHouse server can share it."""
    with ExitStack() as held:
        try:
            file = held.enter_context((settings.DATA_DIR / "in-use").open("a"))
            fcntl.flock(file, (fcntl.LOCK_SH if settings.CLICKHOUSE_URL else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            claimed = False
        except OSError as error:
            raise click.ClickException(f"{error.filename} cannot be written: {error.strerror}.") from error
        else:
            claimed = True
            _check_usable()
        yield claimed


def _check_usable() -> None:
    folder = settings.DATA_DIR
    for path in (folder, *(folder / name for name in ("clickhouse", "backtrail.sqlite3", "locks"))):
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            raise click.ClickException(f"{path} cannot be written by this user. Check its owner and its mount.")
    if not settings.CLICKHOUSE_URL and (free := shutil.disk_usage(folder).free) < LEAST_FREE_BYTES:
        raise click.ClickException(
            f"The disk that holds {folder} is full: {free >> 20} MiB are free. "
            f"Free at least {LEAST_FREE_BYTES >> 20} MiB and start again."
        )
