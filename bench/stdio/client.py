"""A raw JSON-RPC client on blocking pipes."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

from bench.checks import WrongAnswer
from bench.client import INITIALIZED, Client, Json, running
from bench.stdio.echo_server import MODERN


class StdioClient(Client[bytes]):
    def open(self) -> None:
        if self._protocol == MODERN:
            self.request("server/discover", {})
            return
        self.request("initialize", self._greeting())
        self._send(self._encode(INITIALIZED))

    def _encode(self, message: Json) -> bytes:
        return json.dumps(message).encode() + b"\n"

    def _decode(self, answer: bytes) -> Json:
        return json.loads(answer)

    def _timed(self, request: bytes) -> tuple[float, bytes]:
        start = perf_counter()
        self._send(request)
        answer = self._receive()
        return perf_counter() - start, answer

    def _timed_together(self, requests: list[bytes], in_flight: int) -> tuple[float, list[bytes]]:
        answers = []
        start = perf_counter()
        self._send(b"".join(requests[:in_flight]))
        for request in requests[in_flight:]:
            answers.append(self._receive())
            self._send(request)
        answers.extend(self._receive() for _ in requests[:in_flight])
        seconds = perf_counter() - start
        return seconds, sorted(answers, key=lambda answer: json.loads(answer)["id"])

    def _send(self, message: bytes) -> None:
        self._process.stdin.write(message)
        self._process.stdin.flush()

    def _receive(self) -> bytes:
        if line := self._process.stdout.readline():
            return line
        raise WrongAnswer(f"{self._process.args} closed its output")


@contextmanager
def connect(command: Sequence[str], protocol: str) -> Iterator[StdioClient]:
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=2**16) as process:
        client = StdioClient(process, protocol)
        client.open()
        yield client
        process.stdin.close()
        process.wait(timeout=10)
