"""Ends an attempt after a fixed time. A socket's timeout starts again with each byte, so a trickle would never end."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Timer

from attribution.alerts.transports.failures import SendError

ATTEMPT_SECONDS = 30.0

Watch = Callable[[socket.socket], None]


@contextmanager
def deadline(seconds: float = 0) -> Iterator[Watch]:
    """Yields a function that registers a socket. Registered sockets are shut down when the time is up."""
    seconds = seconds or ATTEMPT_SECONDS
    connections: list[socket.socket] = []
    is_over = Event()

    def cut() -> None:
        is_over.set()
        for connection in connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def watch(connection: socket.socket) -> None:
        # The socket is duplicated, since wrapping it in TLS detaches the original.
        connections.append(copies.enter_context(socket.fromfd(connection.fileno(), connection.family, connection.type)))
        if is_over.is_set():
            cut()

    timer = Timer(seconds, cut)
    timer.daemon = True
    with ExitStack() as copies:
        timer.start()
        try:
            yield watch
        except Exception:
            if is_over.is_set():
                raise SendError(f"The receiver had not finished its answer after {seconds:g} s.") from None
            raise
        finally:
            timer.cancel()
            timer.join()
