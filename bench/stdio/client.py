"""A raw JSON-RPC client on blocking pipes."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from statistics import median
from tempfile import TemporaryFile
from time import perf_counter
from typing import Any

import psutil

from bench.checks import WrongAnswer, expect
from bench.stdio.echo_server import MODERN

ABOUT = {"name": "bench", "version": "1"}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": ABOUT,
}


class Client:
    def __init__(self, process: subprocess.Popen[bytes], protocol: str) -> None:
        self._process = process
        self._protocol = protocol
        self._ids = count(1)
        self.calls_answered = 0

    def open(self) -> None:
        if self._protocol == MODERN:
            self.request("server/discover", {})
            return
        self.request("initialize", {"protocolVersion": self._protocol, "capabilities": {}, "clientInfo": ABOUT})
        self._send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        self._send(self._encode(method, params))
        return _result(self._receive())

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        self._send(self._encode_call(tool, arguments))
        return self._tool_result(self._receive())

    def median_milliseconds(self, tool: str, arguments: dict[str, Any], calls: int) -> float:
        """One call at a time. The clock runs from the first byte out to the last byte back."""
        seconds = []
        for _ in range(calls):
            message = self._encode_call(tool, arguments)
            start = perf_counter()
            self._send(message)
            answer = self._receive()
            seconds.append(perf_counter() - start)
            self._tool_result(answer)
        return median(seconds) * 1e3

    def echoes_a_second(self, calls: int, in_flight: int) -> float:
        """Each answer releases the next call. All are checked once the clock has stopped."""
        texts = [f"call {number}" for number in range(calls)]
        messages = [self._encode_call("echo", {"text": text}) for text in texts]
        answers = []
        start = perf_counter()
        self._send(b"".join(messages[:in_flight]))
        for message in messages[in_flight:]:
            answers.append(self._receive())
            self._send(message)
        answers.extend(self._receive() for _ in messages[:in_flight])
        seconds = perf_counter() - start

        answers.sort(key=lambda answer: json.loads(answer)["id"])
        expect("echoes in flight", [self._tool_result(one)["content"][0]["text"] for one in answers], texts)
        return calls / seconds

    def resident_megabytes(self) -> float:
        """Of the process that this client started, without the server behind it."""
        return psutil.Process(self._process.pid).memory_info().rss / 1e6

    def _encode(self, method: str, params: dict[str, Any]) -> bytes:
        if self._protocol == MODERN:
            params = {**params, "_meta": MODERN_META}
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return json.dumps(request).encode() + b"\n"

    def _encode_call(self, tool: str, arguments: dict[str, Any]) -> bytes:
        return self._encode("tools/call", {"name": tool, "arguments": arguments})

    def _send(self, message: bytes) -> None:
        self._process.stdin.write(message)
        self._process.stdin.flush()

    def _receive(self) -> bytes:
        if line := self._process.stdout.readline():
            return line
        raise WrongAnswer(f"{self._process.args} closed its output")

    def _tool_result(self, answer: bytes) -> dict[str, Any]:
        result = _result(answer)
        if result.get("isError"):
            raise WrongAnswer(f"a call failed: {result}")
        self.calls_answered += 1
        return result


def _result(answer: bytes) -> dict[str, Any]:
    message = json.loads(answer)
    if "result" not in message:
        raise WrongAnswer(f"expected a result, got {message}")
    return message["result"]


@contextmanager
def connect(command: Sequence[str], protocol: str) -> Iterator[Client]:
    """What the process logs is shown only if something goes wrong."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 2**16}
    with TemporaryFile() as log, subprocess.Popen(command, stderr=log, **pipes) as process:
        try:
            client = Client(process, protocol)
            client.open()
            yield client
            process.stdin.close()
            process.wait(timeout=10)
        except Exception:
            log.seek(0)
            sys.stderr.write(log.read().decode(errors="replace"))
            raise
        finally:
            process.kill()
