"""The mesher alone, for arrays that belong to no world."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from voxelecs import checks
from voxelecs.blocks.registry import Blocks, checked_ids
from voxelecs.meshing.batch import cube_size, mesh_cubes
from voxelecs.meshing.mesh import Mesh

if TYPE_CHECKING:
    from voxelecs.meshing.custom import Mesher

_IDS = np.dtype(np.uint16)


def mesh_voxels(
    padded: ArrayLike,
    blocks: Blocks,
    ambient_occlusion: bool = True,
    *,
    mesher: Mesher | None = None,
    density: ArrayLike | None = None,
) -> Mesh:
    """Meshes a cube of voxels in full daylight, without holding the GIL.

    Args:
        padded: Block ids of any integer type, indexed ``[x, y, z]``, of shape (n + 2, n + 2, n + 2) with n
            from 1 to 64. The outer layer hides and shades faces, but gets none. It is only read.
            Masked voxels are air.
        blocks: What the ids mean.
        ambient_occlusion: Whether corners are darkened. Without it more faces merge.
        mesher: A game's own mesher, in place of the built-in one.
        density: Floats from -1 to 1, of the same shape, which place the surface of smooth blocks. Only their
            sizes are used, since the ids say which voxels are ground. Masked ones have size 1,
            and so have all with ``None``.

    Returns:
        The mesh, which may be empty. ``padded[1, 1, 1]`` fills the unit cube at its origin.

    Raises:
        ValueError: If ``padded`` is not such a cube, or holds an id that ``blocks`` lacks; or if
            ``density`` has another shape, or holds a NaN or a value out of range.
        TypeError: If ``padded`` does not hold integers, or another argument has the wrong type.
    """
    if not isinstance(blocks, Blocks):
        raise TypeError(f"blocks must be a Blocks, not {type(blocks).__name__}")
    try:
        array = padded if type(padded) is np.ndarray else np.asarray(checks.filled(padded))
    except ValueError:
        raise ValueError("padded must be a cube, but its rows differ in length") from None
    if array.dtype != _IDS:
        cube_size(array.shape)  # before the cost of converting it
        array = checked_ids(blocks, array, "padded")
    magnitudes = None
    if density is not None:
        from voxelecs.blocks.density import checked_density, magnitudes_of

        density = checked_density(checks.filled(density, 1), "density")
        if density.shape != array.shape:
            raise ValueError(f"density must have the shape of padded, {array.shape}, not {density.shape}")
        magnitudes = magnitudes_of(density)[np.newaxis]
    meshes, greatest = mesh_cubes(array[np.newaxis], blocks.tables, ambient_occlusion, mesher, magnitudes)
    blocks.id_of(greatest, "padded")  # any uint16 is safe to mesh, so this can wait
    return meshes[0] or Mesh.empty()
