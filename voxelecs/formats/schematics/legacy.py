"""Reads the `.schematic` files of MCEdit, Schematica and WorldEdit, from before Minecraft 1.13."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.imported.names import joined
from voxelecs.errors import FormatError
from voxelecs.formats.schematics import limits, tags
from voxelecs.formats.schematics.block_entities import Layout
from voxelecs.formats.schematics.building import Building
from voxelecs.formats.schematics.grids import PIECE, checked_volume, minecraft_cells
from voxelecs.formats.schematics.headers import entities_in, read_size
from voxelecs.formats.schematics.kernels import Bytes
from voxelecs.formats.schematics.legacy_entities import apply_entities
from voxelecs.formats.schematics.legacy_ids import DATA_VERSION, modern_name
from voxelecs.formats.schematics.legacy_neighbours import join_blocks
from voxelecs.formats.schematics.names import Names, checked_type, quoted, with_namespace
from voxelecs.formats.schematics.nbt import Tag
from voxelecs.formats.schematics.neighbours import Neighbours

_ID_MASK = 0xFFF


def read_legacy(root: Tag) -> Building:
    """Read a schematic of numeric ids, and give its blocks the names that they have since."""
    if "Materials" in root and (materials := root["Materials"].text()) != "Alpha":
        raise FormatError(f"its ids are those of {quoted(materials)}, and only Java Edition's are known")
    size = read_size(root)
    positions, codes = _filled(root, checked_volume(size))
    listed, names = _listed_names(root), Names()
    numbers = names.of_codes(codes, lambda code: _name(code >> 4, code & 15, listed))
    cells, numbers = minecraft_cells(positions[numbers != 0], numbers[numbers != 0], size)
    entities, blocks = entities_in(root.get("TileEntities"), Layout()), Neighbours(cells, numbers, names)
    apply_entities(blocks, entities)
    join_blocks(blocks)
    return Building("legacy Minecraft schematic", cells, numbers, names, entities, DATA_VERSION)


def _filled(root: Tag, volume: int) -> tuple[NDArray[np.int32], NDArray[np.uint16]]:
    """Return the positions whose id is not 0, and `id << 4 | data` for each."""
    low, data = _array(root["Blocks"], volume), _array(root["Data"], volume)
    # WorldEdit puts the first of two blocks in a byte's low half; MCEdit and Schematica, in its high half.
    shifts = np.array((0, 4) if "WEOriginX" in root or "WEOffsetX" in root else (4, 0), np.uint8)
    halves = _array(root["AddBlocks"], (volume + 1) // 2, spare=1) if "AddBlocks" in root else None
    whole = _array(root["Add"], volume) if halves is None and "Add" in root else None
    positions, codes, count = [np.empty(0, np.int32)], [np.empty(0, np.uint16)], 0
    for start in range(0, volume, PIECE):
        piece = slice(start, start + PIECE)
        ids = low[piece].astype(np.uint16)
        if halves is not None:
            high = (halves[start // 2 : (start + PIECE) // 2, None] >> shifts).reshape(-1)
            ids |= high[: len(ids)].astype(np.uint16) << 8
        elif whole is not None:
            ids |= whole[piece].astype(np.uint16) << 8
        filled = np.flatnonzero((ids & _ID_MASK) != 0)
        limits.check(count := count + len(filled), limits.MAX_CELLS, "blocks")
        positions.append((filled + start).astype(np.int32))
        codes.append((ids[filled] << 4 | data[piece][filled] & 15).astype(np.uint16))
    return np.concatenate(positions), np.concatenate(codes)


def _array(tag: Tag, length: int, spare: int = 0) -> Bytes:
    array = tag.array(tags.BYTE_ARRAY)
    if not length <= len(array) <= length + spare:
        raise FormatError(f"{tag.name} has {len(array):,} bytes, and its size calls for {length:,}")
    return array


def _listed_names(root: Tag) -> dict[Any, Any]:
    """Return the names that the file gives to ids."""
    if "SchematicaMapping" in root:
        by_name = root["SchematicaMapping"].value(tags.COMPOUND)
        return {str(block): name for name, block in by_name.items() if isinstance(block, int)}
    return root["BlockIDs"].value(tags.COMPOUND) if "BlockIDs" in root else {}


def _name(block: int, data: int, listed: dict[Any, Any]) -> str:
    given, vanilla = listed.get(str(block)), modern_name(block, data)
    if not isinstance(given, str) or not given:
        return vanilla or f"legacy:id_{block}[data={data}]"
    given = with_namespace(given)
    if vanilla and given.startswith("minecraft:"):
        return vanilla
    return joined(checked_type(given), {"data": data} if data else {})
