"""Where OTLP/gRPC listens. The command picks the port, and each serving process then opens it."""

import socket
import sys
from dataclasses import dataclass
from importlib import import_module

import click

DEFAULT_PORT = 4317

# A gRPC server stops when it is collected.
_listening: list[object] = []


@dataclass(frozen=True)
class GrpcPort:
    host: str
    number: int
    chosen: bool  # The operator chose it, so failing to listen is an error.
    shared: bool  # Between this server's own processes.

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.number}" if ":" in self.host else f"{self.host}:{self.number}"

    @property
    def taken(self) -> str:
        return f"OTLP/gRPC cannot listen on {self.address}. Choose another --grpc-port, or 0 for none."

    def check(self) -> None:
        """Raises OSError if the port is taken, even by a program that would share it."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        socket.create_server((self.host, self.number), family=family).close()

    def listen(self) -> str:
        """Returns a line for the operator."""
        try:
            if not self.shared:
                self.check()
            _listening.append(import_module("attribution.sources.otlp_grpc").start(self.address, self.shared))
        except (OSError, RuntimeError):
            if self.chosen:
                sys.exit(f"Error: {self.taken}")
            return self.taken
        return f"OTLP/gRPC is listening on {self.address}"


def pick(host: str, number: int | None, processes: int) -> GrpcPort | None:
    """`host` is an IP address. A `number` of None asks for the default port, and 0 for none."""
    if number == 0:
        return None
    port = GrpcPort(host, number or DEFAULT_PORT, chosen=number is not None, shared=processes > 1)
    try:
        port.check()
    except OSError as error:
        if port.chosen:
            raise click.ClickException(port.taken) from error
        click.echo(port.taken, err=True)
        return None
    return port
