"""`Budget`: the time that one system may take in one tick, and a loop that keeps to it."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

Step = Callable[[int], int]

# A step is sized to take this part of the tick's budget. Longer steps would spread their fixed cost over more
# items, and overrun by more.
_STEP_SHARE = 0.4
_LEAST_PART = 0.25  # of a step; with less time left, a system that has worked stops
_FIRST_PART = 0.5  # of a step; with less left of the whole tick, streaming waits for another tick
_MAX_WAITS = 4  # ticks, behind other streaming; with fewer, the steps of late systems pile up in one tick
# numpy releases the GIL for arrays of over 500 items, and the tick would then wait for a worker to return it.
MAX_STEP_ITEMS = 480
_MAX_PASSES = 1000  # with no budget; a handler that asks for its job again must not make the tick endless
_MAX_SIZES = 256  # steps whose objects are made anew in each tick would otherwise pile up
CHEAP_ROWS = 48  # the `least` of steps that take microseconds for a row


class StepHistory:
    """What `Budget.repeat` remembers of one world's steps."""

    def __init__(self) -> None:
        self.sizes: dict[object, float] = {}  # by step, the items that fit its time
        # By `repeat` that ran out of time: the index of its next step, and the ticks that it has waited.
        self.resume_at: dict[object, tuple[int, int]] = {}

    def resize(self, key: object, size: float, fits: float, least: int) -> None:
        """Move a step's size towards the items that would have fitted, to between half and four times."""
        if len(self.sizes) >= _MAX_SIZES:
            del self.sizes[next(iter(self.sizes))]
        self.sizes[key] = min(max(fits, size / 2, least), 4 * size, MAX_STEP_ITEMS)


class Budget:
    """What a `VoxelSystem` is given. A system takes one small step, and then more until `spent`.

    Attributes:
        dt: The game's seconds since the last tick; 0 inside `settle`.
        blocking: Whether `settle` is ticking, so that no cap applies.
        deadline: The `time.perf_counter()` at which this system's time ends; infinite with no budget.
    """

    def __init__(self) -> None:
        self.deadline, self.dt, self.blocking = math.inf, 0.0, False
        self.cut_short = False  # whether the system has found its time up
        self.has_streamed = False  # whether a step with a `least` has worked in this tick
        self.ticks = 0  # how many have begun, apart from those of `settle`
        self.reserved = 0.0  # the seconds after the deadline that are left for later systems
        self.set_aside: dict[int, float] = {}  # by stage, the seconds that earlier systems must leave
        self.total = math.inf  # the seconds of the whole tick
        self.history = StepHistory()  # that of the world being served

    @property
    def spent(self) -> bool:
        """Whether the system's time is up."""
        self.cut_short = perf_counter() >= self.deadline
        return self.cut_short

    @property
    def left(self) -> float:
        """The system's seconds; negative after an overrun."""
        return self.deadline - perf_counter()

    def repeat(self, *steps: Step, least: int = 1) -> None:
        """Call the steps in turn, until none has work left or the time is up.

        The first that has work is called even so, and the next tick resumes with the one after the last.

        Args:
            *steps: Each is called with the most items that it may handle, and returns how many it did handle.
                That number comes from how long the step took before, and is 1 with a budget of 0. A method
                is timed apart for each object, and a `functools.partial` for each set of arguments.
            least: A floor for that number, for steps whose fixed cost outweighs the cost of so many items.
                Such steps also wait if less than a fifth of the budget is left: for one tick or, behind other
                such steps, for up to four.
        """
        if least < 1:
            raise ValueError(f"least must be at least 1, not {least}")
        if self.deadline == math.inf or not steps:
            for _ in range(_MAX_PASSES):
                if not sum([_take(step, MAX_STEP_ITEMS) for step in steps]):
                    break
            return
        history, step_seconds = self.history, _STEP_SHARE * self.total
        call = _identity(steps[0])[:2], least  # names this call of `repeat` by its first step's code
        index, waits = history.resume_at.pop(call, (0, 0))
        idle, now, worked = 0, perf_counter(), False
        may_wait = least > 1 and step_seconds > 0 and waits < (_MAX_WAITS if self.has_streamed else 1)
        while idle < len(steps):  # until every step has had a turn with no work
            left = self.deadline - now + (0 if worked else self.reserved)
            step, part = steps[index % len(steps)], min(left / (step_seconds or math.inf), 1)
            if (worked and part < _LEAST_PART) or (may_wait and not worked and part < _FIRST_PART):
                history.resume_at[call], self.cut_short = (index, 0 if worked else waits + 1), True
                return
            size = history.sizes.get(key := _identity(step), 2 * least)
            most = max(int(size * part), least if step_seconds else 1)
            count, start, now = _take(step, most), now, perf_counter()
            index, idle, worked = index + 1, 0 if count else idle + 1, worked or count > 0
            self.has_streamed |= least > 1 and worked
            # Learn only from a full step or an overrun: a step of a few items is mostly fixed cost.
            if count and (count >= most >= size / 2 or now - start > step_seconds > 0):
                history.resize(key, size, count * step_seconds / max(now - start, 1e-9), least)


def _take(step: Step, most: int) -> int:
    count = step(most)
    if not isinstance(count, int | np.integer) or count < 0:
        raise TypeError(f"{step!r} must return how many items it handled, not {count!r}")
    return count


def _identity(step: Any) -> tuple[object, ...]:
    """A step's class and code, and then which objects it works on. It holds no reference to those."""
    function = getattr(step, "func", step)
    code = getattr(function, "__code__", None)
    owner = getattr(function, "__self__", None) if code else function
    return type(owner), code, id(owner), *map(id, getattr(step, "args", ()))
