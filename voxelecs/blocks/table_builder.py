"""Keeps the flat tables in step with the registry, without changing what a running job reads."""

from __future__ import annotations

import copy
from functools import cache, lru_cache

import numpy as np

from voxelecs.blocks import tables as t
from voxelecs.blocks.definition import Block
from voxelecs.blocks.shapes import Shape, side_masks
from voxelecs.blocks.texture_table import TextureTable

_PER_ID = ("kind", "flags", "light", "color", "height", "family", "shape")
_MAGENTA = np.array([255, 0, 255, 255], np.uint8).view(np.uint32)[0]
_KIND_FLAGS = {"opaque": t.IS_OPAQUE, "liquid": t.IS_LIQUID}


class TableBuilder:
    """The arrays behind one registry's `BlockTables`. Main thread only."""

    def __init__(self) -> None:
        self.kind = np.full(t.ID_COUNT, t.OPAQUE, np.uint8)
        self.flags = np.full(t.ID_COUNT, t.IS_OPAQUE | t.IS_SOLID | t.IS_VISIBLE, np.uint8)
        self.light = np.zeros((t.ID_COUNT, 3), np.uint8)
        self.color = np.full((t.ID_COUNT, 6, 1), _MAGENTA, np.uint32).view(np.uint8)
        self.height = np.full(t.ID_COUNT, 255, np.uint8)
        self.family = np.arange(t.ID_COUNT, dtype=np.uint16)
        self.shape = np.zeros(t.ID_COUNT, np.uint16)
        self._shape_index = {(_cube(), False): 0}
        self._tables: t.BlockTables | None = None

    def copy(self) -> TableBuilder:
        self.detach()
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, (np.ndarray, list, dict)):
                setattr(twin, name, value.copy())
        return twin

    def detach(self) -> None:
        """Leaves the present arrays to the jobs that hold them, so that a row in use can be rewritten."""
        if self._tables is not None:
            for name in _PER_ID:
                setattr(self, name, getattr(self, name).copy())
            self._tables = None

    def write(self, block_id: int, block: Block, textures: TextureTable) -> None:
        """Sets a block's rows. `textures` must already have its row."""
        if block.shape is not None:
            cut_out = block.color[3] < 1 or textures.is_cut_out(block_id)
            index = self._index_of_shape(block.shape, cut_out)
            self.shape[block_id] = index
        self.kind[block_id] = t.KIND_NAMES.index(block.kind)
        self.flags[block_id] = (
            _KIND_FLAGS.get(block.kind, 0)
            | t.EMITS * any(block.light)
            | t.IS_SOLID * block.solid
            | t.SWAYS * block.sway
            | t.IS_VISIBLE * (block.kind != "air")
        )
        self.light[block_id] = block.light
        self.height[block_id] = min(round(block.height * 256), 255)
        self.family[block_id] = block_id if block.family is None else block.family
        self.color[block_id] = textures.face_colors(block_id)
        if block.kind in ("opaque", "foliage", "model"):
            self.color[block_id, :, 3] = 255

    def tables(self) -> t.BlockTables:
        if self._tables is None:
            self._tables = t.BlockTables(
                *(getattr(self, name) for name in _PER_ID), *_shape_arrays(tuple(self._shape_index))
            )
        return self._tables

    def _index_of_shape(self, shape: Shape, cut_out: bool) -> int:
        if (shape, cut_out) not in self._shape_index:
            self.detach()  # older tables must never name a shape that their own arrays lack
            self._shape_index[shape, cut_out] = len(self._shape_index)
        return self._shape_index[shape, cut_out]


@cache
def _cube() -> Shape:
    return Shape.cube()


@lru_cache(maxsize=4)
def _shape_arrays(shapes: tuple[tuple[Shape, bool], ...]) -> tuple[np.typing.NDArray[np.generic], ...]:
    """The fields of `BlockTables` from ``quad_start`` on."""
    return (
        np.cumsum([0] + [len(shape.quads) for shape, _ in shapes], dtype=np.int32),
        np.cumsum([0] + [len(shape.boxes) for shape, _ in shapes], dtype=np.int32),
        np.stack([side_masks(shape)[2] * np.uint64(not cut_out) for shape, cut_out in shapes]),
        np.concatenate([shape.quads for shape, _ in shapes]),
        np.concatenate([shape.faces for shape, _ in shapes]),
        np.concatenate([side_masks(shape)[0] for shape, _ in shapes]),
        np.concatenate([side_masks(shape)[1] for shape, _ in shapes]),
        np.ascontiguousarray(np.concatenate([shape.boxes for shape, _ in shapes])),
    )
