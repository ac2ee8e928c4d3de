"""However a policy is damaged, it loads and works, or it raises PolicyError."""

import json
from copy import deepcopy

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from leastwise import Caller, Guard, PolicyError
from tests.policy.faults import refund
from tests.support.spies import Spy

TEXT = """\
version: 1
servers:
  fs: {command: [fs, "${ROOT}"], env: {A: b}, sandbox: none}
records:
  order: {load: {tool: get, arg: order_id}, belongs: [{owner: caller.id}, {shared: true}], timeout: 5s}
tools:
  get:
    effect: read
    args: &own
      order_id: {record: order}
    result: {fields: [owner, items.name], record: order, max_bytes: 900}
  refund:
    effect: write
    args:
      order_id: {record: order, matches: 'O-[0-9]+'}
      amount: {min: 0.01, max: order.total, type: number, default: 1}
      note: {under: [./docs], except: ["**/.env"], optional: true, secret: true}
      method: {one_of: [card, caller.method]}
      tags: {each: {hosts: [example.com]}, max_length: 3, optional: true}
      lines: {each: {fields: {sku: {domains: [example.com]}, amount: {total: {max: 9}}}}, optional: true}
      extra.owner: {bind: caller.id}
    ask: {unless: {amount: {max: 5}, order.total: {max: 50}}, approvers: [billing]}
sets:
  docs: {tools: [read], server: fs, effect: read, args: *own}
roles:
  billing:
    tools: [get, refund]
    narrow: {refund: {args: [{amount: {max: 3}}, {method: {one_of: [card]}}]}}
    records: {order: any}
"""
TREE = json.loads(json.dumps(yaml.safe_load(TEXT)))


def places(value, trail=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*trail, key), child
        yield from places(child, (*trail, key))


KEYS = sorted({trail[-1] for trail, _ in places(TREE) if isinstance(trail[-1], str)})
ODD = [None, True, 0, -1, 1e308, 10**400, "", " ", ".", "*", "\0", "~", "caller.", "order.x.y", [], {}, [[]], [{}]]
VALUES = st.sampled_from(ODD) | st.sampled_from([child for _, child in places(TREE)])
SCRAPS = st.sampled_from([bytes([byte]) for byte in b"{}[]:,&*!|>'\"#%?-\\\t\n .0\0\xff"] + [b"", b"*own", b"\n---\n"])


def try_to_use(project, source):
    """Whether the policy loaded."""
    project.policy.write_bytes(source)
    tools = [refund().tool, Spy("get", {"order_id": "string"}, returns={"owner": "c1", "total": 20}).tool]
    try:
        guard = Guard(project.policy, tools=tools)
    except PolicyError as error:
        faults = error.faults
    else:
        with guard:
            session = guard.session(Caller("c1", roles=["billing"]), only=guard.policy.tools.keys() - {"read"})
            if set(session.held) <= {"get", "refund"}:
                session.tools()
                decision = session.decide("refund", {"order_id": "O-1", "method": "card", "extra": {}})
                assert decision.code != "check_failed", decision.cause
        return True
    assert faults
    assert all(fault.line >= 1 and fault.message and fault.hint for fault in faults)
    return False


def test_the_undamaged_policy_loads(project):
    assert try_to_use(project, TEXT.encode())


@settings(max_examples=300)
@given(data=st.data())
def test_a_value_out_of_place_is_never_a_crash(project, data):
    tree = deepcopy(TREE)
    for _ in range(data.draw(st.integers(1, 2))):
        *way, key = data.draw(st.sampled_from([trail for trail, _ in places(tree)]))
        parent = tree
        for step in way:
            parent = parent[step]
        change = data.draw(st.sampled_from(["replace", "remove", "rename", "add"]))
        old = parent.pop(key) if change in ("remove", "rename") else None
        if change in ("rename", "add") and isinstance(parent, dict):
            parent[data.draw(st.sampled_from(KEYS))] = old or deepcopy(data.draw(VALUES))
        elif change == "replace":
            parent[key] = deepcopy(data.draw(VALUES))
    try_to_use(project, json.dumps(tree, indent=1).encode())


@settings(max_examples=200)
@given(edits=st.lists(st.tuples(st.integers(0, len(TEXT)), st.integers(0, 6), SCRAPS), min_size=1, max_size=3))
def test_a_slip_of_the_keyboard_is_never_a_crash(project, edits):
    source = TEXT.encode()
    for at, removed, scrap in edits:
        source = source[:at] + scrap + source[at + removed :]
    try_to_use(project, source)
