"""A raw client of MCP over HTTP, for a team of callers who take turns."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle
from selectors import EVENT_READ, DefaultSelector
from time import monotonic, perf_counter, sleep

import psutil

from bench.checks import WrongAnswer, expect
from bench.client import INITIALIZED, Client, Json, running
from bench.stdio.echo_server import MODERN
from bench.web.connection import HOST, PATIENCE, Connection, Response

# uvicorn closes a connection that has been idle for five seconds, as one may be while others are timed.
IDLE_SECONDS = 2

type Headers = dict[str, str]


class HttpClient(Client[Response]):
    """Any status but the one that is due is a wrong answer, so a caller who is held back fails the benchmark."""

    def __init__(self, process: subprocess.Popen[bytes], protocol: str, port: int) -> None:
        super().__init__(process, protocol)
        self._port = port
        self._connection = Connection(port)
        self._used_at = monotonic()
        self._callers: Iterator[Headers] = iter(())

    def open(self, tokens: Sequence[str]) -> None:
        self._callers = cycle([self._greet(token) for token in tokens])

    def close(self) -> None:
        self._connection.close()

    def status_with(self, token: str) -> int:
        """Of a call that is right in all but its token."""
        headers = next(self._callers) | _bearing(token)
        _, response = self._timed(self._post(self._call_of("echo", {"text": "hello"}), headers))
        self._reconnect()
        return response.status

    def _greet(self, token: str) -> Headers:
        """The headers of this caller's later requests."""
        headers = _bearing(token) | {"mcp-protocol-version": self._protocol}
        if self._protocol == MODERN:
            return headers
        message = self._message("initialize", self._greeting())
        _, response = self._timed(self._post(message, _bearing(token)))
        expect("the protocol agreed", self._result(message, response)["protocolVersion"], self._protocol)
        if session := response.headers.get(b"mcp-session-id"):
            headers["mcp-session-id"] = session.decode()
        _, response = self._timed(self._post(INITIALIZED, headers))
        response.expect_status(202)
        return headers

    def _post(self, message: Json, own_headers: Headers) -> bytes:
        body = json.dumps(message)
        headers = own_headers | {
            "host": f"{HOST}:{self._port}",
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            "content-length": str(len(body)),
        }
        if self._protocol == MODERN:
            headers["mcp-method"] = message["method"]
            if name := message["params"].get("name"):
                headers["mcp-name"] = name
        lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
        return "\r\n".join(lines).encode()

    def _encode(self, message: Json) -> bytes:
        return self._post(message, next(self._callers))

    def _decode(self, answer: Response) -> Json:
        return answer.message()

    def _timed(self, request: bytes) -> tuple[float, Response]:
        if monotonic() - self._used_at > IDLE_SECONDS:
            self._reconnect()
        self._used_at = monotonic()
        start = perf_counter()
        response = self._connection.send(request)
        while not self._connection.read():
            pass
        return perf_counter() - start, response

    def _timed_together(self, requests: list[bytes], in_flight: int) -> tuple[float, list[Response]]:
        with ExitStack() as stack:
            selector = stack.enter_context(DefaultSelector())
            connections = [stack.enter_context(closing(Connection(self._port))) for _ in requests[:in_flight]]
            for connection in connections:
                selector.register(connection.socket, EVENT_READ, connection)

            start = perf_counter()
            responses = list(map(Connection.send, connections, requests, strict=False))
            while selector.get_map():
                if not (ready := selector.select(PATIENCE)):
                    raise WrongAnswer(f"{self._process.args} stopped answering")
                for key, _ in ready:
                    if not key.data.read():
                        continue
                    if len(responses) < len(requests):
                        responses.append(key.data.send(requests[len(responses)]))
                    else:
                        selector.unregister(key.fileobj)
            return perf_counter() - start, responses

    def _reconnect(self) -> None:
        self._connection.close()
        self._connection = Connection(self._port)


def _bearing(token: str) -> Headers:
    return {"authorization": f"Bearer {token}"}


@contextmanager
def connect(command: Sequence[str], protocol: str, tokens: Sequence[str]) -> Iterator[HttpClient]:
    """Starts a server that listens on a port of the system's choosing."""
    with running(command, stdin=subprocess.DEVNULL) as process:
        with closing(HttpClient(process, protocol, _port_of(process))) as client:
            client.open(tokens)
            yield client
        process.terminate()
        process.wait(PATIENCE)


def _port_of(process: subprocess.Popen[bytes]) -> int:
    """Asks the system, because a peer with its logs off does not say."""
    deadline = monotonic() + PATIENCE
    while process.poll() is None and monotonic() < deadline:
        for held in psutil.Process(process.pid).net_connections("tcp4"):
            if held.status == psutil.CONN_LISTEN:
                return held.laddr.port
        sleep(0.05)
    raise WrongAnswer(f"{process.args} did not start listening")
