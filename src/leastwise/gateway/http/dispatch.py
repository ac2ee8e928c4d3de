"""Hand one request to the SDK, which routes and checks it, and put what comes back into a message."""

from functools import lru_cache

from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner, modern_error_data
from mcp_types import METHOD_NOT_FOUND
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from leastwise.core.values import JsonObject
from leastwise.gateway.http.exchange import Exchange
from leastwise.gateway.server import Gateway

_ANY_CLIENT = {"name": "client", "version": ""}


class Dispatch:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._runner_for = lru_cache(64)(self._new_runner)

    def runner(self, version: str, capabilities: object) -> ServerRunner[None]:
        """Of all that a client says of itself we read only this, so clients that are alike in it share a runner."""
        forms = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
        modes = tuple(mode for mode in ("form", "url") if mode in forms) if isinstance(forms, dict) else None
        return self._runner_for(version, modes)

    def _new_runner(self, version: str, modes: tuple[str, ...] | None) -> ServerRunner[None]:
        capabilities: JsonObject = {} if modes is None else {"elicitation": {mode: {} for mode in modes}}
        return self.runner_on(Connection.from_envelope(version, _ANY_CLIENT, capabilities))

    def runner_on(self, connection: Connection) -> ServerRunner[None]:
        return ServerRunner(self._gateway.server, connection, None, init_options=self._gateway.greeting())


async def answer(runner: ServerRunner[None], exchange: Exchange) -> tuple[int, JsonObject]:
    request = exchange.message
    try:
        result = await runner.on_request(exchange, request["method"], request.get("params"))
    except Exception as failure:
        error, status = modern_error_data(failure), 200
        if runner.connection.protocol_version in MODERN_PROTOCOL_VERSIONS:
            status = 404 if error.code == METHOD_NOT_FOUND else 400 if isinstance(failure, ValidationError) else 200
        return status, {"jsonrpc": "2.0", "id": request["id"], "error": error.model_dump(exclude_none=True)}
    return 200, {"jsonrpc": "2.0", "id": request["id"], "result": result}
