"""`Budget`: the time that one system may take in one tick."""

from __future__ import annotations

import math
from time import perf_counter


class Budget:
    """A system does one small step, and then more until `spent`, so it always progresses.

    Attributes:
        deadline: A `perf_counter` time; infinite when the tick has no budget.
        dt: The game's seconds since the last tick; 0 inside `settle`.
        blocking: Whether `settle` is ticking, so that no cap applies.
        reserved: The seconds after the deadline that are kept for later systems.
    """

    __slots__ = ("blocking", "deadline", "dt", "reserved")

    def __init__(self, deadline: float = math.inf, dt: float = 0.0, blocking: bool = False) -> None:
        self.deadline = deadline
        self.dt = dt
        self.blocking = blocking
        self.reserved = 0.0

    @property
    def spent(self) -> bool:
        return perf_counter() >= self.deadline

    @property
    def left(self) -> float:
        """Seconds; negative after an overrun."""
        return self.deadline - perf_counter()

    @property
    def left_in_tick(self) -> float:
        """`left`, with the later systems' time too: for work that the player is waiting to see."""
        return self.left + self.reserved
