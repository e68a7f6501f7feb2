"""Writes Sponge schematics, in version 2, which more tools open than version 3."""

from __future__ import annotations

import gzip
import math
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from voxelecs.formats.cells import flat_index
from voxelecs.formats.files import Progress
from voxelecs.formats.model import Model
from voxelecs.formats.schematics import limits, tags, values
from voxelecs.formats.schematics.block_entities import newest_version, sponge_fields
from voxelecs.formats.schematics.grids import PIECE
from voxelecs.formats.schematics.legacy_ids import DATA_VERSION
from voxelecs.formats.schematics.names import AIR, is_well_formed, quoted
from voxelecs.formats.schematics.sponge import BOX_FIELD

_MAX_SIDE = 0xFFFF
_FIRST_NAMED_VERSION = 1519  # Minecraft 1.13. WorldEdit would take the names of an older file for old ones.
_LEVEL = 6  # of gzip; 9 is several times slower on long runs of air, for a few percent
_END = bytes([tags.END])


def write_schem(file: BinaryIO, model: Model, names: Sequence[str], progress: Progress) -> None:
    """Write a model's box, cells and block entities. The same model always gives the same bytes.

    Args:
        file: It need not be seekable.
        model: Of its voxel data, only objects with a string `id` are block entities.
        names: The name to write for each of `model.palette.materials`.
        progress: Called with the fraction that is done.

    Raises:
        ValueError: The box is too large, a name is not well formed, or a block entity has too long a string.
    """
    size = _checked_size(model)
    palette, index_of = _palette(model, names)
    entities = _block_entities(model)
    # Sorting positions with their indices in the low bits is several times faster than `argsort`.
    blocks = _positions(model.cells, model, size) << 16 | index_of[model.palette.indices]
    blocks.sort()
    volume = math.prod(size)
    length = volume + int(_extra_bytes(blocks.astype(np.uint16)).sum(dtype=np.int64))
    with gzip.GzipFile("", "wb", _LEVEL, file, mtime=0) as packed:
        packed.write(tags.field_header(tags.COMPOUND, "Schematic") + _header(model, size, palette))
        packed.write(tags.field_header(tags.BYTE_ARRAY, "BlockData") + struct.pack(">i", length))
        for done, piece in _block_data(blocks, volume):
            packed.write(piece.data)
            progress(done / volume)
        packed.write(tags.field_header(tags.LIST, "BlockEntities"))
        packed.write(struct.pack(">bi", tags.COMPOUND, len(entities)))
        for position, fields in entities:
            packed.write(position + fields + _END)
        packed.write(_END)


def _checked_size(model: Model) -> tuple[int, int, int]:
    """Return the file's width, length and height. Other tools refuse a side of 0, so that becomes 1."""
    x, y, z = size = tuple(max(1, side) for side in model.size)
    sides = " x ".join(f"{side:,}" for side in model.size)
    if max(size) > _MAX_SIDE:
        raise ValueError(f"the box is {sides}, and a side of a .schem is at most {_MAX_SIDE:,}")
    if math.prod(size) > limits.MAX_VOLUME:
        raise ValueError(f"the box is {sides}, and the limit for a .schem is {limits.MAX_VOLUME:,} voxels")
    return x, y, z


def _palette(model: Model, names: Sequence[str]) -> tuple[dict[str, int], NDArray[np.uint16]]:
    """Return the index of each name, with air at 0, and that of each material."""
    if len(names) != len(model.palette.materials):
        raise ValueError(f"names must have {len(model.palette.materials)} entries, not {len(names)}")
    palette = {AIR: 0}
    for name in names:
        if not is_well_formed(name):
            raise ValueError(f"the block name {quoted(name)} cannot be written to a .schem")
        palette.setdefault(name, len(palette))
    return palette, np.array([palette[name] for name in names], np.uint16)


def _header(model: Model, size: tuple[int, int, int], palette: dict[str, int]) -> bytes:
    width, length, height = ((side ^ 0x8000) - 0x8000 for side in size)  # unsigned, in signed shorts
    known = model.data_version or newest_version((model.texts or {}).values())
    fields = {
        "Version": 2,
        "DataVersion": known if known >= _FIRST_NAMED_VERSION else DATA_VERSION,
        # WorldEdit's offsets are no part of the format, but some readers fail without them.
        "Metadata": {"WEOffsetX": 0, "WEOffsetY": 0, "WEOffsetZ": 0, BOX_FIELD: [*model.lo, *model.hi]},
        "Width": width,
        "Height": height,
        "Length": length,
        "Offset": [0, 0, 0],
        "PaletteMax": len(palette),
        "Palette": palette,
    }
    types = {"Metadata": {BOX_FIELD: "int array"}, "Offset": "int array"}
    return values.encode_fields(fields, types | dict.fromkeys(("Width", "Height", "Length"), "short"))


def _positions(cells: NDArray[Any], model: Model, size: tuple[int, int, int]) -> NDArray[np.int64]:
    """Return the place of each cell in the file's array, whose z runs against our y."""
    width, length, height = size
    in_file_order = np.stack([cells[:, 2], -cells[:, 1], cells[:, 0]], axis=1)
    x, y, z = model.lo
    return flat_index(in_file_order, (z, 1 - length - y, x), (height, length, width))


def _extra_bytes(indices: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """Return how many bytes each varint has after its first."""
    extra: NDArray[np.uint8] = (indices >= 1 << 7).astype(np.uint8) + (indices >= 1 << 14)
    return extra


def _block_data(blocks: NDArray[np.int64], volume: int) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Yield the varints of the whole box in pieces, each after the number of positions that are done."""
    for start in range(0, volume, PIECE):
        stop = min(start + PIECE, volume)
        first, last = np.searchsorted(blocks, (start << 16, stop << 16))
        indices = blocks[first:last].astype(np.uint16)
        extra = _extra_bytes(indices)
        offsets = (blocks[first:last] >> 16) - start + np.cumsum(extra, dtype=np.int64) - extra
        piece = np.zeros(stop - start + int(extra.sum()), np.uint8)
        for place in range(3):
            has = extra >= place
            piece[offsets[has] + place] = indices[has] >> 7 * place & 0x7F | 0x80 * (extra[has] > place)
        yield stop, piece


def _block_entities(model: Model) -> list[tuple[bytes, bytes]]:
    """Return the `Pos` field and the other fields of each block entity in the box, in a fixed order."""
    header, fields_of = tags.field_header(tags.INT_ARRAY, "Pos"), cache(sponge_fields)
    (x0, y0, z0), (x1, y1, z1) = model.lo, model.hi
    entities = []
    for (x, y, z), text in sorted((model.texts or {}).items()):
        try:
            fields = fields_of(text)
        except ValueError as error:
            raise ValueError(f"the voxel data at {(x, y, z)} cannot be written: {error}") from None
        if fields is not None and x0 <= x < x1 and y0 <= y < y1 and z0 <= z < z1:
            entities.append((header + struct.pack(">4i", 3, x - x0, z - z0, y1 - 1 - y), fields))
    return entities
