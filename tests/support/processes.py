"""Programs that a test starts, kills and starts again."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

# Below the ports that the system hands out by itself, so that nothing takes one before its program has started.
PORTS = range(20_000, 30_000)

_claims = []


def free_port():
    """Its UDP twin stays bound while this process lives, which keeps other test processes off it."""
    for port in PORTS:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise AssertionError("No port is free")


def wait_for(condition, seconds=60, every=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(every)
    return value


class Program:
    """Runs in the folder of its log, in a process group of its own."""

    def __init__(self, command, log, ready, **options):
        """`ready` is a text that it prints, or a function."""
        self.command, self.log, self.ready, self.options = [str(word) for word in command], Path(log), ready, options
        self.process, self._has_group = None, False

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def start(self):
        self.launch()
        self.wait_until_ready()

    def launch(self):
        with self.log.open("ab") as log:
            self._earlier_output = len(self.output)
            self.process = subprocess.Popen(
                self.command, cwd=self.log.parent, stdout=log, stderr=log, start_new_session=True, **self.options
            )
        self._has_group = True

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.output
            return self.ready() if callable(self.ready) else self.ready in self.output[self._earlier_output :]

        wait_for(is_ready, 180)

    def kill(self):
        if self._has_group:
            self._has_group = False
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            # Its children hold the port and the data folder for a moment longer.
            wait_for(lambda: not _is_running(self.process.pid))


def _is_running(group):
    """Zombies do not count: in a container, nothing may ever collect them."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getpgid(int(process.name)) == group:
                status = (process / "status").read_text()
                if "State:\tZ" not in status or "Threads:\t1\n" not in status:
                    return True
    return False
