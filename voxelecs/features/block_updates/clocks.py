"""`Clocks`: the step counts, lasting from run to run, against which saved calls are due.

The scheduled ticks of each type of block have a clock of their own, which stands still until the game gives
the type its rule. All other calls share one.
"""

from __future__ import annotations

import contextlib
import json

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.features.block_updates.cells import ANY, TICK

STOPPED = np.iinfo(np.int64).min  # in place of the origin of a clock that is not running
_SHARED = ""  # no block has this name
_VERSION = 2

# By block, or `ANY` for the shared clock: what the clock would have read at step 0 of this run.
Origins = dict[int, int]


class Clocks:
    """Main thread only. `origins` is replaced and never changed, so a worker may keep it.

    Args:
        text: What `note` gave, if the save has it.
        start: Without that, what every clock reads at first.

    Raises:
        ValueError: If `text` is something else.
    """

    def __init__(self, blocks: Blocks, text: str | None = None, start: int = 0) -> None:
        self._blocks = blocks
        # By name: its reading when it was last saved, and the last step for which a call has been saved.
        self._saved: dict[str, tuple[int, int]] = {}
        self._start = start
        if text is not None:
            self._start, self._saved = _parsed(text)
        self._running = {_SHARED: self._reading(_SHARED)}  # origins by name
        self.origins: Origins = {ANY: self._running[_SHARED]}

    def start(self, blocks: list[int], step: int) -> None:
        """Have these blocks' clocks run from this step of the run on, unless they do already."""
        names = {block: self._blocks.type_of(block) for block in blocks if block not in self.origins}
        self._running = {name: self._reading(name) - step for name in names.values()} | self._running
        self.origins = self.origins | {block: self._running[name] for block, name in names.items()}

    def note(self, step: int, latest: int) -> str:
        """The text to save at a step of this run, when no call is due after `latest`.

        A clock is saved as no later than its last call, so that a world at rest has nothing new to save.
        """
        for name, origin in self._running.items():
            last = max(self._saved.get(name, (0, self._start))[1], origin + latest)
            self._saved[name] = min(origin + step, last), last
        return json.dumps({"version": _VERSION, "start": self._start, "clocks": self._saved})

    def _reading(self, name: str) -> int:
        return self._saved.get(name, (self._start, 0))[0]


def origins_of(origins: Origins, events: NDArray[np.int64], blocks: NDArray[np.int64]) -> NDArray[np.int64]:
    """The origin of each call's clock, or `STOPPED`."""
    keys, which = np.unique(np.where(events == TICK, blocks, ANY), return_inverse=True)
    return np.array([origins.get(key, STOPPED) for key in keys.tolist()], np.int64)[which]


def _parsed(text: str) -> tuple[int, dict[str, tuple[int, int]]]:
    with contextlib.suppress(TypeError, LookupError, AttributeError, RecursionError):
        note = json.loads(text)
        start, clocks = note["start"], {name: (step, last) for name, (step, last) in note["clocks"].items()}
        pairs = [(start, start), *clocks.values()]
        if note["version"] == _VERSION and all(
            type(a) is type(b) is int and 0 <= a <= b < 2**60 for a, b in pairs
        ):
            return start, clocks
    raise ValueError("it does not list the clocks")
