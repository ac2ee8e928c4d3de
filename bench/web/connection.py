"""One HTTP/1.1 connection on loopback, for requests that are already bytes."""

import json
import socket
from dataclasses import dataclass, field

from httptools import HttpResponseParser

from bench.checks import WrongAnswer
from bench.client import Json

HOST = "127.0.0.1"
PATIENCE = 30
# Below the size at which the allocator would map fresh memory for each read.
READ_SIZE = 2**16


@dataclass(slots=True)
class Response:
    status: int = 0
    headers: dict[bytes, bytes] = field(default_factory=dict)
    chunks: list[bytes] = field(default_factory=list)

    def expect_status(self, status: int) -> None:
        if self.status != status:
            raise WrongAnswer(f"expected HTTP {status}, got {self.status}: {b''.join(self.chunks)[:300]!r}")

    def message(self) -> Json:
        """The JSON body, or the last message of an event stream."""
        self.expect_status(200)
        body = b"".join(self.chunks)
        if self.headers[b"content-type"].startswith(b"text/event-stream"):
            body = [line for line in body.splitlines() if line.startswith(b"data:")][-1].removeprefix(b"data:")
        return json.loads(body)


class Connection:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._parser = HttpResponseParser(self)
        self._response = Response()

    def send(self, request: bytes) -> Response:
        """The response is empty until `read` has filled it."""
        self._response = Response()
        self.socket.sendall(request)
        return self._response

    def read(self) -> bool:
        """Takes what has arrived, and says whether the response is whole."""
        if not (data := self.socket.recv(READ_SIZE)):
            raise WrongAnswer("the server closed a connection")
        self._parser.feed_data(data)
        return self._response.status != 0

    def close(self) -> None:
        self.socket.close()

    # The parser calls these.

    def on_header(self, name: bytes, value: bytes) -> None:
        self._response.headers[name.lower()] = value

    def on_body(self, chunk: bytes) -> None:
        self._response.chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._response.status = self._parser.get_status_code()
