"""As much of ClickHouse's HTTP interface as the driver uses, over the embedded engine. For tests only.

It keeps a server's limits on URLs and fields. Its cluster `lone` has one shard: itself. In `limping`, that shard has a
second replica, which is down. The engine runs nothing ON CLUSTER, so such a statement is parsed and then run without.
It can create a replicated table but not write to one, so each is created, dropped, and made again without replication.
"""

import base64
import email.parser
import email.policy
import re
import socket
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import chdb
import lz4.frame
from clickhouse_connect.driver._backend.chdb_backend import CHDB_TRANSPORT_SETTINGS
from clickhouse_connect.driver.binding import format_str

ACCOUNT = "backtrail:front"
MAX_URL_BYTES, MAX_FIELD_BYTES = 2**20, 2**17
# The second would send a Distributed table's queries to a port on which the engine cannot listen.
IGNORED = CHDB_TRANSPORT_SETTINGS | {"prefer_localhost_replica", "query"}
INSERT = re.compile(rb"(INSERT INTO [^\n]*?) FORMAT (\w+)(?:\n|$)")
ON_CLUSTER = re.compile(r" ON CLUSTER '(?:lone|limping)'")
REPLICATED = re.compile(r"Replicated(\w+)\('[^']+', '\{replica}'(?:, )?")
CONFIG = """<clickhouse><timezone>UTC</timezone><tcp_port>{port}</tcp_port><remote_servers>
<lone><shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard></lone>
<limping><shard><internal_replication>true</internal_replication>
<replica><host>127.0.0.1</host><port>{port}</port></replica>
<replica><host>127.0.0.1</host><port>{down}</port></replica></shard></limping></remote_servers>
<zookeeper><implementation>testkeeper</implementation></zookeeper><macros><shard>1</shard><replica>a</replica></macros>
<background_processing_pool_task_sleep_seconds_when_no_work_random_part>0.01</background_processing_pool_task_sleep_seconds_when_no_work_random_part></clickhouse>"""


class Front(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder, port):
        # Bound and never listening, so a connection to it is refused.
        self.down = socket.socket()
        self.down.bind(("127.0.0.1", 0))
        (folder / "config.xml").write_text(CONFIG.format(port=port, down=self.down.getsockname()[1]))
        self.location = f"{folder / 'data'}?config-file={folder / 'config.xml'}"
        # Keeps the engine open between requests.
        self.idle = {None: chdb.connect(self.location)}
        super().__init__(("127.0.0.1", port), Handler)

    def run(self, fields, body):
        settings = {key: value for key, value in fields.items() if key not in IGNORED and not key.startswith("param_")}
        parameters = {key.removeprefix("param_"): value for key, value in fields.items() if key.startswith("param_")}
        database = fields.get("database", "default")
        idle = self.idle.setdefault((database, *sorted(settings.items())), [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = chdb.connect(self.location)
            connection.query(f"USE `{database}`")
            for key, value in settings.items():
                connection.query(f"SET {key} = {format_str(value)}")
        try:
            return execute(
                connection, f"{fields['query']}\n".encode() + body if "query" in fields else body, parameters
            )
        finally:
            idle.append(connection)


def execute(connection, text, parameters):
    if insert := INSERT.match(text):
        with tempfile.NamedTemporaryFile() as file:
            file.write(text[insert.end() :])
            file.flush()
            connection.query(f"{insert[1].decode()} FROM INFILE '{file.name}' FORMAT {insert[2].decode()}")
        return b""
    sql = text.decode()
    if ON_CLUSTER.search(sql):
        connection.query(f"SELECT formatQuery({format_str(sql)})")
        sql = ON_CLUSTER.sub("", sql)
    if REPLICATED.search(sql):
        trial = f"default.trial_{uuid4().hex}"
        connection.query(re.sub(r"IF NOT EXISTS \S+", trial, sql, count=1).replace("/tables/", f"/{trial}/"))
        connection.query(f"DROP TABLE {trial} SYNC")
        sql = REPLICATED.sub(r"\1(", sql)
    return connection.query(sql, "TabSeparated", params=parameters).bytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_one_request(self):
        """The inherited one stops at 64 KiB of URL."""
        self.raw_requestline, self.close_connection = self.rfile.readline(), True
        if self.raw_requestline and self.parse_request():
            try:
                self.answer(200, self.result())
            except RuntimeError as error:
                code = re.search(r"Code: (\d+)", str(error))
                self.answer(500, str(error).encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "0"})

    def result(self):
        fields, body = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True)), self.body()
        if self.headers["Authorization"] != f"Basic {base64.b64encode(ACCOUNT.encode()).decode()}":
            raise RuntimeError("Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
        if self.headers.get_content_type() == "multipart/form-data":
            head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
            for part in email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + body).iter_parts():
                fields[part.get_param("name", header="Content-Disposition")] = part.get_payload(decode=True).decode()
            body = b""
        if len(self.path) > MAX_URL_BYTES or any(len(value) > MAX_FIELD_BYTES for value in fields.values()):
            raise RuntimeError("Code: 1000. Poco::Exception: HTML Form Exception: Field value too long")
        return self.server.run(fields, body)

    def body(self):
        chunks = [self.rfile.read(int(self.headers.get("Content-Length", 0)))]
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            chunks.append(self.rfile.read(size + 2)[:-2])
            if not size:
                break
        unpack = {None: bytes, "lz4": lz4.frame.decompress}[self.headers["Content-Encoding"]]
        # The driver compresses each chunk as a frame of its own.
        return b"".join(unpack(chunk) for chunk in chunks if chunk)

    def answer(self, status, body, headers=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    Front(Path(sys.argv[1]), int(sys.argv[2])).serve_forever()
