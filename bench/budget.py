"""A budgeted call, with few and with very many earlier calls in its window."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.checks import expect
from bench.payments import AMOUNT, LIMIT, PAYMENT, fill, make_guard, session_of
from bench.report import Growth
from bench.timing import interleave, microseconds_each
from leastwise import Guard, Session

FEW, MANY = 100, 1_000_000
CALLS, ROUNDS = 100, 31
# A call that spends is synced to disk, whatever its effect.
EFFECTS = {"read": "a read tool", "write": "a write tool"}


def run(folder: Path) -> Iterator[Growth]:
    fill(folder / "many", MANY)
    earlier = MANY
    for effect, words in EFFECTS.items():
        with make_guard(folder / effect, effect) as small, make_guard(folder / "many", effect) as large:
            busy = session_of(large)
            _expect_spent(busy, earlier)
            # The timed calls join the window, so each round of the small one takes a new caller.
            quiet = [_after_few_calls(small, f"c{number}") for number in range(1 + ROUNDS)]
            turns = iter(quiet)
            timers = {
                f"{FEW:,} earlier calls in its window": lambda turns=turns: _time(next(turns)),
                f"{MANY:,} earlier calls in its window": partial(_time, busy),
            }
            figures = interleave(timers, ROUNDS)
            earlier += CALLS * (1 + ROUNDS)
            _expect_spent(busy, earlier)
            for session in quiet:
                _expect_spent(session, FEW + CALLS)
        yield Growth(f"budget, a whole call of {words}", "µs", figures, most=1.5)


def _after_few_calls(guard: Guard, caller: str) -> Session:
    session = session_of(guard, caller)
    for _ in range(FEW):
        session.call("pay", PAYMENT)
    return session


def _time(session: Session) -> float:
    return microseconds_each([partial(session.call, "pay", PAYMENT)] * CALLS)


def _expect_spent(session: Session, calls: int) -> None:
    """What is left fits to the cent, so every one of those calls ran and is counted."""
    left = LIMIT - AMOUNT * calls
    codes = [session.decide("pay", {"amount": float(amount)}).code for amount in (left, left + AMOUNT / 7)]
    expect(f"all that is left after {calls:,} calls, and a cent more", codes, [None, "over_budget"])
