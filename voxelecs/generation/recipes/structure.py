"""`Structure`: a tree, a house or anything else that a generator scatters over the ground."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.generation.recipes.settings import BlockName, Range, checked_range, listed
from voxelecs.generation.stages.plan import MAX_BIOMES
from voxelecs.jit.user_kernels import check_arity

MAX_SIZE = 64


class Structure:
    """Copies of a shape, standing on the ground and whole across chunk borders.

    The ground is divided into squares of `spacing`, each with at most one copy. A copy's anchor is the middle
    of its array's bottom layer. Its foliage fills only air; its other blocks replace whatever is there.

    Args:
        shape: An `[x, y, z]` array of at most 64³: block ids, in which 0 leaves the world as it is, or block
            names, in which "" does so and "air" clears it. Or a function that takes a variant's number and
            returns such an array; it is called here, once for each variant. Masked voxels leave the world as
            it is. A block of two voxels needs only its first part, but room in the array for both.
        density: The share of squares that get a copy, where the placing rule allows.
        spacing: The side of the squares. By default, twice the shape's width and at least 8.
        biomes: The names of the biomes in which it stands. By default, all.
        height: The range `(least, beyond)` of ground heights on which it stands. By default, above the sea.
        max_slope: The steepest ground, as rise over run at the anchor.
        sink: Voxels by which it is lowered into the ground.
        foundation: Voxels by which its bottom layer is continued downwards, to meet sloping ground.
        clearing: Whether it keeps other structures and trees off its footprint; of two with clearings, the
            one listed first wins. Without one it behaves as a tree: it may overlap others, and avoids glades.
        turn: Whether each copy is given a random number of quarter turns.
        variants: How many shapes to ask a function for.
        mirror: Whether half of the copies are mirrored.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
    """

    def __init__(
        self,
        shape: ArrayLike | Callable[[int], ArrayLike],
        density: float = 0.25,
        *,
        spacing: int | None = None,
        biomes: Sequence[str] | None = None,
        height: Range | None = None,
        max_slope: float = 0.4,
        sink: int = 0,
        foundation: int = 3,
        clearing: bool = True,
        turn: bool = True,
        variants: int = 8,
        mirror: bool = False,
    ) -> None:
        self.density = checks.positive(density, "density", 1.0)
        self.biomes = None if biomes is None else listed(biomes, "biomes", MAX_BIOMES, str)
        self.height = None if height is None else checked_range(height, "height")
        self.max_slope = checks.number(max_slope, "max_slope", 0)
        self.sink = checks.integer(sink, "sink", 0, MAX_SIZE)
        self.foundation = checks.integer(foundation, "foundation", 0, 32)
        self.clearing = checks.flag(clearing, "clearing")
        self.turn = checks.flag(turn, "turn")
        self.mirror = checks.flag(mirror, "mirror")
        variants = checks.integer(variants, "variants", 1, 256)
        if callable(shape):
            check_arity(shape, "shape", ("variant",))
        self.shapes = tuple(map(_checked_shape, map(shape, range(variants)) if callable(shape) else [shape]))
        self.reach = max(max(array.shape[:2]) // 2 for array in self.shapes)
        least = max(3, 2 * self.reach + 1) if self.clearing else 3
        spacing = max(8, 4 * self.reach + 2) if spacing is None else spacing
        self.spacing = checks.integer(spacing, "spacing", least, 2**20)


def describe_structure(structure: Structure) -> dict[str, Any]:
    """The settings and a digest of the shapes, as JSON data."""
    digest = hashlib.sha256(repr([array.tolist() for array in structure.shapes]).encode()).hexdigest()
    settings = {name: value for name, value in vars(structure).items() if name not in ("shapes", "reach")}
    if not structure.mirror:  # saves from before it existed must still match
        del settings["mirror"]
    return {"sha256": digest, **settings}


def structure_cells(
    structure: Structure, variant: int, block_id: Callable[[BlockName], int]
) -> NDArray[np.int32]:
    """Return a variant as rows (x, y, z, block), measured from the anchor."""
    array = structure.shapes[variant]
    where = np.argwhere(array != ("" if array.dtype.kind == "U" else 0))
    names, inverse = np.unique(array[tuple(where.T)], return_inverse=True)
    ids = np.array([block_id(name) for name in names.tolist()])[inverse]
    anchor = array.shape[0] // 2, array.shape[1] // 2, structure.sink
    return np.column_stack([where - anchor, ids]).astype(np.int32)


def _checked_shape(shape: Any) -> NDArray[Any]:
    if hasattr(shape, "to_array"):
        raise TypeError(
            "shape must be an array; for a Model, give np.array(list(blocks))[ids] of its to_array"
        )
    try:
        array = np.array(checks.filled(shape))
    except ValueError:
        raise ValueError("shape must be an [x, y, z] array, but its rows differ in length") from None
    if array.dtype.kind == "O" and all(isinstance(name, str) for name in array.flat):
        array = array.astype(str)
    if array.dtype.kind not in "iuU":
        raise TypeError(f"shape must hold block ids or block names, not {array.dtype}")
    if array.ndim != 3 or not 0 < min(array.shape) <= max(array.shape) <= MAX_SIZE:
        raise ValueError(f"shape must be an [x, y, z] array of at most {MAX_SIZE} a side, not {array.shape}")
    if array.dtype.kind != "U" and not 0 <= array.min() <= array.max() <= 65535:
        raise ValueError("shape must hold ids from 0 to 65535")
    if (array == ("" if array.dtype.kind == "U" else 0)).all():
        raise ValueError("shape must hold at least one block")
    array.flags.writeable = False
    return array
