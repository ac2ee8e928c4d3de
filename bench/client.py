"""What a raw JSON-RPC client does on any transport."""

import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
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
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}

type Json = dict[str, Any]


class Client[Answer](ABC):
    """Messages are encoded before the clock starts, and answers are decoded and checked once it has stopped."""

    def __init__(self, process: subprocess.Popen[bytes], protocol: str) -> None:
        self._process = process
        self._protocol = protocol
        self._ids = count(1)
        self.calls_answered = 0

    def request(self, method: str, params: Json) -> Json:
        message = self._message(method, params)
        _, answer = self._timed(self._encode(message))
        return self._result(message, answer)

    def call(self, tool: str, arguments: Json) -> Json:
        return self._counted(self.request("tools/call", {"name": tool, "arguments": arguments}))

    def median_milliseconds(self, tool: str, arguments: Json, calls: int, wanted: Json) -> float:
        """One call at a time. Each result must hold what is `wanted`."""
        seconds = []
        for _ in range(calls):
            message = self._call_of(tool, arguments)
            taken, answer = self._timed(self._encode(message))
            seconds.append(taken)
            result = self._counted(self._result(message, answer))
            expect(f"a timed call of {tool}", {key: result.get(key) for key in wanted}, wanted)
        return median(seconds) * 1e3

    def calls_a_second(self, tool: str, sent: list[Json], in_flight: int, wanted: list[Json]) -> float:
        """Each result must hold what is `wanted` of it."""
        messages = [self._call_of(tool, arguments) for arguments in sent]
        seconds, answers = self._timed_together(list(map(self._encode, messages)), in_flight)
        for message, answer, parts in zip(messages, answers, wanted, strict=True):
            result = self._counted(self._result(message, answer))
            expect(f"a call of {tool} in flight", {key: result.get(key) for key in parts}, parts)
        return len(sent) / seconds

    def echoes_a_second(self, calls: int, in_flight: int) -> float:
        texts = [f"call {number}" for number in range(calls)]
        wanted = [{"content": [{"type": "text", "text": text}]} for text in texts]
        return self.calls_a_second("echo", [{"text": text} for text in texts], in_flight, wanted)

    def peak_megabytes(self) -> float:
        """The most that the process has held since it started. Only Linux tells."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def resident_megabytes(self) -> float:
        """Of the process that this client talks to, without the server behind it."""
        return psutil.Process(self._process.pid).memory_info().rss / 1e6

    @abstractmethod
    def _encode(self, message: Json) -> bytes: ...

    @abstractmethod
    def _decode(self, answer: Answer) -> Json: ...

    @abstractmethod
    def _timed(self, request: bytes) -> tuple[float, Answer]:
        """The seconds from the first byte out to the last byte back, and the answer."""

    @abstractmethod
    def _timed_together(self, requests: list[bytes], in_flight: int) -> tuple[float, list[Answer]]:
        """Each answer releases the next request. The answers are in the order of the requests."""

    def _message(self, method: str, params: Json) -> Json:
        if self._protocol == MODERN:
            params = {**params, "_meta": MODERN_META}
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    def _call_of(self, tool: str, arguments: Json) -> Json:
        return self._message("tools/call", {"name": tool, "arguments": arguments})

    def _greeting(self) -> Json:
        return {"protocolVersion": self._protocol, "capabilities": {}, "clientInfo": ABOUT}

    def _result(self, message: Json, answer: Answer) -> Json:
        reply = self._decode(answer)
        if "result" not in reply:
            raise WrongAnswer(f"expected a result, got {reply}")
        expect("the id of an answer", reply["id"], message["id"])
        return reply["result"]

    def _counted(self, result: Json) -> Json:
        if result.get("isError"):
            raise WrongAnswer(f"a call failed: {result}")
        self.calls_answered += 1
        return result


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """What the process logs is shown only if something goes wrong."""
    with TemporaryFile() as log, subprocess.Popen(command, stderr=log, **options) as process:
        try:
            yield process
        except Exception:
            log.seek(0)
            sys.stderr.write(log.read().decode(errors="replace"))
            raise
        finally:
            process.kill()
