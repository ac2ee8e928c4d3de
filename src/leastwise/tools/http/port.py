"""The port of an `http` tool."""

import asyncio
import os
from collections import defaultdict
from dataclasses import replace
from http import HTTPStatus

lazy import httpx2

from leastwise.core.cutting import structure_of
from leastwise.core.masking import mask_output, mask_text
from leastwise.core.outcomes import Reply, Stop, ToolError, text_block, withheld
from leastwise.core.values import MISSING, shorten
from leastwise.core.world import Run
from leastwise.policy.declared.http import Http
from leastwise.tools import sdk_logs
from leastwise.tools.background import Background
from leastwise.tools.callee import too_slow
from leastwise.tools.gates import SetUp
from leastwise.tools.http.request import request_for, secrets_of
lazy from leastwise.tools.http.client import Client

# These say what was wrong with the call. Other errors speak of our credentials, or of the server's insides.
_FOR_THE_MODEL = (400, 404, 409, 410, 412, 413, 422)
_MAY_HAVE_ACTED = (502, 504)
_ERROR_LENGTH = 2_000
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class HttpTool:
    def __init__(self, http: Http, background: Background, timeout: float) -> None:
        self._http = http
        self._background = background
        self._timeout = timeout
        self._clients: dict[int, Client] = defaultdict(self._new_client)
        """By process, since a forked child must not share a connection."""
        self.gate = SetUp(lambda: request_for(http, {}))

    def run(self, request: Run) -> Reply:
        return self._background.run(self._call(request))

    async def arun(self, request: Run) -> Reply:
        return await self._background.arun(self._call(request))

    def _new_client(self) -> Client:
        return Client(private=self._http.private or self._http.insecure, most_bytes=self._http.max_bytes)

    async def _call(self, request: Run) -> Reply:
        sent, secrets = request_for(self._http, request.arguments), secrets_of(self._http)
        try:
            async with asyncio.timeout(self._timeout):
                with sdk_logs.silence_in_this_task():
                    response = await self._clients[os.getpid()].fetch(sent)
        except TimeoutError:
            raise too_slow(self._timeout) from None
        except ConnectionError as error:
            raise ConnectionError(mask_text(str(error), secrets)) from None
        # A record that is loaded goes to no model, and must compare as it is.
        text = mask_output(response.text.removeprefix("\ufeff"), secrets if request.route else [])
        return _reply(response, text, request)


def _reply(response: httpx2.Response, text: str, request: Run) -> Reply:
    code = response.status_code
    status = f"The server answered {code} {_PHRASES.get(code, '')}".strip() + "."
    if code in _MAY_HAVE_ACTED:
        raise ConnectionError(status)
    if code in _FOR_THE_MODEL:
        # An error's body cannot be cut to the fields that a rule allows.
        if request.needs_structure or not text.strip():
            raise ToolError(status)
        return Reply([text_block(f"{status}\n{shorten(text, _ERROR_LENGTH)}")], is_error=True)
    if not response.is_success:
        raise Stop("tool_failed", status)
    if "\0" in text:
        raise withheld("it is not text")
    reply = Reply([text_block(text or status)])
    is_json = response.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json")
    data = structure_of(reply) if is_json else MISSING
    return replace(reply, data=text or None) if data is MISSING else replace(reply, data=data)
