"""Reads Sponge schematics (`.schem`), versions 1 to 3."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats.cells import encloses
from voxelecs.formats.schematics import kernels, limits, tags
from voxelecs.formats.schematics.block_entities import Layout
from voxelecs.formats.schematics.building import Building
from voxelecs.formats.schematics.grids import checked_volume
from voxelecs.formats.schematics.headers import entities_in, read_size, read_version
from voxelecs.formats.schematics.indices import decoded_cells
from voxelecs.formats.schematics.names import Names, quoted, with_namespace
from voxelecs.formats.schematics.nbt import Tag

BOX_FIELD = "voxelecs:box"
"""In the `Metadata` of a file that we wrote: the model's box, so that the air around it comes back too."""

_LAST_VERSION = 3


def read_sponge(root: Tag) -> Building:
    """Read the compound that holds a schematic's fields. Its layout counts for more than its `Version`."""
    is_nested = "BlockData" not in root
    declared = read_version(root, "Version")
    version = declared or (3 if is_nested else 2 if "DataVersion" in root else 1)
    if version > _LAST_VERSION:
        raise FormatError(f"it is a Sponge schematic of version {version}; the last known is {_LAST_VERSION}")
    size, names = read_size(root), Names()
    checked_volume(size)
    if is_nested and declared == 3 and "Blocks" not in root:  # It may hold only biomes or entities.
        cells, numbers, entities = np.empty((0, 3), np.int32), np.empty(0, np.uint16), None
    else:
        blocks = root["Blocks"] if is_nested and "Blocks" in root else root
        data = blocks["BlockData" if blocks is root else "Data"].array(tags.BYTE_ARRAY)
        cells, numbers = decoded_cells(kernels.read_varints, data, _palette(blocks["Palette"], names), size)
        layout = Layout(is_sponge=True, wrapper="Data" if is_nested else None)
        entities = entities_in(blocks.get("BlockEntities", "TileEntities"), layout)
    building = Building(
        f"Sponge schematic, version {version}",
        cells,
        numbers,
        names,
        entities,
        read_version(root, "DataVersion"),
    )
    return _in_recorded_box(building, root, size)


def _palette(tag: Tag, names: Names) -> NDArray[np.int32]:
    entries = tag.value(tags.COMPOUND)
    for name, index in entries.items():
        if not isinstance(index, int) or not 0 <= index <= limits.MAX_PALETTE_INDEX:
            raise FormatError(
                f"its palette's index for {quoted(name)} is not from 0 to {limits.MAX_PALETTE_INDEX:,}"
            )
    palette = np.full(max(entries.values(), default=-1) + 1, -1, np.int32)
    palette[list(entries.values())] = [names.number(with_namespace(name)) for name in entries]
    return palette


def _in_recorded_box(building: Building, root: Tag, size: Voxel) -> Building:
    """Put a building back in the box that we wrote, unless an editor has since moved blocks out of it."""
    try:
        corners = root["Metadata"][BOX_FIELD].array(tags.INT_ARRAY)[: 7 * 4].view(">i4").tolist()
        box = checks.box(corners[:3], corners[3:], most=None)
    except (FormatError, TypeError, ValueError):
        return building
    (x, y, z), _ = box
    shift = np.array([x, y + size[2] - 1, z], np.int32)
    cells, entities = building.cells + shift, building.entities
    if not encloses(box, cells):
        return building
    moved = entities and entities._replace(cells=entities.cells + shift)
    return building._replace(cells=cells, entities=moved, box=box)
