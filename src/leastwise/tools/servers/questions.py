"""A server's questions to the person behind a call. Only a form is passed on."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import pydantic_core

from leastwise.core import limits
from leastwise.core.masking import mask_json, mask_text
from leastwise.core.normalise import normalise
from leastwise.core.relay import Asker, Question
from leastwise.core.shapes import ANYTHING
from leastwise.core.values import JsonObject, shorten
from leastwise.tools.servers.clock import Clock
from leastwise.tools.servers.failures import ServerError

logger = logging.getLogger("leastwise.servers")

CANCELLED: JsonObject = {"action": "cancel"}

_POLL_SECONDS = 0.1


def form_in(method: object, params: Any) -> JsonObject:
    """Raises ServerError for any request but a form of a sensible size."""
    if method != "elicitation/create" or type(params) is not dict or params.get("mode") not in (None, "form"):
        raise ServerError("it asked for something other than a form, and only forms pass")
    if type(params.get("message")) is not str or type(params.get("requestedSchema")) is not dict:
        raise ServerError("its form has no message or no schema")
    if len(pydantic_core.to_json(params["requestedSchema"])) > limits.QUESTION_SCHEMA_BYTES:
        raise ServerError(f"its form is over the limit of {limits.QUESTION_SCHEMA_BYTES // 1024} KiB")
    return params


class Dialogue:
    """The questions of one call."""

    def __init__(self, server: str, ask: Asker | None, clock: Clock, secrets: Callable[[], list[str]]) -> None:
        self._server = server
        self._ask = ask
        self._clock = clock
        self._secrets = secrets
        self._asked = 0
        self._waiting: set[asyncio.Future[JsonObject]] = set()

    async def retry_after(self, result: JsonObject) -> JsonObject:
        """What the call must carry when it is repeated after an `input_required` result."""
        requests, state = result.get("inputRequests") or {}, result.get("requestState")
        if type(requests) is not dict or not all(type(request) is dict for request in requests.values()):
            raise ServerError("its request for input is not valid")
        if not requests and type(state) is not str:
            raise ServerError("it asked for input, but named none")
        forms = {key: form_in(request.get("method"), request.get("params")) for key, request in requests.items()}
        if self._asked + (len(forms) or 1) > limits.QUESTIONS_PER_CALL:
            raise ServerError(f"it asked for input more than {limits.QUESTIONS_PER_CALL} times in one call")
        retry: JsonObject = {"requestState": state} if type(state) is str else {}
        if forms:
            return retry | {"inputResponses": {key: await self.answer(form, [self]) for key, form in forms.items()}}
        self._asked += 1
        await asyncio.sleep(_POLL_SECONDS * self._asked)
        return retry

    async def answer(self, form: JsonObject, held_up: list[Dialogue]) -> JsonObject:
        """The person's answer, or `cancel` if none can be had. The clocks of the calls `held_up` stand still."""
        self._asked += 1
        if self._ask is None or self._asked > limits.QUESTIONS_PER_CALL or self._clock.person_seconds <= 0:
            return CANCELLED
        secrets = self._secrets()
        message = shorten(mask_text(form["message"], secrets), limits.QUESTION_LENGTH)
        question = Question(self._server, message, mask_json(form["requestedSchema"], secrets))
        asking = asyncio.create_task(_put(self._ask, question))
        self._waiting.add(asking)
        try:
            with ExitStack() as pauses:
                for dialogue in held_up:
                    pauses.enter_context(dialogue._clock.paused())
                await asyncio.wait([asking], timeout=self._clock.person_seconds)
            return asking.result() if asking.done() and not asking.cancelled() else CANCELLED
        finally:
            asking.cancel()
            self._waiting.discard(asking)

    def end(self) -> None:
        """Withdraw what is still being asked, since the call is over."""
        self._ask = None
        for asking in self._waiting:
            asking.cancel()


async def _put(ask: Asker, question: Question) -> JsonObject:
    try:
        answer = await ask(question)
        action, content = answer.get("action"), answer.get("content")
        if action == "accept":
            # What the transport could not write would end the connection, which may be everyone's.
            return {"action": action, "content": normalise(content or {}, ANYTHING)}
    except Exception as error:
        logger.warning("A question from the server `%s` could not be put: %s", question.server, type(error).__name__)
        return CANCELLED
    return {"action": action} if action == "decline" else CANCELLED
