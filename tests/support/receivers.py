"""Loopback stand-ins for the services that alerts go to."""

import json
import socketserver
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Running:
    def __enter__(self):
        self.port = self.server_address[1]
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class HttpReceiver(Running, ThreadingHTTPServer):
    """Answers as `replies` says, unless `statuses` (in turn) or `answer` do. It stalls while `gate` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _HttpHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.requests, self.statuses, self.answer, self.answer_headers = [], [], None, {}
        self.replies = lambda request: (200, b"ok")
        self.gate = Event()
        self.gate.set()

    @property
    def documents(self):
        return [request.json for request in self.requests]

    def handle_error(self, *_):
        """A sender may hang up, or be killed."""


class _HttpHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        self.server.gate.wait()
        status, answer = self.server.replies(request)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else status)
        for name, value in self.server.answer_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.answer or answer)

    def log_message(self, *_):
        pass


class MailReceiver(Running, socketserver.TCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _MailHandler)
        self.mails, self.commands, self.answers = [], [], {"EHLO": "250-hello\r\n250 AUTH PLAIN", "AUTH": "235 ok"}


class _MailHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            self.server.commands.append(command := line.decode().strip())
            if (verb := command[:4].upper()) == "DATA":
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(message_from_bytes(content, policy=policy.default))
            self.wfile.write(f"{'221 bye' if verb == 'QUIT' else self.server.answers.get(verb, '250 ok')}\r\n".encode())


class Trickler(Running, socketserver.ThreadingTCPServer):
    """Sends `opening`, and then a byte now and then until the sender hangs up."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _TrickleHandler)
        self.opening, self.hung_up = b"", Event()


class _TrickleHandler(socketserver.BaseRequestHandler):
    def handle(self):
        try:
            self.request.sendall(self.server.opening)
            while not self.server.hung_up.wait(0.05):
                self.request.sendall(b" ")
        except OSError:
            self.server.hung_up.set()
