"""`EditCapture`: gathers the edited chunks that some tiles show. A coarse tile may cover a whole save."""

import itertools
from collections.abc import Sequence
from typing import Any

from voxelecs import FarTile, RawVoxels
from voxelecs.checks import Voxel

MAX_CAPTURED = 256  # chunks in a step, at a few microseconds each
_PARTS, _LEAST_PART = 8, 64  # the edits are listed in up to 8 x 8 parts, of at least so many chunks a side


class EditCapture:
    """Main thread only.

    Attributes:
        places: Some tiles of one step.
        edited: For each edited chunk in or beside them, a function that gives its voxels on any thread.
    """

    def __init__(self, voxels: RawVoxels, places: Sequence[FarTile]) -> None:
        self._voxels, self.places = voxels, places
        self.edited: dict[Voxel, Any] = {}
        self.needs_disk = False
        (xs, ys, zs, _), step = zip(*places, strict=True), places[0].step
        self._first = x0, y0, z0 = min(xs) * step - 1, min(ys) * step - 1, min(zs) * step - 1
        self._last = x1, y1, z1 = (max(xs) + 1) * step, (max(ys) + 1) * step, (max(zs) + 1) * step
        side = max((x1 - x0) // _PARTS + 1, _LEAST_PART)
        self._unlisted = [
            ((x, y, z0), (min(x + side - 1, x1), min(y + side - 1, y1), z1))
            for x, y in itertools.product(range(x0, x1 + 1, side), range(y0, y1 + 1, side))
        ]
        self._listed: list[Voxel] = []

    def advance(self) -> bool:
        """Capture the next chunks. Returns whether `edited` is complete."""
        while self._unlisted and len(self._listed) < MAX_CAPTURED:
            self._listed += self._voxels.edited_between(*self._unlisted.pop())
        for _ in range(min(len(self._listed), MAX_CAPTURED)):
            coord = self._listed.pop()
            capture = self.edited[coord] = self._voxels.capture(coord)
            self.needs_disk |= capture.needs_disk
        self._voxels.map.lease()  # a later write must copy a captured chunk
        return not (self._unlisted or self._listed)

    def capture_again(self, coord: Voxel) -> None:
        """A chunk has been edited while the others were being captured."""
        if all(a <= part <= b for a, part, b in zip(self._first, coord, self._last, strict=True)):
            self._listed.append(coord)
