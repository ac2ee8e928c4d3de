"""The store as step 6 of a call sees it, from inside one transaction."""

import hmac
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import cast

from leastwise.core.approvals import Approval, Request
from leastwise.core.budgets import EXACTLY, Meter, Spent
from leastwise.core.party import Party
from leastwise.core.standing import Suspension, Target
from leastwise.core.times import as_datetime
from leastwise.core.values import JsonObject
from leastwise.store import approval_rows, chain, schema, standing_rows
from leastwise.store.database import Position, Reading, Transaction, now
from leastwise.store.entries import encoded

_FIRST_SINCE = "SELECT at, total_before FROM spend WHERE meter = ? AND at > ? ORDER BY at LIMIT 1"
_LAST = "SELECT at, total FROM spend WHERE meter = ? ORDER BY at DESC LIMIT 1"


class StoreBooks:
    def __init__(self, database: Reading, policy_name: str) -> None:
        self._database = database
        self._policy_name = policy_name
        self.now = now()
        self.ended_a_grant = False
        self.bytes_recorded = 0

    @cached_property
    def _key(self) -> bytes:
        return schema.digest_key(self._database)

    def _digest(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()

    def _meter_id(self, tool: str, meter: Meter) -> str:
        return self._digest(f"{tool} {meter.whose} {meter.measure}")[:32]

    def suspensions(self) -> Mapping[Target, Suspension]:
        return standing_rows.suspensions(self._database)

    def grant_is_in_force(self, grant: str) -> bool:
        return bool(standing_rows.grants(self._database, self.now, with_id=grant))

    def use_grant(self, grant: str) -> None:
        self.ended_a_grant = standing_rows.use_grant(self._database, grant)

    def spent(self, tools: tuple[str, ...], meter: Meter, since: int) -> Spent:
        spent, moments = Decimal(0), []
        for meter_id in (self._meter_id(tool, meter) for tool in tools):
            if first := self._database.execute(_FIRST_SINCE, (meter_id, since)).fetchone():
                last = self._database.execute(_LAST, (meter_id,)).fetchone()
                spent = EXACTLY.add(spent, EXACTLY.subtract(Decimal(last[1]), Decimal(first[1])))
                moments.append(first[0])
        return Spent(spent, min(moments, default=None))

    def charge(self, tool: str, meter: Meter, amount: Decimal, until: int) -> None:
        meter_id = self._meter_id(tool, meter)
        at, total = self._database.execute(_LAST, (meter_id,)).fetchone() or (0, "0")
        # A meter's moments only rise, even if a clock is set back.
        row = (meter_id, max(self.now, at + 1), total, str(EXACTLY.add(Decimal(total), amount)), until)
        self._database.execute("INSERT INTO spend VALUES (?, ?, ?, ?, ?)", row)

    def approval_for(self, request: Request) -> tuple[Approval, bool] | None:
        found = approval_rows.for_call(self._database, self._digest(request.call), self.now)
        return found and (found[0], found[1] == self._digest(request.basis))

    def unanswered(self, party: Party, since: int) -> tuple[int, int]:
        whose = approval_rows.person(party.caller.tenant, party.caller.id)
        return approval_rows.unanswered(self._database, whose, since, self.now)

    def open_approval(self, party: Party, entry: JsonObject, request: Request) -> Approval:
        approval = Approval(
            id=approval_rows.new_id("ap"),
            state="pending",
            caller=party.caller.id,
            roles=party.caller.roles,
            tenant=party.caller.tenant,
            agent=party.conversation.agent,
            tool=entry["tool"],
            arguments=entry["arguments"],
            policy=self._policy_name,
            needs=request.needs,
            asked_at=as_datetime(self.now),
            expires_at=as_datetime(self.now + request.lasts),
        )
        call, basis = self._digest(request.call), self._digest(request.basis)
        # It holds the arguments whole, where the audit record keeps only a digest of large ones.
        self.bytes_recorded += approval_rows.add(self._database, approval, call, basis)
        return approval

    def save(self, approval: Approval) -> None:
        approval_rows.save(self._database, approval)

    def record(self, entry: JsonObject) -> Position:
        text = encoded(entry)
        self.bytes_recorded += len(text)
        return chain.append(cast(Transaction, self._database), text)
