"""`Density`: the shape of a world's smooth ground, and the writes that change it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.density import (
    Mask,
    blurred,
    checked_density,
    density_of,
    is_smooth,
    levels_of,
    magnitudes_of,
    shaped,
)
from voxelecs.blocks.tables import RIGID
from voxelecs.checks import VoxelLike
from voxelecs.storage.boxes import EVERYWHERE, Box, around, moved, overlap, shape_of, window
from voxelecs.storage.density import FULL
from voxelecs.voxels.access import indexed_box
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.pieces import density_piece, masked_pieces, parts_of
from voxelecs.voxels.edits.writes import (
    BlockWrite,
    BoxWrite,
    DensityWrite,
    Ids,
    Magnitudes,
    Write,
    cells_of,
    extent,
)
from voxelecs.voxels.voxel_map import VoxelMap

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from voxelecs.formats.model import ModelMagnitudes

Index = SupportsIndex | slice


class Density:
    """The shape of the smooth ground, as `world.density`. Index it like the world, with integers or slices.

    A density is a float from -1 (empty) to 1 (solid), at a voxel's centre, in steps of 1/127. The surface
    lies where it crosses 0, and is smoothest if it reaches 1 about two voxels inside. Smooth blocks are
    above 0, other solid blocks read 1, and all the rest is 0 or less.

    A write is one edit, and changes the ids to match. Smooth ground at 0 or less becomes air. Air, liquid or
    a plant above 0 takes the nearest smooth material that the new ground touches, or else a default one.
    Other blocks stay as they are, and so do masked entries. Writing reads the voxels, and so blocks on
    unloaded space. A NaN or a value out of range raises `ValueError`, and nothing is written.
    """

    def __init__(self, editor: Editor, check: Callable[[], None]) -> None:
        self._editor, self._voxels, self._check = editor, editor.voxels, check

    @overload
    def __getitem__(self, key: VoxelLike) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: tuple[Index, Index, Index]) -> NDArray[np.float32]: ...
    def __getitem__(self, key: Any) -> Any:
        """A float or, with slices, a new float32 array."""
        self._check()
        lo, hi, shape = indexed_box(key)
        ids, magnitudes = self._voxels.read(lo, hi), self._voxels.read_magnitudes(lo, hi)
        density = density_of(self._voxels.blocks.tables, ids, magnitudes)
        return density.reshape(shape) if shape else density.item()

    def __setitem__(self, key: Iterable[Index], value: ArrayLike) -> None:
        """Write one density, or an array of them."""
        self._check()
        voxels, (lo, hi, shape) = self._voxels, indexed_box(key)
        values, masked = checked_density(checks.filled(value), "density"), checks.mask_of(value)
        try:
            values, wanted = (np.broadcast_to(a, shape) for a in (values, masked is None or ~masked))
        except ValueError:
            raise ValueError(f"the density has shape {values.shape}, which does not fit {shape}") from None
        if not wanted.any():
            return
        self._editor.check_bounds(BoxWrite(lo, hi, 0))
        box = moved(lo, (-1, -1, -1)), moved(hi, (1, 1, 1))  # new ground takes its material from around
        density, chosen = np.zeros(shape_of(*box), np.float32), np.zeros(shape_of(*box), np.bool_)
        inside = window(lo, hi, box[0])
        density[inside], chosen[inside] = values.reshape(shape_of(lo, hi)), wanted.reshape(shape_of(lo, hi))
        ids = voxels.read(*box)
        chosen &= voxels.blocks.tables.surface[ids] != RIGID
        new_ids = shaped(voxels.blocks, ids, density, chosen)
        self._editor.write(ground_writes(voxels, box, new_ids, magnitudes_of(density), chosen), whole=True)

    __iter__ = None  # without this, Python would iterate by indexing


def ground_writes(voxels: VoxelMap, box: Box, ids: Ids, magnitudes: Magnitudes, chosen: Mask) -> list[Write]:
    """The writes of those chosen voxels of a box that lie in bounds and differ from the world's."""
    if (inside := overlap(box, voxels.bounds or EVERYWHERE)) is None:
        return []
    part, old = window(*inside, box[0]), voxels.read(*inside)
    ids = np.where(chosen[part], ids[part], old)
    differs = ids != old
    # A record names every block in its arrays, so those that are not written become the first that is.
    blocks = masked_pieces(inside, np.where(differs, ids, ids.flat[differs.argmax()]), differs, voxels.shift)
    return [*blocks, *_density_writes(voxels, inside, old, ids, magnitudes[part], chosen[part])]


def _density_writes(
    voxels: VoxelMap, box: Box, old_ids: Ids, ids: Ids, magnitudes: Magnitudes, chosen: Mask
) -> list[DensityWrite]:
    """The writes that give a box's chosen voxels these magnitudes, after `ids` have replaced `old_ids`."""
    tables, left = voxels.blocks.tables, voxels.read_magnitudes(*box)
    left[is_smooth(tables, old_ids) != is_smooth(tables, ids)] = FULL
    differs = chosen & (magnitudes != left)
    parts = ((part[0], window(*part, box[0])) for part in parts_of(box, voxels.shift))
    return list(filter(None, (density_piece(corner, magnitudes[at], differs[at]) for corner, at in parts)))


def pasted_density(
    voxels: VoxelMap, write: BlockWrite, magnitudes: ModelMagnitudes, air: bool
) -> list[DensityWrite]:
    """What follows the write of a model's blocks. The cells of its `magnitudes` are the world's.

    Without `air`, the model's ground is joined to the world's: each voxel has the greater of two densities.
    """
    box = extent(write)
    if air:
        return [DensityWrite(*box, magnitudes.dense(box))]
    if len(magnitudes.cells):
        box = checks.box(*around([box, magnitudes.box]), "the model")
        box = overlap(box, voxels.bounds or EVERYWHERE) or box
    own, old_ids, old = magnitudes.dense(box), voxels.read(*box), voxels.read_magnitudes(*box)
    (at, covered), ids, filled = cells_of(write, box[0]), old_ids.copy(), np.zeros(old.shape, np.bool_)
    ids[at], filled[at] = np.where(covered, write.values, old_ids[at]), covered
    was, now = (is_smooth(voxels.blocks.tables, each) for each in (old_ids, ids))
    joined = np.where(now, np.maximum(own, old), np.minimum(own, old))
    return _density_writes(voxels, box, old_ids, ids, np.where(was != now, own, joined), filled | ~now)


def crater_writes(voxels: VoxelMap, box: Box, old_ids: Ids, ids: Ids, blasted: Mask) -> list[Write]:
    """The writes of an explosion, with the density that makes its crater round and not stepped."""
    wall = blurred(blurred(np.where(blasted, np.float32(-1), np.float32(1))))
    tables, old = voxels.blocks.tables, voxels.read_magnitudes(*box)
    was, now = is_smooth(tables, old_ids), is_smooth(tables, ids)
    density = np.minimum(levels_of(was, old) / np.float32(FULL), wall)
    magnitudes = magnitudes_of(np.where(now, np.maximum(density, 1 / FULL), np.minimum(density, 0)))
    return ground_writes(voxels, box, ids, magnitudes, (ids != old_ids) | (tables.surface[ids] != RIGID))
