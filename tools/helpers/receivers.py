"""Servers on loopback that stand in for an OTLP collector, Sentry and a chat hook."""

import json
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SECRET = "5ec2e7c0ffee5ec2e7c0ffee5ec2e700"


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    time: float
    status: int = 0


@dataclass
class Answer:
    status: int = 200
    body: bytes = b"{}"
    headers: dict[str, str] | None = None


class Receiver:
    """
    Keeps each request. `answer` may be replaced: it gives the Answer, or None to hang up. While
    stopped, it keeps its port, and connections are refused.
    """

    name = ""

    def __init__(self, certificate: str | None = None) -> None:
        self.requests: list[Request] = []
        self.answer: Callable[[Request], Answer | None] = lambda _: Answer()
        self.certificate = certificate
        self.server: ThreadingHTTPServer | None = None
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port: int = self.reservation.getsockname()[1]
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}"
        self.start()

    def start(self) -> None:
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                self.close_connection = True
                with suppress(OSError):
                    receiver.serve(self)

            def log_message(self, *_: Any) -> None:
                pass

        class Server(ThreadingHTTPServer):
            allow_reuse_port = True

        self.server = Server(("127.0.0.1", self.port), Handler)
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def serve(self, handler: BaseHTTPRequestHandler) -> None:
        size = int(handler.headers["Content-Length"])
        request = Request(handler.path, handler.headers, handler.rfile.read(size), time.monotonic())
        if len(request.body) < size:
            return
        self.requests.append(request)
        if answer := self.answer(request):
            request.status = answer.status
            handler.send_response(answer.status)
            handler.send_header("Content-Length", str(len(answer.body)))
            for header in (answer.headers or {}).items():
                handler.send_header(*header)
            handler.end_headers()
            handler.wfile.write(answer.body)

    def stop(self) -> None:
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None

    def close(self) -> None:
        self.stop()
        self.reservation.close()

    def section(self) -> dict[str, str]:
        """The keys that point a daemon at it."""
        raise NotImplementedError

    def items(self, request: Request) -> list[dict[str, Any]]:
        """What a request has for each crash."""
        raise NotImplementedError

    def identify(self, item: dict[str, Any]) -> tuple[str, int]:
        """The crash's id, and how many it stands for."""
        raise NotImplementedError

    def ids(self, request: Request) -> list[str]:
        return [self.identify(item)[0] for item in self.items(request)]

    def accepted(self) -> list[dict[str, Any]]:
        taken = [request for request in self.requests if 200 <= request.status < 300]
        return [item for request in taken for item in self.items(request)]

    def counts(self) -> dict[str, int]:
        """Of the crashes that it has accepted, by id."""
        return dict(map(self.identify, self.accepted()))


def attributes(holder: dict[str, Any]) -> dict[str, Any]:
    return {pair["key"]: next(iter(pair["value"].values())) for pair in holder["attributes"]}


class Collector(Receiver):
    """Its items are log records, each with its own and its resource's attributes as members."""

    name = "otlp"

    def section(self) -> dict[str, str]:
        return {"url": self.url}

    def items(self, request: Request) -> list[dict[str, Any]]:
        return [
            {**attributes(logs["resource"]), **attributes(record), **record}
            for logs in json.loads(request.body)["resourceLogs"]
            for scope in logs["scopeLogs"]
            for record in scope["logRecords"]
        ]

    def identify(self, item: dict[str, Any]) -> tuple[str, int]:
        return item["log.record.uid"], int(item["faulttrace.count"])


class Sentry(Receiver):
    name = "sentry"

    def section(self) -> dict[str, str]:
        return {"dsn": self.url.replace("://", f"://{SECRET}@") + "/7"}

    def items(self, request: Request) -> list[dict[str, Any]]:
        return [json.loads(request.body.split(b"\n")[2])]

    def identify(self, item: dict[str, Any]) -> tuple[str, int]:
        return item["event_id"][:16], item["extra"]["count"]


class Hook(Receiver):
    name = "webhook"

    def section(self) -> dict[str, str]:
        return {"url": f"{self.url}/hooks/{SECRET}?thread=1", "when": "every"}

    def items(self, request: Request) -> list[dict[str, Any]]:
        return [json.loads(request.body)]

    def identify(self, item: dict[str, Any]) -> tuple[str, int]:
        return item["id"], item["crash"]["count"]
