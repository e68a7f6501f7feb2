"""`Look`: the nodes that draw a piece, and when each takes the place of a chunk's faces."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import LMatrix4, LPoint3, ModelNode, NodePath

from voxelecs import Mesh, RawVoxels, ScenePresenter, VoxelWorld
from voxelecs.blocks.tables import EMITS, IS_OPAQUE, IS_SOLID
from voxelecs.checks import Point, Voxel
from voxelecs.features.debris.contents import AIR, Contents
from voxelecs.features.debris.meshes import relit
from voxelecs.features.debris.swaps import PendingSwap
from voxelecs.storage.boxes import moved

_DAYLIGHT = (15, 0, 0, 0)
_PROBES = 4  # voxels of a piece at which the light around it is measured


class Look:
    """A piece is drawn in parts, one for each chunk that it came from or is going to.

    A part shows exactly while its chunk's mesh does not have its blocks, so the picture is whole even if
    the chunks of one edit reach the scene in different frames.

    Attributes:
        node: The parts' parent, at `center`.
        has_meshes: Whether it has been given any.
        is_cut_out: Whether they came from `take`.
        appearing: The chunks that still draw the piece where it broke loose.
        landing: Those that do not yet draw it where it has become voxels again.
    """

    def __init__(self, world: VoxelWorld, contents: Contents, center: Point) -> None:
        self._world, self._voxels = world, world.resource(RawVoxels)
        self._presenter = world.resource(ScenePresenter)
        self.node: NodePath[Any] = self._presenter.frame.space.attach_new_node(ModelNode("piece"))
        self.node.node().set_preserve_transform(ModelNode.PT_no_touch)
        self._contents, self._center = contents, center
        self._meshes: Mapping[Voxel, Mesh] = {}
        self._parts: dict[Voxel, Any] = {}
        self.has_meshes = self.is_cut_out = False
        self.appearing = PendingSwap(world, ())
        self.landing: PendingSwap | None = None
        # The light around the piece: when its meshes were made, and as they are drawn now.
        self._light_then: tuple[int, ...] | None = _DAYLIGHT
        self._light_now: tuple[int, ...] | None = None

    @property
    def is_waiting(self) -> bool:
        return bool(self.appearing.waiting or (self.landing and self.landing.waiting))

    def take(self, meshes: Mapping[Voxel, Mesh]) -> None:
        """Draw quads that were cut out of the chunks, with the light that they had."""
        self._meshes, self.has_meshes, self._light_then = meshes, True, None
        self.is_cut_out = True
        self._build()

    def mesh(self) -> None:
        """Draw the piece with sky light on all sides, until `relight` says otherwise."""
        contents = self._contents
        if contents.magnitudes is None:
            meshes = self._voxels.mesh_array(contents.array(), contents.origin)
        else:
            ids, corner = np.pad(contents.array(), AIR), moved(contents.origin, (-AIR, -AIR, -AIR))
            meshes = self._voxels.mesh_array(ids, corner, contents.padded_magnitudes())
        self._meshes, self.has_meshes, self._light_then = meshes, True, _DAYLIGHT
        self.is_cut_out = False
        self._build()

    def relight(self, pose: LMatrix4, origin: Voxel) -> None:
        """Follow the light around the piece. Every vertex changes by as much as that does."""
        if self._light_then is None:
            home = self._contents.origin
            self._light_then = self._light_at(LMatrix4.translate_mat(*self._center), home)
        before, self._light_now = self._change(), self._light_at(pose, origin) or self._light_now
        if self._change() != before:
            self._build()

    def land(self, contents: Contents, swap: PendingSwap) -> None:
        """Draw these blocks, in their place in the grid, for as long as their chunks do not."""
        self._contents, self._center, self.landing = contents, (0.0, 0.0, 0.0), swap
        self.node.clear_transform()
        self._presenter.frame.anchor(self.node, contents.origin)
        if self._presenter.is_attached and swap.waiting:
            self.mesh()

    def follow_chunks(self) -> None:
        """Show and hide the parts whose chunks have swapped."""
        has_appeared = self.appearing.update()
        if (self.landing is not None and self.landing.update()) or has_appeared:
            self._set_visibility()

    def close(self) -> None:
        self._meshes = {}
        self._build()
        if self.landing is not None:
            self._presenter.frame.release(self.node)
        self.node.detach_node()

    @cached_property
    def _probes(self) -> list[LPoint3]:
        cells, is_solid = self._contents.cells, self._flags() & IS_SOLID != 0
        solid = cells[is_solid] if is_solid.any() else cells
        chosen = solid[np.linspace(0, len(solid) - 1, _PROBES).astype(np.int64)]
        return [LPoint3(*each) for each in (chosen + 0.5 - self._center).tolist()]

    @cached_property
    def _has_lamps(self) -> bool:
        return bool((self._flags() & EMITS).any())

    def _flags(self) -> NDArray[np.uint8]:
        return self._world.blocks.tables.flags[self._contents.ids]

    def _build(self) -> None:
        size, change, colors = self._world.chunk_size, self._change(), self._world.blocks.tables.color
        for part in self._parts.values():
            self._presenter.remove_moving(part)
        self._parts = {}
        for (x, y, z), mesh in self._meshes.items():
            corner = x * size, y * size, z * size
            part = self._parts[x, y, z] = self._presenter.add_moving(relit(mesh, change, colors), corner)
            part.reparent_to(self.node)
            part.set_pos(*np.subtract(corner, self._contents.origin) - self._center)
        self._set_visibility()

    def _set_visibility(self) -> None:
        for coord, part in self._parts.items():
            has_landed = self.landing is not None and coord not in self.landing.waiting
            if has_landed or coord in self.appearing.waiting:
                part.hide()
            else:
                part.show()

    def _change(self) -> tuple[int, ...]:
        if self._light_then is None or self._light_now is None:
            return 0, 0, 0, 0
        sky, *lamps = (now - then for now, then in zip(self._light_now, self._light_then, strict=True))
        return sky, *(max(level, 0) if self._has_lamps else level for level in lamps)

    def _light_at(self, pose: LMatrix4, origin: Voxel) -> tuple[int, ...] | None:
        """The mean over the probes that are not buried; None if that would take loading a chunk."""
        levels = []
        for x, y, z in map(pose.xform_point, self._probes):
            voxel = origin[0] + math.floor(x), origin[1] + math.floor(y), origin[2] + math.floor(z)
            if (light := self._voxels.peek_light(voxel)) is None:
                return None
            if not self._world.blocks.tables.flags[self._world.peek(*voxel) or 0] & IS_OPAQUE:
                levels.append(light)
        return tuple(round(sum(channel) / len(levels)) for channel in zip(*levels, strict=True)) or None
