"""Keeps the flat tables in step with the registry, without changing what a running job reads."""

from __future__ import annotations

import copy
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.definition import Block
from voxelecs.blocks.shape_table import SHAPE_FIELDS, ShapeTable
from voxelecs.blocks.shapes import Shape, closed_sides
from voxelecs.blocks.texture_table import TextureTable

_MAGENTA = np.array([255, 0, 255, 255], np.uint8).view(np.uint32)[0]
_CROSS = Shape.cross()
_KIND_FLAGS = {"opaque": t.IS_OPAQUE, "liquid": t.IS_LIQUID}


class TableBuilder:
    """The arrays behind one registry's `BlockTables`. Main thread only.

    The per-id arrays take 3.5 MB, so they are copy-on-write: registries share each one until they need a
    different value in it.

    Attributes:
        has_smooth: Whether any block is smooth, or has been.
    """

    def __init__(self) -> None:
        self._arrays = dict(_initial_arrays())
        self._shared = set(self._arrays)  # the arrays that must be copied before a write
        self._shapes = _initial_shapes().copy()
        self._tables: t.BlockTables | None = None
        self.has_smooth = False
        self._handed_out = False  # whether a job may hold an array that is not in `_shared`

    def copy(self) -> TableBuilder:
        """An independent builder, which for now shares all the arrays."""
        self._shared = set(self._arrays)
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, (dict, set, ShapeTable)):
                setattr(twin, name, value.copy())
        return twin

    @property
    def shape_counts(self) -> tuple[int, int]:
        """How many shapes the tables have, and how many quads and boxes."""
        quad_start, box_start = self._shapes.arrays[:2]
        return len(quad_start) - 1, quad_start.item(-1) + box_start.item(-1)

    def detach(self) -> None:
        """Makes later writes go to new arrays, so that the tables that jobs hold stay as they are."""
        if self._handed_out:
            self._shared = set(self._arrays)
        self._tables, self._handed_out = None, False

    def write(self, block_id: int, block: Block, textures: TextureTable, first_state: int) -> None:
        """Sets a block's rows. `textures` must already have its row. If the id is in use, `detach` first."""
        shapes, known = self._shapes, self._shapes.arrays
        shape = closed = 0
        if block.shape is not None:
            see_through = block.blended or block.color[3] < 1 or textures.is_cut_out(block_id)
            shape = shapes.index_of(block.shape, see_through)
            closed = 0 if see_through else closed_sides(block.shape)
        collision = shape if block.collision is None else shapes.index_of_boxes(block.collision)
        if shapes.arrays is not known:
            if self._handed_out:  # older tables must never name a shape that their own arrays lack
                self._shared |= {"shape", "collision"}
            self._tables = None
        color, kind = textures.face_colors(block_id), t.KIND_NAMES.index(block.kind)
        if kind in (t.OPAQUE, t.FOLIAGE, t.MODEL) and not block.blended:
            color[:, 3] = 255
        flags = (
            _KIND_FLAGS.get(block.kind, 0)
            | t.EMITS * any(block.light)
            | t.IS_SOLID * block.solid
            | t.SWAYS * block.sway
            | t.IS_VISIBLE * (block.kind != "air")
            | t.FILTERS_LIGHT * bool(closed or any(block.absorb))
            | t.WATERLOGGED * (block.liquid is not None)
        )
        self._set("kind", block_id, kind)
        self._set("flags", block_id, flags)
        self._set("light", block_id, [*block.light])
        self._set("color", block_id, color.tolist())
        self._set("height", block_id, min(round(block.height * 256), 255))
        self._set("family", block_id, block_id if block.family is None else block.family)
        self._set("shape", block_id, shape)
        self._set("render_pass", block_id, t.TRANSPARENT - 1 if block.blended else max(kind - 1, 0))
        self._set("liquid", block_id, block_id if kind == t.LIQUID else block.liquid or 0)
        self._set("absorb", block_id, [*block.absorb])
        self._set("closed", block_id, closed)
        self._set("collision", block_id, collision)
        self._set("climbable", block_id, block.climbable)
        self._set("ground", block_id, [block.friction, block.speed])
        self._set("type", block_id, first_state)
        self._set("surface", block_id, _surface_of(block))
        self.has_smooth |= block.smooth

    @property
    def surface(self) -> NDArray[np.uint8]:
        """The current `BlockTables.surface`. Unlike `tables`, any thread may ask for it."""
        return self._arrays["surface"]

    def tables(self) -> t.BlockTables:
        """The current tables. Ask again after a write, which may have replaced an array."""
        if self._tables is None:
            self._tables = t.BlockTables(
                **self._arrays, **dict(zip(SHAPE_FIELDS, self._shapes.arrays, strict=True))
            )
        self._handed_out = True
        return self._tables

    def _set(self, name: str, block_id: int, value: Any) -> None:
        if name in self._shared:
            old = self._arrays[name][block_id].tolist()
            if old == value:
                return
            self._arrays[name] = self._arrays[name].copy()
            self._shared.remove(name)
            self._tables = None
        self._arrays[name][block_id] = value


def _surface_of(block: Block) -> int:
    if block.smooth:
        return t.SMOOTH
    if block.kind in ("air", "liquid"):
        return 0
    is_plant = block.shape is not None and not block.solid and (block.sway or block.shape == _CROSS)
    return t.PLANT if is_plant else t.RIGID


@cache
def _initial_arrays() -> dict[str, NDArray[Any]]:
    """The per-id fields of `BlockTables`: air, and an opaque magenta cube for every other id."""
    arrays: dict[str, NDArray[Any]] = {
        "kind": np.full(t.ID_COUNT, t.OPAQUE, np.uint8),
        "flags": np.full(t.ID_COUNT, t.IS_OPAQUE | t.IS_SOLID | t.IS_VISIBLE, np.uint8),
        "light": np.zeros((t.ID_COUNT, 3), np.uint8),
        "color": np.full((t.ID_COUNT, 6, 1), _MAGENTA, np.uint32).view(np.uint8),
        "height": np.full(t.ID_COUNT, 255, np.uint8),
        "family": np.arange(t.ID_COUNT, dtype=np.uint16),
        "shape": np.zeros(t.ID_COUNT, np.uint16),
        "render_pass": np.zeros(t.ID_COUNT, np.uint8),
        "liquid": np.zeros(t.ID_COUNT, np.uint16),
        "absorb": np.zeros((t.ID_COUNT, 3), np.uint8),
        "closed": np.zeros(t.ID_COUNT, np.uint8),
        "collision": np.zeros(t.ID_COUNT, np.uint16),
        "climbable": np.zeros(t.ID_COUNT, np.bool_),
        "ground": np.ones((t.ID_COUNT, 2), np.float32),
        "type": np.arange(t.ID_COUNT, dtype=np.uint16),
        "surface": np.full(t.ID_COUNT, t.RIGID, np.uint8),
    }
    arrays["kind"][0], arrays["flags"][0], arrays["color"][0], arrays["surface"][0] = t.AIR, 0, 0, 0
    return arrays


@cache
def _initial_shapes() -> ShapeTable:
    return ShapeTable()
