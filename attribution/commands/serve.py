import errno
import os
import resource
import socket
import time
from contextlib import suppress
from copy import deepcopy
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from attribution.commands.startup import (
    claim_data_folder,
    configure,
    data_dir_option,
    refusing_bad_settings,
    start_django,
)
from attribution.server import grpc_port

# More than server/uploads.py lets wait, so that stalled uploads are refused before new ones.
OPEN_REQUESTS = 8192
PORT_WAIT_SECONDS = 3
LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Read by glibc as the serving process starts. Other systems pass over them.
ALLOCATOR = {
    # Threads allocate under the interpreter's lock, so more arenas would only keep more freed memory.
    "MALLOC_ARENA_MAX": "1",
    # Keep freed pages, or they would be faulted in again for every request.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}


@click.command()
@data_dir_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@click.option(
    "--grpc-port",
    "grpc_number",
    type=click.IntRange(0, 65535),
    help="For OTLP/gRPC; 0 for none.  [default: 4317, if it is free]",
)
@click.option("--demo", is_flag=True, help="Also fill a separate project with simulated runs.")
@click.option("--processes", default=1, show_default=True, type=click.IntRange(1), help="Needs a ClickHouse server.")
def command(data_dir: Path | None, host: str, port: int, grpc_number: int | None, demo: bool, processes: int) -> None:
    """Migrate, then run the dashboard, the receivers and, unless a broker is set, the jobs."""
    configure(data_dir)
    address = _free_address(host, port)
    shown_host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    if not (os.environ.get("BACKTRAIL_PUBLIC_URL") or os.environ.get("BACKTRAIL_PUBLIC_URL_FILE")):
        os.environ["BACKTRAIL_PUBLIC_URL"] = f"http://{shown_host}:{port}"
    if host not in LOOPBACK:
        # Exporters may use any host name. That is safe, since links are built from the public URL, not from Host.
        os.environ.setdefault("BACKTRAIL_ALLOWED_HOSTS", "*")
    with refusing_bad_settings():
        if not settings.CLICKHOUSE_URL and processes > 1:
            raise ImproperlyConfigured("--processes needs BACKTRAIL_CLICKHOUSE_URL: only one can open the data folder.")
    _allow_open_files()
    for name, value in ALLOCATOR.items():
        os.environ.setdefault(name, value)
    server = Granian(
        "backtrail",
        address=address,
        port=port,
        interface=Interfaces.ASGI,
        workers=processes,
        websockets=False,
        backpressure=OPEN_REQUESTS,
        workers_kill_timeout=5,
        log_level=LogLevels.error,
        log_dictconfig=deepcopy(settings.LOGGING),
    )
    with claim_data_folder() as claimed:
        if not claimed:
            raise click.ClickException(
                f"Another Backtrail is using {settings.DATA_DIR}. Stop it, or choose another --data-dir."
            )
        grpc = grpc_port.pick(address, grpc_number, processes)
        server.serve(target_loader=partial(_load_application, demo, grpc), wrap_loader=False)


def _load_application(demo: bool, grpc: grpc_port.GrpcPort | None) -> Any:
    start_django(None)
    return import_module("attribution.server.process").start(demo, grpc)


def _allow_open_files() -> None:
    """A shell's usual limit of 1,024 would let idle connections take the files that ClickHouse needs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * OPEN_REQUESTS if hard == resource.RLIM_INFINITY else min(2 * OPEN_REQUESTS, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _free_address(host: str, port: int) -> str:
    """The web server uses SO_REUSEPORT, so without this check two copies would share a port."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        _try_port(address, family)
    except OSError as error:
        reason = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "unknown host"
        raise click.ClickException(
            f"Cannot listen on {host}:{port} ({reason}). Choose another --port or --host."
        ) from error
    return str(address[0])


def _try_port(address: tuple[Any, ...], family: socket.AddressFamily) -> None:
    """A server that was just killed holds its port for a moment longer."""
    deadline = time.monotonic() + PORT_WAIT_SECONDS
    while True:
        try:
            return socket.create_server(address, family=family).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
