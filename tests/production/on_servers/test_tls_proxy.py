"""Backtrail behind nginx, configured as docs/guides/run-in-production.md says."""

import re
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.processes import Program, free_port
from tests.support.server import PASSWORD, Server
from tests.support.spans import records
from tests.support.traffic import priced

GUIDE = Path(__file__).parents[3] / "docs/guides/run-in-production.md"
CERTIFY = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"


def nginx(folder, port, server, ready):
    site = re.search(r"```nginx\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    site = site.replace("443", f"127.0.0.1:{port}").replace("http://127.0.0.1:8000", server.url)
    spools = "".join(f"{kind}_temp_path spool;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = "daemon off; master_process off; pid pid; events {}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {spools} {site} }}")
    return Program(["nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"], folder / "nginx-log", ready)


def test_login_ingest_and_links_work_behind_a_proxy_that_ends_tls(tmp_path):
    def answers():
        with suppress(httpx.TransportError):
            return browser.get("/healthz").is_success

    url = f"https://127.0.0.1:{(port := free_port())}"
    subprocess.run([*CERTIFY.split(), "-keyout", "backtrail.key", "-out", "backtrail.crt"], cwd=tmp_path, check=True)
    trust = ssl.create_default_context(cafile=tmp_path / "backtrail.crt")
    with (
        httpx.Client(base_url=url, verify=trust, timeout=60) as browser,
        Server(tmp_path, BACKTRAIL_PUBLIC_URL=url, BACKTRAIL_TRUSTED_PROXIES="1") as server,
        nginx(tmp_path, port, server, answers),
    ):
        assert server.setup_url.startswith(url)
        token = browser.get(server.setup_url).cookies["backtrail_csrf"]
        fields = {"username": "admin", "password1": PASSWORD, "password2": PASSWORD, "csrfmiddlewaretoken": token}
        assert browser.post(server.setup_url, data=fields, headers={"Origin": "https://other.test"}).status_code == 403
        assert browser.post(server.setup_url, data=fields, headers={"Origin": url}).is_redirect
        assert all(cookie.secure for cookie in browser.cookies.jar)
        assert f"OTEL_EXPORTER_OTLP_ENDPOINT={url}" in browser.get("/p/default/runs").text

        with httpx.Client(base_url=url, verify=trust, headers=server.api.headers, timeout=60) as through_proxy:
            server.api, direct = through_proxy, server.api
            server.send(records(*priced(task="x" * 2_000_000), *priced()))
            server.settle()
            assert server.get("/api/v1/runs", limit=1)["next"].startswith(f"{url}/api/v1/runs?")
            server.api = direct
