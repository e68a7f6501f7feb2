"""`Budget`: the time that one system may take in one tick, and a loop that keeps to it."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

Step = Callable[[int], int]

# Longer steps spread their fixed cost over more items; shorter ones overrun less on a wrong estimate.
_LONGEST_STEP, _SHORTEST_STEP = 0.0006, 0.00008  # seconds
# numpy releases the GIL for arrays of over 500 items, and the tick would then wait for a worker to return it.
MAX_STEP_ITEMS = 480
_UNMEASURED_ITEMS = 8


class Budget:
    """What a `VoxelSystem` is given. A system takes one small step, and then more until `spent`.

    Attributes:
        dt: The game's seconds since the last tick; 0 inside `settle`.
        blocking: Whether `settle` is ticking, so that no cap applies.
        deadline: The `time.perf_counter()` at which this system's time ends; infinite with no budget.
    """

    __slots__ = ("_costs", "blocking", "cut_short", "deadline", "dt", "reserved", "set_aside", "ticks")

    def __init__(self) -> None:
        self.deadline, self.dt, self.blocking = math.inf, 0.0, False
        self.cut_short = False  # whether the system has found its time up
        self.ticks = 0  # how many have begun, apart from those of `settle`
        self.reserved = 0.0  # the seconds after the deadline that are left for later systems
        self.set_aside: dict[
            int, float
        ] = {}  # by stage, seconds of this tick that earlier systems must leave
        self._costs: dict[object, float] = {}

    @property
    def spent(self) -> bool:
        """Whether the system's time is up."""
        self.cut_short = perf_counter() >= self.deadline
        return self.cut_short

    @property
    def left(self) -> float:
        """The system's seconds; negative after an overrun."""
        return self.deadline - perf_counter()

    def repeat(self, *steps: Step) -> None:
        """Call the steps in turn, until none has work left or the time is up. Each is called at least once.

        Args:
            *steps: Each is called with the most items that it may handle, and returns how many it did handle.
                The number comes from the time left and from what that step took for an item before. It is 1
                once the time is up.
        """
        if self.deadline == math.inf:
            while sum([step(MAX_STEP_ITEMS) for step in steps]):
                pass
            return
        costs, now, handled = self._costs, perf_counter(), True
        keys = [_identity(step) for step in steps]
        while handled:
            handled = False
            for step, key in zip(steps, keys, strict=True):
                left, cost, start = self.deadline - now, costs.get(key), now
                if left <= 0:
                    most = 1
                elif cost is None:
                    most = _UNMEASURED_ITEMS
                else:  # half of what is left, so that the steps after it get their turn
                    seconds = min(max(left / 2, _SHORTEST_STEP), _LONGEST_STEP)
                    most = min(int(seconds / cost) + 1, MAX_STEP_ITEMS)
                count = step(most)
                now = perf_counter()
                if count:
                    handled = True
                    measured = max(now - start, 1e-9) / count
                    costs[key] = measured if cost is None else (cost + measured) / 2
            if now >= self.deadline:
                self.cut_short = handled
                return


def _identity(step: Any) -> object:
    """The same for one step in every tick and every world, and no reference to either."""
    function = getattr(step, "func", step)
    return type(getattr(function, "__self__", function)), getattr(function, "__code__", None)
