"""`Clock`: the time by which rates and timeouts are measured."""

from time import monotonic

_LONGEST_STEP = 1.0  # seconds; a stall of this end, as for compiling, is not the other end's silence


class Clock:
    """It follows the ticks' `dt` or real time, whichever is faster. So it runs in a paused game too."""

    def __init__(self) -> None:
        self.seconds, self._read_at = 0.0, monotonic()

    def advance(self, dt: float) -> None:
        before, self._read_at = self._read_at, monotonic()
        self.seconds += max(dt, min(self._read_at - before, _LONGEST_STEP))
