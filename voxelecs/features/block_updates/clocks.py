"""`Clocks`: the step counts, lasting from run to run, against which saved calls are due.

The scheduled ticks of each block have a clock of their own, which stands still until the game gives the block
its rule. All other calls share one.
"""

from __future__ import annotations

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

    Raises:
        ValueError: If `text` is not what `note` gives.
    """

    def __init__(self, blocks: Blocks, text: str | None = None) -> None:
        self._blocks = blocks
        # By name: its reading when it was last saved, and the last step for which a call has been saved.
        self._saved: dict[str, tuple[int, int]] = {} if text is None else _parsed(text)
        self.origins: Origins = {ANY: self._saved.get(_SHARED, (0, 0))[0]}

    def start(self, blocks: list[int], step: int) -> None:
        """Have these blocks' clocks run from this step of the run on, unless they do already."""
        names = {block: self._blocks.name(block) for block in blocks if block not in self.origins}
        self.origins = self.origins | {
            b: self._saved.get(name, (0, 0))[0] - step for b, name in names.items()
        }

    def note(self, step: int, latest: int) -> str:
        """The text to save at a step of this run, when no call is due after `latest`.

        A clock is saved as no later than its last call, so that a world at rest has nothing new to save.
        """
        for block, origin in self.origins.items():
            name = _SHARED if block == ANY else self._blocks.name(block)
            last = max(self._saved.get(name, (0, 0))[1], origin + latest)
            self._saved[name] = min(origin + step, last), last
        return json.dumps({"version": _VERSION, "clocks": self._saved})


def origins_of(origins: Origins, events: NDArray[np.int64], blocks: NDArray[np.int64]) -> NDArray[np.int64]:
    """The origin of each call's clock, or `STOPPED`."""
    keys, which = np.unique(np.where(events == TICK, blocks, ANY), return_inverse=True)
    return np.array([origins.get(key, STOPPED) for key in keys.tolist()], np.int64)[which]


def _parsed(text: str) -> dict[str, tuple[int, int]]:
    try:
        note = json.loads(text)
        if note["version"] == _VERSION:
            clocks = {name: (step, last) for name, (step, last) in note["clocks"].items()}
            if all(
                type(step) is type(last) is int and 0 <= step <= last < 2**60
                for step, last in clocks.values()
            ):
                return clocks
    except (TypeError, LookupError, AttributeError, RecursionError):
        pass
    raise ValueError("it does not list the clocks")
