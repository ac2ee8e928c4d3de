"""The ways in which a server lets a call down. `TimeoutError` and `ConnectionError` mean that it may have run."""

from leastwise.core.outcomes import AWAITS_REVIEW, SERVER_DOWN, Stop


class ServerError(Exception):
    """A server answered with an error, or with nonsense."""


class Unreadable(ServerError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"its answer {problem}")
        self.problem = problem


class NotDelivered(ServerError):
    """The request surely did not reach a tool."""


class ServerDown(Stop):
    def __init__(self, server: str, reason: str) -> None:
        super().__init__("tool_failed", SERVER_DOWN, f"the server `{server}` is not available: {reason}")


class PoolFull(Stop):
    def __init__(self, server: str, size: int) -> None:
        text = "The tool's server is busy, so the call did not run. Try again in a few seconds."
        cause = f"all {size} connections to the server `{server}` are busy: raise `pool.max`, or declare it `shared`"
        super().__init__("tool_failed", text, cause)


class Withheld(Stop):
    def __init__(self, reason: str) -> None:
        super().__init__("tool_changed", AWAITS_REVIEW, f"the tool {reason}: review it, then run `leastwise lock`")
