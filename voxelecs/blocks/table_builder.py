"""Keeps the flat tables in step with the registry, without changing what a running job reads."""

from __future__ import annotations

import copy
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.definition import Block
from voxelecs.blocks.shape_table import ShapeTable
from voxelecs.blocks.shapes import Shape
from voxelecs.blocks.texture_table import TextureTable

_MAGENTA = np.array([255, 0, 255, 255], np.uint8).view(np.uint32)[0]
_KIND_FLAGS = {"opaque": t.IS_OPAQUE, "liquid": t.IS_LIQUID}


class TableBuilder:
    """The arrays behind one registry's `BlockTables`. Main thread only.

    The per-id arrays take 2 MB, so they are copy-on-write: registries share each one until they need a
    different value in it.
    """

    def __init__(self) -> None:
        self._arrays = dict(_initial_arrays())
        self._shared = set(self._arrays)  # the arrays that must be copied before a write
        self._shapes = _initial_shapes().copy()
        self._tables: t.BlockTables | None = None
        self._handed_out = False  # whether a job may hold an array that is not in `_shared`

    def copy(self) -> TableBuilder:
        """An independent builder, which for now shares all the arrays."""
        self._shared = set(self._arrays)
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, (dict, set, ShapeTable)):
                setattr(twin, name, value.copy())
        return twin

    def detach(self) -> None:
        """Makes later writes go to new arrays, so that the tables that jobs hold stay as they are."""
        if self._handed_out:
            self._shared = set(self._arrays)
        self._tables, self._handed_out = None, False

    def write(self, block_id: int, block: Block, textures: TextureTable) -> None:
        """Sets a block's rows. `textures` must already have its row. If the id is in use, `detach` first."""
        shape = 0
        if block.shape is not None:
            shape = self._index_of_shape(block.shape, block.color[3] < 1 or textures.is_cut_out(block_id))
        color = textures.face_colors(block_id)
        if block.kind in ("opaque", "foliage", "model"):
            color[:, 3] = 255
        flags = (
            _KIND_FLAGS.get(block.kind, 0)
            | t.EMITS * any(block.light)
            | t.IS_SOLID * block.solid
            | t.SWAYS * block.sway
            | t.IS_VISIBLE * (block.kind != "air")
        )
        self._set("kind", block_id, t.KIND_NAMES.index(block.kind))
        self._set("flags", block_id, flags)
        self._set("light", block_id, block.light)
        self._set("color", block_id, color)
        self._set("height", block_id, min(round(block.height * 256), 255))
        self._set("family", block_id, block_id if block.family is None else block.family)
        self._set("shape", block_id, shape)

    def tables(self) -> t.BlockTables:
        """The current tables. Ask again after a write, which may have replaced an array."""
        if self._tables is None:
            self._tables = t.BlockTables(*self._arrays.values(), *self._shapes.arrays)
        self._handed_out = True
        return self._tables

    def _set(self, name: str, block_id: int, value: ArrayLike) -> None:
        if name in self._shared:
            if np.array_equal(self._arrays[name][block_id], value):
                return
            self._arrays[name] = self._arrays[name].copy()
            self._shared.remove(name)
            self._tables = None
        self._arrays[name][block_id] = value

    def _index_of_shape(self, shape: Shape, cut_out: bool) -> int:
        arrays = self._shapes.arrays
        index = self._shapes.index_of(shape, cut_out)
        if self._shapes.arrays is not arrays:
            if self._handed_out:  # older tables must never name a shape that their own arrays lack
                self._shared.add("shape")
            self._tables = None
        return index


@cache
def _initial_arrays() -> dict[str, NDArray[Any]]:
    """The per-id fields of `BlockTables`, in order: air, and an opaque magenta cube for every other id."""
    arrays: dict[str, NDArray[Any]] = {
        "kind": np.full(t.ID_COUNT, t.OPAQUE, np.uint8),
        "flags": np.full(t.ID_COUNT, t.IS_OPAQUE | t.IS_SOLID | t.IS_VISIBLE, np.uint8),
        "light": np.zeros((t.ID_COUNT, 3), np.uint8),
        "color": np.full((t.ID_COUNT, 6, 1), _MAGENTA, np.uint32).view(np.uint8),
        "height": np.full(t.ID_COUNT, 255, np.uint8),
        "family": np.arange(t.ID_COUNT, dtype=np.uint16),
        "shape": np.zeros(t.ID_COUNT, np.uint16),
    }
    arrays["kind"][0], arrays["flags"][0], arrays["color"][0] = t.AIR, 0, 0
    return arrays


@cache
def _initial_shapes() -> ShapeTable:
    return ShapeTable()
