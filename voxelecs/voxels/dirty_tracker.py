"""`DirtyTracker`: gathers the writes between two ticks into one dirty box for each chunk."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import Box, chunk_box
from voxelecs.storage.palette_chunk import PaletteChunk


class VoxelWrite(NamedTuple):
    """A write that may have changed voxels of one chunk.

    Attributes:
        coord: The chunk.
        lo: The first voxel of the box around the write.
        hi: Its end, excluded.
        light: Whether light may now spread differently.
        is_edit: False if blocks have only connected to those of a chunk that has arrived.
    """

    coord: Voxel
    lo: Voxel
    hi: Voxel
    light: bool
    is_edit: bool = True


@dataclass(slots=True, eq=False)
class DirtyBox:
    """The box around the changed voxels of one chunk.

    The boxes that one edit wrote to form a set, in a union-find tree, so that they show together.
    """

    coord: Voxel
    lo: Voxel
    hi: Voxel
    light: bool
    is_edit: bool = True  # false if the chunk has only arrived after being taken for air
    before: PaletteChunk | None = None  # the chunk before the first write, if old blocks are being kept
    after: PaletteChunk | None = None  # and after the last
    parent: DirtyBox | None = None

    def root(self) -> DirtyBox:
        box = self
        while box.parent is not None:
            box.parent = box = box.parent.parent or box.parent
        return box

    def join(self, other: DirtyBox) -> None:
        if (kept := self.root()) is not (merged := other.root()):
            merged.parent = kept


class DirtyTracker:
    """Main thread only.

    Attributes:
        edits: How many edits have ended.
        resident: The chunks in memory, if the box of `note_chunk` is to keep old blocks for later writes.
    """

    def __init__(self, shift: int) -> None:
        self._shift, self.edits = shift, 0
        self.resident: Mapping[Voxel, PaletteChunk] = {}
        self.boxes: dict[Voxel, DirtyBox] = {}  # by chunk, since the last `take`
        self._last: DirtyBox | None = None  # of the edit under way

    def note(self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool) -> DirtyBox:
        box = self.boxes.get(coord)
        if box is None:
            box = self.boxes[coord] = DirtyBox(coord, lo, hi, light)
        else:
            (a, b, c), (d, e, f) = box.lo, box.hi
            if lo[0] < a or lo[1] < b or lo[2] < c or hi[0] > d or hi[1] > e or hi[2] > f:
                box.lo = min(a, lo[0]), min(b, lo[1]), min(c, lo[2])
                box.hi = max(d, hi[0]), max(e, hi[1]), max(f, hi[2])
            box.light |= light
            box.is_edit = True
        if self._last is not None and self._last is not box:
            self._last.join(box)
        self._last = box
        return box

    def note_chunk(self, coord: Voxel, part: Box | None = None) -> None:
        """With no edit, a chunk or a part of it may differ from what meshes took it to be."""
        is_new, last, self._last = coord not in self.boxes, self._last, None
        was_edited = not is_new and self.boxes[coord].is_edit
        box = self.note(coord, *(part or chunk_box(coord, self._shift)), True)
        box.is_edit, self._last = was_edited, last
        if is_new:
            box.before = box.after = self.resident.get(coord)

    def end_edit(self) -> None:
        """Later notes belong to another edit."""
        self.edits += 1
        self._last = None

    def take(self) -> dict[Voxel, DirtyBox]:
        boxes, self.boxes, self._last = self.boxes, {}, None
        return boxes
