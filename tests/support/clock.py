"""Move the store's clock, in this process."""

import time
from datetime import timedelta


class Clock:
    def __init__(self, monkeypatch):
        self._ahead = 0
        real = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + self._ahead)

    def advance(self, **length):
        self._ahead += round(timedelta(**length).total_seconds() * 1e9)
