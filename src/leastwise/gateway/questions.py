"""Put a server's question to the person at the client, marked so that it cannot pass for one of our approvals."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

from leastwise.core.outcomes import Abandoned, Result
from leastwise.core.relay import Question, Relay
from leastwise.core.values import JsonObject, visible
from leastwise.gateway.messages import form_request
from leastwise.gateway.progress import Reports, wants_progress
from leastwise.gateway.visits import Context, Visit, ask_mid_call

type Outcome = Result | JsonObject

_KEY = "server_question"
_PARKED_SECONDS = 600.0
_PARKED_PER_CALLER = 16
_WIND_UP_SECONDS = 1.0
_LAPSED = (
    "The call that asked this question is no longer waiting here, so the answer was not passed on. "
    "The tool may or may not have acted. Find out before you repeat the call."
)


def _labelled(question: Question) -> tuple[str, JsonObject]:
    label = f"A question from the server `{question.server}`, in its own words. This is not an approval of any call."
    quoted = (f"> {visible(line)}" for line in question.message.splitlines())
    # A form's own title could be shown above the label.
    schema: JsonObject = {key: question.schema[key] for key in ("properties", "required") if key in question.schema}
    return "\n".join([label, *quoted]), {"type": "object", "properties": {}, **schema}


def _answer_in(said: object) -> JsonObject:
    match said:
        case {"action": "accept", "content": dict(content)}:
            return {"action": "accept", "content": content}
        case {"action": "accept" | "decline" as action}:
            return {"action": action}
    return {"action": "cancel"}


async def relay_mid_call(context: Context, visit: Visit, question: Question) -> JsonObject:
    try:
        return _answer_in(await ask_mid_call(context, visit, *_labelled(question)))
    except Abandoned:
        return _answer_in(None)


@dataclass
class _Call:
    owner: tuple[str | None, str]
    request: tuple[object, object]
    reports: Reports = field(default_factory=Reports)
    in_turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    asked: tuple[Question, asyncio.Future[JsonObject]] | None = None
    shown: asyncio.Future[JsonObject] = field(init=False)
    """Takes the answer to the question that the client has. The server may have withdrawn it and asked another."""
    running: asyncio.Task[Outcome] = field(init=False)

    async def ask(self, question: Question) -> JsonObject:
        async with self.in_turn:
            self.asked = question, asyncio.get_running_loop().create_future()
            self.stirred.set()
            return await self.asked[1]

    def answer(self, said: object) -> None:
        if not self.shown.done():
            self.shown.set_result(_answer_in(said))


class ParkedCalls:
    """A modern client answers in a new request. Meanwhile the call stays open here, so it is run and charged once."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[_Call, asyncio.TimerHandle]] = {}
        self._counts: Counter[tuple[str | None, str]] = Counter()

    @staticmethod
    def is_named_by(params: Mapping[str, Any]) -> bool:
        return isinstance(state := params.get("requestState"), str) and state.startswith(f"{_KEY}.")

    async def call(
        self, context: Context, visit: Visit, start: Callable[[Relay], Coroutine[Any, Any, Outcome]]
    ) -> Outcome:
        params, caller = context.params or {}, visit.session.caller
        owner, request = (caller.tenant, caller.id), (params["name"], params.get("arguments") or {})
        if self.is_named_by(params):
            state, responses = params["requestState"], params.get("inputResponses")
            call, _ = self._calls.get(state, (None, None))
            if call is None or (call.owner, call.request) != (owner, request):
                raise MCPError(INVALID_PARAMS, _LAPSED)
            self._unpark(state).answer(responses.get(_KEY) if isinstance(responses, dict) else None)
        else:
            call = _Call(owner, request)
            call.running = asyncio.create_task(
                start(Relay(call.reports.add if wants_progress(context) else None, call.ask))
            )
            call.running.add_done_callback(lambda _: call.stirred.set())
        try:
            async with call.reports.going_to(context):
                return await self._next_word(call)
        except asyncio.CancelledError:
            call.running.cancel()
            # A gateway that is stopping waits only for requests, and the call has its outcome to record.
            await asyncio.wait([call.running], timeout=_WIND_UP_SECONDS)
            raise

    async def _next_word(self, call: _Call) -> Outcome:
        while not call.running.done():
            if call.asked is not None and not call.asked[1].done():
                question, call.shown = call.asked
                if self._counts[call.owner] < _PARKED_PER_CALLER:
                    return form_request(_KEY, *_labelled(question), self._park(call))
                call.answer(None)
            call.stirred.clear()
            await call.stirred.wait()
        return call.running.result()

    def _park(self, call: _Call) -> str:
        state = f"{_KEY}.{secrets.token_hex(16)}"
        give_up = asyncio.get_running_loop().call_later(_PARKED_SECONDS, lambda: self._unpark(state).running.cancel())
        self._calls[state] = call, give_up
        self._counts[call.owner] += 1
        return state

    def _unpark(self, state: str) -> _Call:
        call, give_up = self._calls.pop(state)
        give_up.cancel()
        self._counts -= Counter([call.owner])
        return call
