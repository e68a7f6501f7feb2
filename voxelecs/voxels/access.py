"""`VoxelAccess`: what `world[...]`, `peek` and `set_many` do with their arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from voxelecs import checks
from voxelecs.blocks.registry import checked_ids
from voxelecs.checks import Voxel, coordinate
from voxelecs.storage.boxes import shape_of
from voxelecs.storage.palette_chunk import read_voxel
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.pieces import masked_pieces
from voxelecs.voxels.edits.writes import BoxWrite, Ids, PointWrite

_LOW, _HIGH = 1 - checks.COORDINATE_LIMIT, checks.COORDINATE_LIMIT - 1  # Python compares these quickest


class VoxelAccess:
    """Reads and writes voxels by index, after checking the arguments. Main thread only."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._voxels = editor.voxels
        self._chunks = editor.voxels.resident.chunks
        self._blocks = editor.voxels.blocks
        self._catalog = self._blocks.catalog
        self._known_ids = 0
        self._shift = editor.voxels.shift
        self._last = editor.voxels.size - 1
        self._read_voxel: Callable[[int, int], int] = read_voxel.warm_up()

    def get(self, key: Any, load: bool = True) -> Any:
        """Read a voxel or a box. Games read in loops, so the path for plain integers is inlined here."""
        x, y, z = key if type(key) is tuple and len(key) == 3 else _three_indices(key)
        if not (
            type(x) is type(y) is type(z) is int
            and _LOW < x < _HIGH
            and _LOW < y < _HIGH
            and _LOW < z < _HIGH
        ):
            if load and slice in (type(x), type(y), type(z)):
                lo, hi, shape = _box(x, y, z)
                return self._voxels.read(lo, hi).reshape(shape)
            x, y, z = _coordinates(x, y, z)
        shift = self._shift
        packed = self._chunks.get((x >> shift, y >> shift, z >> shift))
        if packed is None:
            if not load:
                return None
            packed = self._voxels.fetch((x >> shift, y >> shift, z >> shift))
        block, last, links = packed.handle, self._last, self._catalog.links
        if packed.words is not None:
            block = self._read_voxel(block, ((x & last) << shift | y & last) << shift | z & last)
        if links is not None and load and links.follows(block):  # it may depend on an unloaded neighbour
            return self._voxels.read((x, y, z), (x + 1, y + 1, z + 1)).item()
        return block

    def voxel(self, x: Any, y: Any, z: Any, load: bool) -> int | None:
        block: int | None = self.get((x, y, z), load)
        return block

    def set(self, key: Any, value: Any) -> None:
        x, y, z = key if type(key) is tuple and len(key) == 3 else _three_indices(key)
        if not (
            type(x) is type(y) is type(z) is int
            and _LOW < x < _HIGH
            and _LOW < y < _HIGH
            and _LOW < z < _HIGH
        ):
            if slice in (type(x), type(y), type(z)):
                self._set_box(*_box(x, y, z), value)
                return
            x, y, z = _coordinates(x, y, z)
        if type(value) is not int or not 0 <= value < self._known_ids:
            if isinstance(value, np.ndarray) and (value := value[()]) is np.ma.masked:
                return
            value = self._blocks.id_of(value)
            if value >= self._known_ids:
                self._known_ids = len(self._blocks)  # a registry only grows
        self._editor.set_voxel(x, y, z, value)

    def _set_box(self, lo: Voxel, hi: Voxel, shape: tuple[int, ...], value: Any) -> None:
        values, masked = self._values(value, shape, "the value"), checks.mask_of(value)
        ids = values if isinstance(values, int) else values.reshape(shape_of(lo, hi))
        if masked is None:
            self._editor.write([BoxWrite(lo, hi, ids)])
        elif not isinstance(ids, int):
            wanted = np.broadcast_to(~masked, shape).reshape(ids.shape)
            self._editor.write(masked_pieces((lo, hi), ids, wanted, self._shift), whole=True)

    def set_many(self, positions: Any, blocks: Any) -> None:
        masked = checks.masked_rows(positions)  # searching a long list takes time, so it is done once
        voxels = checks.filled_voxels(positions if masked is None else checks.filled(positions), "positions")
        values = self._values(blocks, (len(voxels),), "blocks", broadcast=False)
        ids = np.full(len(voxels), values, np.uint16) if isinstance(values, int) else values
        ids = checks.masked_like(ids, masked, checks.mask_of(blocks))
        if isinstance(ids, np.ma.MaskedArray):
            voxels, ids = voxels[~ids.mask], ids.compressed()
        if len(voxels):
            self._editor.write([PointWrite(voxels, ids)])

    def _values(self, value: Any, shape: tuple[int, ...], name: str, broadcast: bool = True) -> int | Ids:
        """One id, or a new array of ids of this shape. A masked entry gives air."""
        value = checks.filled(value, text="air")
        if not isinstance(value, np.ndarray | list | tuple | range):
            return self._blocks.id_of(value, name)
        try:
            array = np.asarray(value)
        except ValueError:
            raise ValueError(f"{name} has rows of different lengths") from None
        if array.dtype.kind in "UO" or array.ndim == 0:  # names, perhaps mixed with ids
            items = np.array(value, object)
            ids = [self._blocks.id_of(item, name) for item in items.flat]
            if array.ndim == 0:
                return ids[0]
            array = np.array(ids, np.uint16).reshape(items.shape)
        checked = checked_ids(self._blocks, array, name)
        try:
            if broadcast or checked.shape == shape:
                return np.array(np.broadcast_to(checked, shape), order="C")
        except ValueError:
            pass
        raise ValueError(f"{name} has shape {checked.shape}, which does not fit {shape}")


def _coordinates(x: Any, y: Any, z: Any) -> Voxel:
    if any(isinstance(index, list) or getattr(index, "ndim", 0) for index in (x, y, z)):
        raise TypeError("x, y and z must be integers or slices; world.set_many writes to many positions")
    return coordinate(x, "x"), coordinate(y, "y"), coordinate(z, "z")


def _three_indices(key: Any) -> tuple[Any, Any, Any]:
    """Accept any sequence of three, such as a row of an array."""
    try:
        if isinstance(key, str | bytes):
            raise TypeError
        x, y, z = key
    except (TypeError, ValueError):
        raise TypeError(f"a world takes three indices, as in world[x, y, z], not {key!r}") from None
    return x, y, z


def indexed_box(key: Any) -> tuple[Voxel, Voxel, tuple[int, ...]]:
    """`_box` for a key of three indices, any or all of which may be integers."""
    return _box(*_three_indices(key))


def _box(*indices: Any) -> tuple[Voxel, Voxel, tuple[int, ...]]:
    """The box that indices name, and its shape less the axes that had a single index."""
    lo, hi, shape = [], [], []
    for index, name in zip(indices, "xyz", strict=True):
        if type(index) is not slice:
            start = coordinate(index, name)
            stop = start + 1
        elif index.start is None or index.stop is None:
            raise ValueError(f"the {name} slice needs both ends, since the world has none")
        elif index.step not in (None, 1):
            raise ValueError(f"the {name} slice cannot have a step, but has {index.step!r}")
        else:
            start, stop = coordinate(index.start, name), coordinate(index.stop, name)
            if stop < start:
                raise ValueError(f"the {name} slice is inverted: {start}:{stop}")
            shape.append(stop - start)
        lo.append(start)
        hi.append(stop)
    low, high = (lo[0], lo[1], lo[2]), (hi[0], hi[1], hi[2])
    checks.box((0, 0, 0), [min(side, 2**30) for side in shape_of(low, high)], "the slice")
    return low, high, tuple(shape)
