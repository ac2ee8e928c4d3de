"""The handshake-era protocols. A session's id holds all that was agreed, under a seal, so any replica can serve it.

The SDK's own sessions live in one process's memory. The id names no caller: each request's token does.
"""

import asyncio
import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.shared.exceptions import MCPError
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from mcp_types import INTERNAL_ERROR

from leastwise.core.caller import Caller
from leastwise.core.values import JsonObject
from leastwise.gateway.http.dispatch import Dispatch, answer
from leastwise.gateway.http.exchange import Exchange
from leastwise.gateway.http.forwarding import Forwarding
from leastwise.gateway.http.refusals import Header, Refusal
from leastwise.gateway.server import Gateway
from leastwise.gateway.visits import shows_forms

_ENDED_REMEMBERED = 10_000
_FORMS: JsonObject = {"elicitation": {"form": {}}}


class Legacy:
    def __init__(self, gateway: Gateway, dispatch: Dispatch, forwarding: Forwarding) -> None:
        self._seals = gateway.seals
        self._changes = gateway.changes
        self._dispatch = dispatch
        self._forwarding = forwarding
        self._ended: dict[str, None] = {}
        self._streams: dict[str, Exchange] = {}
        self._questions: set[asyncio.Future[JsonObject]] = set()
        self._is_draining = False

    async def post(self, exchange: Exchange) -> bool:
        """False for a message that is owed no answer."""
        message = exchange.message
        if message.get("method") == "initialize" and "id" in message:
            headers: list[Header] = []
            await exchange.serve(self._greet(exchange, headers), headers)
            return True
        session, runner = await self._session_of(exchange)
        if "method" not in message:
            if await self._is_our_question(session, message["id"]):
                await self._forwarding.send(("answer", session, message["id"]), message)
        elif "id" in message:
            await self._serve(session, runner, exchange)
            return True
        elif message["method"] == "notifications/cancelled":
            request_id = cancelled_request_id_from_params(message.get("params"))
            await self._forwarding.send(("cancel", session, request_id), {})
        return False

    async def _greet(self, exchange: Exchange, headers: list[Header]) -> tuple[int, JsonObject]:
        connection = Connection.for_loop(exchange)
        status, message = await answer(self._dispatch.runner_on(connection), exchange)
        if "result" in message:
            abilities = "forms" if shows_forms(connection.client_capabilities) else "plain"
            agreed = f"{connection.protocol_version}.{abilities}.{secrets.token_hex(12)}"
            seal = await self._seals.seal("session", *_who(exchange.session.caller), agreed)
            headers.append((MCP_SESSION_ID_HEADER.encode(), f"{agreed}.{seal}".encode()))
        return status, message

    async def _session_of(self, exchange: Exchange) -> tuple[str, ServerRunner[None]]:
        if (session := exchange.headers.get(MCP_SESSION_ID_HEADER)) is None:
            problem = "The request has no Mcp-Session-Id. Send `initialize` first, or use protocol 2026-07-28."
            raise Refusal(400, problem, request_id=exchange.request_id)
        agreed, _, seal = session.rpartition(".")
        if session in self._ended or not await self._seals.fits(
            seal, "session", *_who(exchange.session.caller), agreed
        ):
            raise Refusal(404, "Session not found", "the session has ended, or is not this caller's")
        version, abilities, _ = agreed.split(".")
        return session, self._dispatch.runner(version, _FORMS if abilities == "forms" else {})

    async def _serve(self, session: str, runner: ServerRunner[None], exchange: Exchange) -> None:
        # In these protocols a lost connection is no cancellation.
        exchange.ends_with_client = False
        exchange.asking, exchange.on_slow = partial(self._ask, session), self._forwarding.poll
        with self._forwarding.expecting(("cancel", session, exchange.request_id), lambda _: exchange.cancel()):
            await exchange.serve(answer(runner, exchange), [])

    async def _ask(self, session: str, exchange: Exchange, method: str, params: Mapping[str, Any] | None) -> JsonObject:
        nonce = secrets.token_hex(8)
        question_id = f"{nonce}.{await self._seals.seal('question', session, nonce)}"
        reply: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        self._questions.add(reply)
        try:
            with self._forwarding.expecting(("answer", session, question_id), partial(_settle, reply)):
                if self._is_draining:
                    raise MCPError(INTERNAL_ERROR, "The gateway is stopping")
                await exchange.say({"id": question_id, "method": method, "params": params})
                result = (await reply).get("result")
        finally:
            self._questions.discard(reply)
            if reply.cancelled() or (reply.done() and not reply.result()):
                await exchange.notify("notifications/cancelled", {"requestId": question_id})
        if type(result) is not dict:
            raise MCPError(INTERNAL_ERROR, "The client did not answer")
        return result

    async def _is_our_question(self, session: str, question_id: object) -> bool:
        """So that a client cannot fill the store with answers to nothing."""
        nonce, _, seal = str(question_id).partition(".")
        return await self._seals.fits(seal, "question", session, nonce)

    async def get(self, exchange: Exchange) -> None:
        session, _ = await self._session_of(exchange)
        if not exchange.can_stream:
            raise Refusal(406, "This request needs a client that accepts text/event-stream.")
        # A client that reconnects may not know that we still hold its last stream.
        self._end_stream(session)
        self._streams[session] = exchange
        try:
            await exchange.serve(self._follow(exchange), [])
        finally:
            if self._streams.get(session) is exchange:
                del self._streams[session]

    async def _follow(self, exchange: Exchange) -> tuple[int, None]:
        tell = partial(exchange.notify, "notifications/tools/list_changed", None)
        async with self._changes.following(exchange, tell) as following:
            await exchange.ping()
            await following
        return 200, None

    async def delete(self, exchange: Exchange) -> None:
        """Other replicas are not told. They need not be, since a session's id allows nothing."""
        session, _ = await self._session_of(exchange)
        self._ended[session] = None
        if len(self._ended) > _ENDED_REMEMBERED:
            del self._ended[next(iter(self._ended))]
        self._end_stream(session)

    def _end_stream(self, session: str) -> None:
        if (stream := self._streams.pop(session, None)) is not None:
            stream.cancel()

    def drain(self) -> None:
        """A person may take longer than we have. An approval stays pending, and can be given on another replica."""
        self._is_draining = True
        for reply in self._questions:
            _settle(reply, {})


def _who(caller: Caller) -> tuple[str | None, str]:
    return caller.tenant, caller.id


def _settle(reply: asyncio.Future[JsonObject], message: JsonObject) -> None:
    if not reply.done():
        reply.set_result(message)
