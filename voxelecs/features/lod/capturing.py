"""`EditCapture`: gathers the edited chunks that some tiles show. A coarse tile may cover a whole save."""

import itertools
from collections.abc import Sequence
from typing import Any

from voxelecs import FarTile, RawVoxels
from voxelecs.checks import Voxel
from voxelecs.features.lod.reach import Reach, unit_box
from voxelecs.storage.boxes import overlap

MAX_CAPTURED = 256  # chunks in a step, at a few microseconds each
_PARTS, _LEAST_PART = 8, 64  # the edits are listed in up to 8 x 8 parts, of at least so many chunks a side


class EditCapture:
    """Main thread only.

    Attributes:
        places: Some tiles of one step.
        edited: For each edited chunk that they depend on, a function that gives its voxels on any thread.
    """

    def __init__(self, voxels: RawVoxels, reach: Reach, places: Sequence[FarTile]) -> None:
        self._voxels, self.places = voxels, places
        self.edited: dict[Voxel, Any] = {}
        self.needs_disk = False
        self._boxes = reach.chunk_boxes(places)
        self._unlisted = [
            ((x, y, z0), (min(x + side, x1) - 1, min(y + side, y1) - 1, z1 - 1))
            for (x0, y0, z0), (x1, y1, z1) in self._boxes
            for side in [max(max(x1 - x0, y1 - y0) // _PARTS + 1, _LEAST_PART)]
            for x, y in itertools.product(range(x0, x1, side), range(y0, y1, side))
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
        if any(overlap(unit_box(coord), box) for box in self._boxes):
            self._listed.append(coord)
