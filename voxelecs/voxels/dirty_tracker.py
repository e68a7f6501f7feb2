"""`DirtyTracker`: gathers the writes between two ticks into one dirty box for each chunk."""

from __future__ import annotations

from typing import Any, NamedTuple

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import chunk_box
from voxelecs.storage.palette_chunk import PaletteChunk


class VoxelWrite(NamedTuple):
    """A write that may have changed voxels of one chunk.

    Attributes:
        coord: The chunk.
        lo: The first voxel of the box around the write.
        hi: Its end, excluded.
        light: Whether light may now spread differently.
    """

    coord: Voxel
    lo: Voxel
    hi: Voxel
    light: bool


class DirtyBox:
    """The box around the changed voxels of one chunk.

    The boxes that one edit wrote to form a set, in a union-find tree, so that they show together.

    Attributes:
        is_edit: False if the chunk has only arrived after being taken for air.
        before: The chunk before the first write, if it was in memory and the old blocks are being kept.
        after: The chunk after the last write, likewise.
        members: On the root of a set, the shown chunks that read any of its boxes, once they are marked.
    """

    __slots__ = ("after", "before", "coord", "hi", "is_edit", "light", "lo", "members", "parent")

    def __init__(self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool) -> None:
        self.coord, self.lo, self.hi, self.light, self.is_edit = coord, lo, hi, light, True
        self.before: PaletteChunk | None = None
        self.after: PaletteChunk | None = None
        self.parent: DirtyBox | None = None
        self.members: list[Any] | None = None

    def root(self) -> DirtyBox:
        box = self
        while box.parent is not None:
            box.parent = box = box.parent.parent or box.parent
        return box

    def join(self, other: DirtyBox) -> DirtyBox:
        """Merge two sets. Returns the root: that of the set with more members, or else of this one."""
        kept, merged = self.root(), other.root()
        if len(merged.members or ()) > len(kept.members or ()):
            kept, merged = merged, kept
        if merged is not kept:
            if kept.members and merged.members:
                kept.members += merged.members
            merged.parent, merged.members = kept, None
        return kept


class DirtyTracker:
    """Main thread only.

    Attributes:
        boxes: By chunk, since the last `take`.
    """

    def __init__(self, shift: int) -> None:
        self._shift = shift
        self.boxes: dict[Voxel, DirtyBox] = {}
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

    def note_chunk(self, coord: Voxel) -> None:
        """Any voxel of a chunk may differ from what its neighbours' meshes took it to be."""
        was_edited, last, self._last = coord in self.boxes and self.boxes[coord].is_edit, self._last, None
        self.note(coord, *chunk_box(coord, self._shift), True).is_edit = was_edited
        self._last = last

    def end_edit(self) -> None:
        """Later notes belong to another edit."""
        self._last = None

    def take(self) -> dict[Voxel, DirtyBox]:
        boxes, self.boxes, self._last = self.boxes, {}, None
        return boxes
