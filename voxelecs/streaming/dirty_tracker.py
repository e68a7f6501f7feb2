"""`DirtyTracker`: gathers edits between ticks, and works out whose meshes read the changed voxels."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from voxelecs.checks import Voxel
from voxelecs.voxels.edits.writes import chunk_box


class Touch:
    """The box around the changed voxels of one chunk."""

    __slots__ = ("hi", "light", "lo")

    def __init__(self, lo: Voxel, hi: Voxel, light: bool) -> None:
        self.lo, self.hi, self.light = lo, hi, light


class DirtyTracker:
    """However many voxels are written, a chunk has one `Touch`.

    Attributes:
        touched: By chunk, since the last `take`.
    """

    def __init__(self, shift: int) -> None:
        self._shift = shift
        self.touched: dict[Voxel, Touch] = {}
        self._links: set[tuple[Voxel, Voxel]] = set()
        self._last: Voxel | None = None

    def note(self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool) -> None:
        touch = self.touched.get(coord)
        if touch is None:
            self.touched[coord] = Touch(lo, hi, light)
        else:
            (a, b, c), (d, e, f) = touch.lo, touch.hi
            if lo[0] < a or lo[1] < b or lo[2] < c or hi[0] > d or hi[1] > e or hi[2] > f:
                touch.lo = min(a, lo[0]), min(b, lo[1]), min(c, lo[2])
                touch.hi = max(d, hi[0]), max(e, hi[1]), max(f, hi[2])
            touch.light |= light
        if self._last is not None and self._last != coord:
            self._links.add((self._last, coord))
        self._last = coord

    def note_chunk(self, coord: Voxel) -> None:
        """Any voxel of a chunk may have changed, though not by an edit."""
        self.end_edit()
        self.note(coord, *chunk_box(coord, self._shift), True)
        self.end_edit()

    def end_edit(self) -> None:
        """Later notes belong to another edit."""
        self._last = None

    def take(self) -> tuple[dict[Voxel, Touch], set[tuple[Voxel, Voxel]]]:
        """Hand over the touches, and the pairs of chunks that one edit wrote to."""
        taken = self.touched, self._links
        self.touched, self._links = {}, set()
        return taken

    def readers(self, touch: Touch) -> Iterator[Voxel]:
        """The chunks whose faces or corner shading read a touch: those within one voxel, diagonals too."""
        shift = self._shift
        xs, ys, zs = (
            range((a - 1) >> shift, (b >> shift) + 1) for a, b in zip(touch.lo, touch.hi, strict=True)
        )
        return itertools.product(xs, ys, zs)
