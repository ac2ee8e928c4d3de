"""Every call is on record before it runs, with who made it and how it ended."""

import json
import logging
import subprocess
import sys
from datetime import UTC, datetime

from leastwise import Caller, ToolError
from tests.library.setups import OWN_ORDERS, guard_for, policy_for, session_for


def test_each_way_that_a_call_can_end_is_recorded_as_itself(project, caplog):
    def act(order_id: str, n: int = 0):
        if n:
            raise {1: ToolError("No."), 2: TimeoutError()}[n]

    rule = {"args": {"order_id": {"record": "order"}, "n": {"max": 3}}, "ask": {"unless": {"n": {"max": 2}}}}
    orders = {"mine": {"owner": "c1"}, "theirs": {"owner": "c2"}}
    policy = policy_for("act", rule, records=OWN_ORDERS)
    session = project.guard(policy, tools=[act], records={"order": orders.__getitem__}).session(Caller("c1", ["user"]))
    calls = {
        None: ("act", {"order_id": "mine", "n": 0}),
        "tool_failed": ("act", {"order_id": "mine", "n": 1}),
        "outcome_unknown": ("act", {"order_id": "mine", "n": 2}),
        "approval_required": ("act", {"order_id": "mine", "n": 3}),
        "out_of_bounds": ("act", {"order_id": "mine", "n": 4}),
        "invalid_arguments": ("act", {"order_id": 7}),
        "not_yours": ("act", {"order_id": "theirs", "n": 0}),
        "check_failed": ("act", {"order_id": "absent", "n": 0}),
        "unknown_tool": ("other", {}),
    }
    caplog.set_level(logging.INFO, "leastwise")
    statuses = [session.call(*call).status for call in calls.values()]

    rows = project.audit()
    assert [(row["code"], (row["tool"], row["arguments"])) for row in rows] == list(calls.items())
    assert [row["status"] for row in rows] == statuses
    assert {row["caller"] for row in rows} == {"c1"}
    assert [row["code"] for row in rows if not row["cause"]] == [None]
    levels = {record.getMessage().split(": ")[1]: record.levelname for record in caplog.records}
    failures = ("tool_failed", "outcome_unknown", "check_failed")
    assert levels == {code: "WARNING" if code in failures else "INFO" for code in calls if code}


def test_a_row_says_who_called_and_when(project, spy):
    guard = project.guard(policy_for("note", agents={"bot": {"tools": ["note"]}}), tools=[spy])
    guard.session(Caller("c1", ["user", "other"], "acme"), id="chat-1", agent="bot").call("note")
    [row] = project.audit()
    who = {"caller": "c1", "roles": ["other", "user"], "role": "user", "tenant": "acme", "agent": "bot"}
    assert {key: row[key] for key in who} == who
    assert row["session"] == "chat-1"
    assert datetime.fromisoformat(row["time"]).tzinfo == UTC


def test_a_row_tells_one_policy_from_another(project, spy):
    for effect in ("read", "read", "write"):
        session_for(project, spy, effect=effect).call("note")
    first, same, edited = (row["policy"] for row in project.audit())
    assert first == same != edited


def test_the_arguments_on_record_are_those_that_ran(project):
    def pay(amount: int, payer: str, currency: str = "EUR"):
        return {"amount": amount, "payer": payer, "currency": currency}

    ran = session_for(project, pay, args={"payer": {"bind": "caller.id"}}).call("pay", {"amount": "20"}).data
    assert project.audit()[0]["arguments"] == ran == {"amount": 20, "payer": "c1", "currency": "EUR"}


def test_another_process_sees_the_call_while_its_tool_is_running(project):
    def look():
        return [(row["tool"], row["status"]) for row in project.audit()]

    assert session_for(project, look).call("look").data == [["look", "unknown"]]


def test_a_call_whose_process_died_stays_on_record_as_unknown(project):
    project.write_policy(policy_for("die", {"effect": "write"}))
    script = (
        "import os, leastwise\n"
        "def die(): os._exit(9)\n"
        "leastwise.Guard(tools=[die]).session(leastwise.Caller('c1', ['user'])).call('die')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=project.folder).returncode == 9
    assert [(row["tool"], row["status"]) for row in project.audit()] == [("die", "unknown")]
    assert project.run("audit", "verify").returncode == 0


def test_the_record_holds_no_result_and_no_loaded_record(project):
    def get(order_id: str):
        return "marker"

    policy = policy_for("get", {"args": {"order_id": {"record": "order"}}}, records=OWN_ORDERS)
    with project.guard(policy, tools=[get], records={"order": lambda _: {"owner": "marker-owner"}}) as guard:
        codes = [guard.session(Caller(who, ["user"])).call("get", {"order_id": "a"}).code for who in ("c1", "c2")]
    with guard_for(project, get) as guard:
        codes.append(guard.session(Caller("c1", ["user"])).call("get", {"order_id": "kept"}).code)
    stored = b"".join(path.read_bytes() for path in project.state.parent.iterdir())
    assert codes == ["not_yours", "not_yours", None]
    assert (b"kept" in stored, b"marker" in stored) == (True, False)


def test_huge_arguments_run_whole_and_are_recorded_small_but_distinct(project, session, spy):
    texts = ["x" * 1_000_000 + end for end in "ab"]
    for text in texts:
        session.call("note", {"text": text})
    one, other = (json.dumps(row["arguments"]) for row in project.audit())
    assert [arguments["text"] for arguments in spy.calls] == texts
    assert one != other
    assert len(one) < 1000


def test_a_refusal_is_recorded_whatever_the_model_sent(project, session, spy):
    calls = [("\ud800", {}), ("x" * 100_000, {}), ("note", {"\ud800": 1}), ("note", {"text": float("nan")})]
    codes = [session.call(*call).code for call in calls]
    assert [row["code"] for row in project.audit()] == codes == ["unknown_tool"] * 2 + ["invalid_arguments"] * 2
    assert (project.run("audit", "list").returncode, project.run("audit", "verify").returncode) == (0, 0)
    assert spy.calls == []
