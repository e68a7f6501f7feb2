"""Writing MagicaVoxel files."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.formats.cells import filled_cells, group_by_tile, tight_box, used_values
from voxelecs.formats.files import Progress
from voxelecs.formats.materials import Material, material_of
from voxelecs.formats.model import Model
from voxelecs.formats.vox import BOX_ATTRIBUTE
from voxelecs.formats.vox_palette import default_palette, material_settings

_SIDE = 256
_SLOTS = 255
_VERSION = 150
# When colours must merge, keep glass and glow apart from plain colours of the same hue.
_DISTANCE_WEIGHTS = np.array([1, 1, 1, 2, 32], np.float32)

# Some cells that span at most _SIDE, as int32 (N, 3), and their colour indices.
_Piece = tuple[NDArray[np.int32], NDArray[np.uint8]]


def write_model(file: BinaryIO, model: Model, progress: Progress) -> None:
    """Write a model to a seekable file, in its own coordinates."""
    slots, palette = assign_slots(model.palette.materials)

    def pieces() -> Iterator[_Piece]:
        if max(model.size) <= _SIDE:
            yield model.cells, slots[model.palette.indices]
            return
        done = 0
        for _, rows in group_by_tile((model.cells - np.array(model.lo, np.int64)) // _SIDE):
            yield model.cells[rows], slots[model.palette.indices[rows]]
            done += len(rows)
            progress(done / len(model))

    _write(file, pieces(), palette, (model.lo, model.hi))


def write_grid(file: BinaryIO, voxels: NDArray[np.uint16], blocks: Blocks, progress: Progress) -> None:
    """Write an array of ids to a seekable file, from (0, 0, 0), one piece in memory at a time."""
    ids = [block for block in used_values(voxels).tolist() if block]
    slot_of = np.zeros(len(blocks), np.uint8)
    slot_of[ids], palette = assign_slots([material_of(blocks, block) for block in ids])
    width, depth, height = voxels.shape
    corners = list(itertools.product(*(range(0, length, _SIDE) for length in voxels.shape)))

    def pieces() -> Iterator[_Piece]:
        for done, (x, y, z) in enumerate(corners, 1):
            cells, found = filled_cells(voxels[x : x + _SIDE, y : y + _SIDE, z : z + _SIDE], (x, y, z))
            yield cells, slot_of[found]
            progress(done / len(corners))

    _write(file, pieces(), palette, ((0, 0, 0), (width, depth, height)))


def assign_slots(materials: Sequence[Material]) -> tuple[NDArray[np.uint8], dict[int, Material]]:
    """Return a colour index for each material, and what each index holds.

    Materials from a file keep their indices. If more than 255 differ, similar ones share an index.
    """
    own = {material.slot: material for material in materials if material.slot is not None}
    if len(own) == len(materials):
        return np.array(list(own), np.uint8), own
    looks = np.array([(*material.color, material.glow) for material in materials], np.float32)
    looks *= _DISTANCE_WEIGHTS
    # Always adding the material that is furthest from those chosen keeps the worst error small.
    slots = np.zeros(len(materials), np.uint8)
    errors = np.full(len(materials), np.inf, np.float32)
    palette: dict[int, Material] = {}
    while len(palette) < _SLOTS and errors.any():
        chosen = int(errors.argmax())
        palette[len(palette) + 1] = materials[chosen]
        distances = np.square(looks - looks[chosen]).sum(axis=1)
        slots[distances < errors] = len(palette)
        np.minimum(errors, distances, out=errors)
    return slots, palette


def _write(
    file: BinaryIO, pieces: Iterable[_Piece], palette: Mapping[int, Material], box: tuple[Voxel, Voxel]
) -> None:
    file.write(b"VOX " + _integers(_VERSION) + _chunk(b"MAIN"))
    start = file.tell()
    centres = [_write_piece(file, cells, slots) for cells, slots in pieces if len(cells)]
    if not centres:  # Editors expect a model, even an empty one.
        file.write(_chunk(b"SIZE", _integers(1, 1, 1)) + _chunk(b"XYZI", _integers(0)))
        centres = [(0, 0, 0)]
    file.writelines(_scene_graph(centres, box))
    colors = bytearray(default_palette())
    for slot, material in palette.items():
        colors[4 * slot - 4 : 4 * slot - 1] = material.color[:3]
    file.write(_chunk(b"RGBA", bytes(colors)))
    for slot, material in sorted(palette.items()):
        file.write(_chunk(b"MATL", _integers(slot), _attributes(material_settings(material))))
    length = file.tell() - start
    file.seek(start - 4)
    file.write(_integers(length))
    file.seek(start + length)


def _write_piece(file: BinaryIO, cells: NDArray[np.int32], slots: NDArray[np.uint8]) -> Voxel:
    """Write one model and return the translation that puts it back, which is to its centre."""
    lo, hi = tight_box(cells)
    voxels = np.empty((len(cells), 4), np.uint8)
    for axis in range(3):
        voxels[:, axis] = cells[:, axis] - lo[axis]
    voxels[:, 3] = slots
    file.write(_chunk(b"SIZE", _integers(*(b - a for a, b in zip(lo, hi, strict=True)))))
    file.write(b"XYZI" + _integers(4 + voxels.nbytes, 0, len(voxels)))
    file.write(voxels.data)
    x, y, z = (a + (b - a) // 2 for a, b in zip(lo, hi, strict=True))
    return x, y, z


def _scene_graph(centres: Sequence[Voxel], box: tuple[Voxel, Voxel]) -> Iterator[bytes]:
    """Yield a root, a group, and a transform and a shape for each model."""
    none = _attributes({})
    recorded = _attributes({BOX_ATTRIBUTE: _words((*box[0], *box[1]))})
    yield _chunk(b"nTRN", _integers(0), recorded, _integers(1, -1, -1, 1), none)
    transforms = range(2, 2 + 2 * len(centres), 2)
    yield _chunk(b"nGRP", _integers(1), none, _integers(len(centres), *transforms))
    for model, (node, centre) in enumerate(zip(transforms, centres, strict=True)):
        frame = _attributes({"_t": _words(centre)})
        yield _chunk(b"nTRN", _integers(node), none, _integers(node + 1, -1, 0, 1), frame)
        yield _chunk(b"nSHP", _integers(node + 1), none, _integers(1, model), none)
    yield _chunk(b"LAYR", _integers(0), none, _integers(-1))


def _chunk(tag: bytes, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return tag + _integers(len(content), 0) + content


def _integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _words(values: Iterable[Any]) -> str:
    return " ".join(map(str, values))


def _attributes(attributes: Mapping[str, str]) -> bytes:
    texts = (text.encode() for pair in attributes.items() for text in pair)
    return _integers(len(attributes)) + b"".join(_integers(len(text)) + text for text in texts)
