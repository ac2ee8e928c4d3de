"""Put an approval to the person at the client: in mid-call, or in the modern protocol by having the call repeated."""

import asyncio
import logging
from datetime import UTC, datetime
from functools import partial
from typing import Any

from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from leastwise.core.approvals import Approval
from leastwise.core.masking import describe
from leastwise.core.outcomes import Abandoned, Result
from leastwise.core.values import JsonObject, printable
from leastwise.gateway.request_state import RequestStates
from leastwise.guard.session import Session

logger = logging.getLogger("leastwise")

_QUESTION, _FIELD = "approval", "approve"
_FORM = {
    "type": "object",
    "properties": {_FIELD: {"type": "boolean", "title": "Run this call", "default": False}},
    "required": [_FIELD],
}


def shows_forms(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    declared = capabilities.elicitation if capabilities else None
    # An empty declaration means forms.
    return declared is not None and (declared.form is not None or declared.url is None)


class Elicitation:
    def __init__(self, session: Session, client_gone: asyncio.Future[None]) -> None:
        self._session = session
        self._client_gone = client_gone
        self._states = RequestStates(session.caller)

    async def call_legacy(self, context: ServerRequestContext[Any], tool: str, arguments: Any) -> Result:
        return await self._session.acall(tool, arguments, confirm=partial(self._ask, context))

    async def _ask(self, context: ServerRequestContext[Any], approval: Approval) -> bool | None:
        asking = asyncio.create_task(_answer_to(context, approval))
        seconds_left = (approval.expires_at - datetime.now(UTC)).total_seconds()
        either: list[asyncio.Future[Any]] = [asking, self._client_gone]
        try:
            await asyncio.wait(either, timeout=seconds_left, return_when=asyncio.FIRST_COMPLETED)
            if asking.done():
                return asking.result()
        finally:
            asking.cancel()
        if self._client_gone.done():
            raise Abandoned("the client has gone")
        return None

    async def call_modern(self, context: ServerRequestContext[Any], tool: str, arguments: Any) -> Result | JsonObject:
        """The call's result, or the question that the client is to answer before it repeats the call."""
        params = context.params or {}
        answered = self._states.approval_in(params.get("requestState"), tool, arguments)
        if answered and isinstance(responses := params.get("inputResponses"), dict):
            await self._hand_in(answered, _meaning(responses.get(_QUESTION)))
        awaited: dict[str | None, Approval] = {}

        async def note(approval: Approval) -> None:
            awaited[approval.id] = approval

        result = await self._session.acall(tool, arguments, confirm=note)
        approval = awaited.get(result.approval_id)
        # To put the same question again would hold a client that cannot answer it in a loop.
        if result.status != "pending" or approval is None or approval.id == answered:
            return result
        form = {"mode": "form", "message": str(approval), "requestedSchema": _FORM}
        return {
            "resultType": "input_required",
            "inputRequests": {_QUESTION: {"method": "elicitation/create", "params": form}},
            "requestState": self._states.sealed(approval, tool, arguments),
        }

    async def _hand_in(self, approval_id: str, answer: bool | None) -> None:
        if answer is None:
            return
        approvals = self._session.guard.approvals
        try:
            await (approvals.aapprove if answer else approvals.adeny)(approval_id, by=self._session.caller)
        except Exception as error:
            logger.warning("The answer to %s did not count: %s", approval_id, printable(describe(error)))


async def _answer_to(context: ServerRequestContext[Any], approval: Approval) -> bool | None:
    try:
        answer = await context.session.elicit_form(str(approval), _FORM, context.request_id)
    except (MCPError, ValidationError) as error:
        logger.warning("%s stays pending: the client gave no usable answer (%s)", approval.id, type(error).__name__)
        return None
    return _meaning(answer.model_dump())


def _meaning(answer: object) -> bool | None:
    match answer:
        case {"action": "decline"}:
            return False
        case {"action": "accept", "content": dict(content)} if isinstance(said := content.get(_FIELD), bool):
            return said
    return None
