"""Blocks of two voxels: finding the other part, and completing the pairs among some voxels."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from voxelecs.blocks.links import CHOICES, IS_SECOND_PART, OTHER, Links
from voxelecs.checks import Voxel


def other_part(links: Links, voxel: Voxel, block: int) -> tuple[Voxel, int]:
    """Where the other part of a block belongs, and its id. That is 0 for a block of one voxel."""
    other, x, y, z = links.rows[links.row_of.item(block), OTHER:CHOICES].tolist()
    return (voxel[0] + x, voxel[1] + y, voxel[2] + z), other


def completed(
    links: Links, parts: Mapping[Voxel, int], is_written: Callable[[Voxel], bool]
) -> dict[Voxel, int]:
    """What to write in place of some parts, so that all are in pairs.

    A first part takes the voxel of its second, whatever else was to go there. A second part by itself does
    the same, unless the voxel of its first `is_written`; then it becomes air, as does a part with no room.
    """

    def order(voxel: Voxel) -> tuple[int, int, Voxel]:
        """In a row of first parts, the one whose second lies on the next comes before that."""
        place = other_part(links, voxel, parts[voxel])[0]
        along = sum(at * (to - at) for at, to in zip(voxel, place, strict=True))
        return links.flags.item(parts[voxel]) & IS_SECOND_PART, along, voxel

    result: dict[Voxel, int] = {}
    for is_second, _, voxel in sorted(map(order, parts)):
        if voxel not in result:
            place, other = other_part(links, voxel, parts[voxel])
            if result.get(place) or (is_second and is_written(place)):
                result[voxel] = 0
            else:
                result[voxel], result[place] = parts[voxel], other
    return result
