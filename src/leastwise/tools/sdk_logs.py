"""Keep the SDK and its HTTP client from logging our traffic, while a host's own use of them logs as ever.

They log whole messages, URLs, session ids and response headers. What goes wrong is reported by us, masked.
"""

import logging
from contextvars import ContextVar, Token

_LOGGERS = (
    *("client", "mcp.client.streamable_http", "mcp.shared.dispatcher", "mcp.shared.jsonrpc_dispatcher", "httpx2"),
    *(f"httpcore2.{part}" for part in ("connection", "http11", "http2", "proxy", "socks")),
)

_IS_OURS = ContextVar("is_ours", default=False)


def silence_in_this_task() -> Token[bool]:
    """And in every task that it starts. Used in `with`, it lasts for that block."""
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_is_someone_elses)
    return _IS_OURS.set(True)


def _is_someone_elses(_: logging.LogRecord) -> bool:
    return not _IS_OURS.get()
