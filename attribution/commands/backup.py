import signal
from collections.abc import Generator
from contextlib import closing
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

import click
import httpx
from django.conf import settings
from rich.filesize import decimal

from attribution.commands.client import DEFAULT_URL
from attribution.commands.long_work import long_work
from attribution.commands.startup import claim_data_folder, data_dir_option, start_django
from attribution.maintenance.backups.archive import BackupError
from attribution.maintenance.backups.writing import save_checked


@click.command()
@click.argument("path", default=".", type=click.Path(path_type=Path))
@data_dir_option
@click.option(
    "--url",
    envvar="BACKTRAIL_URL",
    default=DEFAULT_URL,
    show_default=True,
    show_envvar=True,
    help="The server, if it is running with the embedded ClickHouse.",
)
def command(path: Path, data_dir: Path | None, url: str) -> None:
    """Save all projects, accounts and traces in one file. The server may be running.

    PATH is the new file, or a folder in which to make one with a dated name.
    """
    target = path / f"backtrail-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar" if path.is_dir() else path
    if target.exists():
        raise click.ClickException(f"{target} exists already. Choose another name.")
    if not target.parent.is_dir():
        raise click.ClickException(f"There is no folder {target.parent}.")
    # Ending by an exception removes the unfinished file.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    start_django(data_dir)
    saving = import_module("attribution.maintenance.backups.saving")
    with long_work() as report, claim_data_folder() as claimed:
        saving.check_source()
        with closing(saving.backup_bytes() if claimed else _from_server(url)) as chunks:
            rows = save_checked(chunks, target, lambda share: report("Saving", share))
    click.echo(f"Saved {rows:,} rows in {target} ({decimal(target.stat().st_size)}).")


def _from_server(url: str) -> Generator[bytes, None, None]:
    address = (url if "://" in url else f"http://{url}").rstrip("/") + "/backup"
    advice = f"A server is running on {settings.DATA_DIR}: give its address with --url."
    # The server first lets a deletion or a rebuild finish its step, however long that takes.
    timeout = httpx.Timeout(10, read=None)
    try:
        with (
            import_module("attribution.maintenance.backups.tickets").issue() as ticket,
            httpx.stream("POST", address, headers={"Authorization": f"Bearer {ticket}"}, timeout=timeout) as response,
        ):
            if not response.is_success:
                raise BackupError(f"{url} answered {response.status_code}. {advice}")
            yield from response.iter_bytes()
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
        raise BackupError(f"Cannot reach {url} ({error}). {advice}") from error
    except httpx.RequestError as error:
        raise BackupError(f"The server broke off ({error}). Its log says why.") from error
