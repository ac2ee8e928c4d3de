"""How much of this replica one caller may take, so that a flood from one holds up no other."""

from collections.abc import Hashable
from dataclasses import dataclass
from time import monotonic

from leastwise.core import limits
from leastwise.gateway.http.refusals import Refusal

# For the answers and cancellations that would let a caller's open requests end.
_SPARE_REQUESTS = 32
_KEPT_BEFORE_SWEEP = 4096


def too_many(reason: str) -> Refusal:
    return Refusal(429, f"{reason}, so nothing ran. Try again shortly.", reason, headers=[(b"retry-after", b"1")])


@dataclass(slots=True)
class Share:
    rate: float
    credit: float
    credited_at: float
    open_requests: int = 0
    open_bytes: int = 0

    def has_credit(self) -> bool:
        """Spends one request's worth."""
        now = monotonic()
        self.credit = min(self.credit + (now - self.credited_at) * self.rate, self.rate * limits.BURST_SECONDS)
        self.credited_at = now
        if self.credit < 1:
            return False
        self.credit -= 1
        return True

    def admit(self) -> None:
        if not self.has_credit():
            raise too_many(f"This caller makes over {self.rate:g} requests a second")
        self.require_room(_SPARE_REQUESTS - 1)

    def require_room(self, spare: int = 0) -> None:
        if self.open_requests > limits.OPEN_REQUESTS + spare:
            raise too_many(f"This caller has over {limits.OPEN_REQUESTS} requests open")


class Shares:
    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._shares: dict[Hashable, Share] = {}
        self._sweep_at = _KEPT_BEFORE_SWEEP

    def of(self, who: Hashable) -> Share:
        if (share := self._shares.get(who)) is not None:
            return share
        if len(self._shares) >= self._sweep_at:
            # One that has been quiet for so long is as good as new.
            since = monotonic() - limits.BURST_SECONDS
            self._shares = {key: it for key, it in self._shares.items() if it.open_requests or it.credited_at > since}
            self._sweep_at = max(_KEPT_BEFORE_SWEEP, 2 * len(self._shares))
        share = self._shares[who] = Share(self._rate, self._rate * limits.BURST_SECONDS, monotonic())
        return share
