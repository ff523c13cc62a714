"""A real `backtrail serve` on a free loopback port. In the pass on servers, it has a worker and beat beside it."""

import os
import re
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from ingest.otlp import PROTOBUF, encode_logs, encode_traces
from tests.support.processes import Program, free_port, wait_for
from tests.support.services import installation, on_servers

PROGRAM = str(Path(sys.executable).with_name("backtrail"))
DATABASE = "backtrail.sqlite3"
USERNAME, PASSWORD = "admin", "a long walk to the root"


def clean_environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("BACKTRAIL_", "DJANGO_"))}
    return inherited | variables


def migrated(folder):
    """Gives a server's folder a database that has its tables, since making them is half of a first start."""
    if not on_servers():
        (folder / "data").mkdir(mode=0o700)
        (folder / "data" / DATABASE).write_bytes(_empty_database())
    return folder


@cache
def _empty_database():
    with TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).parents[2] / "manage.py", "migrate", "--skip-checks"]
        subprocess.run(command, env=clean_environment(BACKTRAIL_DATA_DIR=folder), check=True, capture_output=True)
        return Path(folder, DATABASE).read_bytes()


def background(folder, log_name, environment, *arguments, program=PROGRAM):
    """A worker or beat, not yet started."""
    command = [program, *arguments, "--data-dir", folder / "data"]
    return Program(command, folder / log_name, "Backtrail is", env=environment)


class Server(Program):
    """`api` is an HTTP client with an admin key of the default project."""

    def __init__(self, folder, *arguments, program=PROGRAM, **environment):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.port, self.key = free_port(), environment.get("BACKTRAIL_BOOTSTRAP_KEY") or secrets.token_hex(20)
        self.url = f"http://127.0.0.1:{self.port}"
        self._cleanup = ExitStack()
        given_stores = any(name in environment for name in ("BACKTRAIL_CLICKHOUSE_URL", "BACKTRAIL_DATABASE_URL"))
        stores = self._cleanup.enter_context(installation()) if on_servers() and not given_stores else {}
        defaults = {"BACKTRAIL_BOOTSTRAP_KEY": self.key, "BACKTRAIL_SETTLE_SECONDS": "0.1", **stores}
        self.environment = clean_environment(**defaults | environment)
        beside = {"BACKTRAIL_PUBLIC_URL": self.url} | self.environment
        roles = ("worker", "beat") if stores else ()
        self._beside = [background(self.folder, f"{role}-log", beside, role, program=program) for role in roles]
        self.api = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {self.key}"}, timeout=60)
        command = [program, "serve", "--data-dir", self.data_dir, "--port", self.port, "--grpc-port", 0, *arguments]
        super().__init__(command, self.folder / "log", self._answers, env=self.environment)

    def __exit__(self, *_):
        self.kill()
        self.api.close()
        self._cleanup.close()

    def start(self):
        for program in (self, *self._beside):
            program.launch()
        for program in (self, *self._beside):
            program.wait_until_ready()

    def kill(self):
        super().kill()
        for program in self._beside:
            program.kill()

    @property
    def setup_url(self):
        return re.findall(r"http\S+/setup/[\w-]+", self.output)[-1]

    def set_up_admin(self):
        """Returns an HTTP client that is logged in as the first admin."""
        browser = self._cleanup.enter_context(httpx.Client(base_url=self.url, timeout=60))
        token = browser.get(self.setup_url).cookies["backtrail_csrf"]
        fields = {"username": USERNAME, "password1": PASSWORD, "password2": PASSWORD, "csrfmiddlewaretoken": token}
        assert browser.post(self.setup_url, data=fields).is_redirect
        return browser

    def get(self, path, **parameters):
        return self.api.get(path, params=parameters or None).raise_for_status().json()

    def post(self, path, document):
        return self.api.post(path, json=document).raise_for_status().json()

    def send(self, records):
        headers = {"Content-Type": PROTOBUF}
        self.api.post("/v1/traces", content=encode_traces(records.spans), headers=headers).raise_for_status()
        if records.events:
            self.api.post("/v1/logs", content=encode_logs(records.events), headers=headers).raise_for_status()

    def settle(self, seconds=120):
        wait_for(lambda: self.get("/api/v1/status")["pending"] == 0, seconds)

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.api.get("/healthz").is_success
        return False
