"""A server's forms reach the person behind the call, and nothing else does."""

import asyncio

import pytest

from leastwise.core import limits
from leastwise.core.relay import Question, Relay
from tests.servers.setups import guard_for, session_of
from tests.servers.sites import FORM, guard_on
from tests.support.mocks import MockServer, text_result
from tests.support.waiting import eventually

ASKING = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": FORM}}
NO_FORMS = {
    "roots": {"method": "roots/list"},
    "sampling": {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}},
    "a task": {"method": "tasks/get", "params": {"taskId": "1"}},
    "a link": {
        "method": "elicitation/create",
        "params": ASKING["params"] | {"mode": "url", "url": "https://a.example"},
    },
    "a huge form": ASKING | {"params": {"message": "Who?", "requestedSchema": FORM | {"title": "x" * 20_000}}},
}


class Person:
    def __init__(self, seconds=0):
        self.seconds = seconds
        self.asked = []
        self.withdrawn = 0

    async def __call__(self, question):
        self.asked.append(question)
        try:
            await asyncio.sleep(self.seconds)
        except asyncio.CancelledError:
            self.withdrawn += 1
            raise
        return {"action": "accept", "content": {"name": "Ann"}}

    def behind(self, session):
        return session.relaying(Relay(ask=self))


@pytest.fixture
def modern(project):
    return MockServer(project, "mock", ["pay", "look"], era="modern")


def needing(**requests):
    return {"result": {"resultType": "input_required", "inputRequests": requests}}


def answer_of(server):
    return eventually(lambda: [message for message in server.logged("message") if message.get("id") == "q"])[0]


def test_a_form_is_answered_within_one_call_whose_timeout_waits_for_the_person(project, remote):
    guard = guard_on(project, remote, {"greet": {"timeout": "1s", "budget": [{"calls": 1, "per": "1h"}]}})
    person = Person(seconds=1.2)
    assert person.behind(session_of(guard)).call("greet").text == "accept {'name': 'Ann'}"
    assert person.asked == [Question("crm", "Who?", FORM)]
    assert [row["status"] for row in project.audit()] == ["ok"]


def test_with_nobody_to_ask_or_an_asker_that_fails_the_answer_is_cancel(project, remote):
    async def broken(question):
        raise ConnectionError

    session = session_of(guard_on(project, remote))
    assert [it.call("greet").text for it in (session, session.relaying(Relay(ask=broken)))] == ["cancel None"] * 2


def test_a_person_has_only_so_long(project, remote, monkeypatch):
    monkeypatch.setattr(limits, "QUESTION_SECONDS", 0.2)
    person = Person(seconds=60)
    assert person.behind(session_of(guard_on(project, remote))).call("greet").text == "cancel None"
    assert person.withdrawn == 1


@pytest.mark.anyio
async def test_a_question_is_withdrawn_when_its_call_is_cancelled(project, remote):
    person = Person(seconds=60)
    call = asyncio.create_task(person.behind(session_of(guard_on(project, remote))).acall("greet"))
    await asyncio.to_thread(eventually, lambda: person.asked)
    call.cancel()
    await asyncio.wait([call])
    eventually(lambda: person.withdrawn)
    assert len(remote.call_headers) == 1


def test_on_a_shared_connection_only_a_modern_server_can_ask(project, remote):
    person = Person()
    result = person.behind(session_of(guard_on(project, remote, shared=True))).call("greet")
    assert (result.status, len(person.asked)) == (("ok", 1) if remote.era == "modern" else ("error", 0))
    greetings = [message["params"] for _, message in remote.seen if message.get("method") == "initialize"]
    assert [greeting["capabilities"] for greeting in greetings] == [{}] * (remote.era == "legacy")


@pytest.mark.anyio
@pytest.mark.parametrize("first_can_ask", [True, False])
async def test_a_legacy_question_goes_to_the_latest_call_only_if_all_could_take_it(project, server, first_can_ask):
    session, first, latest = session_of(guard_for(project, server)), Person(), Person()
    server.script("look")
    server.script("pay", {"send": {"id": "q", **ASKING}})
    calls = [asyncio.create_task((first.behind(session) if first_can_ask else session).acall("look"))]
    await asyncio.to_thread(eventually, lambda: server.calls)
    calls.append(asyncio.create_task(latest.behind(session).acall("pay")))
    answer = await asyncio.to_thread(answer_of, server)
    for call in calls:
        call.cancel()
    await asyncio.wait(calls)
    assert (answer["result"]["action"], len(latest.asked)) == (("accept", 1) if first_can_ask else ("cancel", 0))
    assert first.asked == []


@pytest.mark.parametrize("kind", NO_FORMS)
def test_a_legacy_request_that_is_no_form_is_refused(project, server, kind):
    person = Person()
    session = person.behind(session_of(guard_for(project, server)))
    server.script("pay", {"send": {"id": "q", **NO_FORMS[kind]}}, {"sleep": 0.1}, {"result": text_result("done")})
    session.call("pay")
    assert ("error" in answer_of(server), person.asked) == (True, [])


@pytest.mark.parametrize("kind", NO_FORMS)
def test_a_modern_request_that_is_no_form_fails_the_call_with_nobody_asked(project, modern, kind):
    person = Person()
    session = person.behind(session_of(guard_for(project, modern)))
    modern.script("pay", needing(form=ASKING, other=NO_FORMS[kind]))
    assert (session.call("pay").code, len(modern.calls), person.asked) == ("tool_failed", 1, [])


def test_questions_are_masked_shortened_and_few(project, modern):
    person = Person()
    session = person.behind(session_of(guard_for(project, modern, env={"TOKEN": "marker-token"})))
    form = {"message": "marker-token " + "x" * 5000, "requestedSchema": FORM | {"title": "marker-token"}}
    modern.script("pay", needing(form=ASKING | {"params": form}))
    assert (session.call("pay").code, len(person.asked)) == ("tool_failed", limits.QUESTIONS_PER_CALL)
    assert ("marker" in repr(person.asked), len(person.asked[0].message)) == (False, limits.QUESTION_LENGTH)
    declared = modern.received("tools/call")[0]["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"]
    assert declared == {"elicitation": {"form": {}}}


def test_an_answer_that_could_not_be_sent_is_a_cancel(project, remote):
    async def garbled(question):
        return {"action": "accept", "content": {"name": "\ud800"}}

    assert session_of(guard_on(project, remote)).relaying(Relay(ask=garbled)).call("greet").text == "cancel None"
