"""`MovingMeshes`: meshes that are drawn like the terrain, under nodes that move and turn."""

from __future__ import annotations

from time import perf_counter

import numpy as np
from panda3d.core import GeomNode, LPoint3, LVecBase4, NodePath, PandaNode, ShaderAttrib

from voxelecs.checks import Point, Voxel
from voxelecs.meshing.mesh import Mesh
from voxelecs.rendering.back_faces.needs import EVERYTHING
from voxelecs.rendering.backend import OVERRIDE, RenderBackend
from voxelecs.rendering.blending.geoms import BlendedGeoms
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.playback import VARIANT_PERIOD
from voxelecs.rendering.shaded.backend import PINNED_CORNER


class MovingMeshes:
    """Main thread only. A mesh is known by its node, which stays when the way of drawing changes."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._backend: RenderBackend
        self._meshes: dict[NodePath[PandaNode], tuple[Mesh, Voxel]] = {}
        self._built: dict[NodePath[PandaNode], GeomNode] = {}
        # Those with blended quads, longest unsorted first, with the box of the eyes that their order suits.
        self._blended: dict[NodePath[PandaNode], tuple[BlendedGeoms, list[list[float]]]] = {}

    def add(self, mesh: Mesh, corner: Voxel) -> NodePath[PandaNode]:
        """A node in voxels from the mesh's corner. Random textures are chosen as if that were at `corner`."""
        path: NodePath[PandaNode] = NodePath("moving mesh")
        self._meshes[path] = mesh, corner
        self._build(path)
        return path

    def remove(self, path: NodePath[PandaNode]) -> None:
        if self._meshes.pop(path, None) is not None:
            self._backend.forget(self._built.pop(path))
            self._blended.pop(path, None)
        path.detach_node()

    def use(self, backend: RenderBackend) -> None:
        """Builds every mesh again, for a new way of drawing."""
        self._backend = backend
        self._blended.clear()
        for path in self._meshes:
            path.node().remove_all_children()
            self._build(path)

    def clear(self) -> None:
        for path in list(self._meshes):
            self.remove(path)

    @property
    def has_blended(self) -> bool:
        return bool(self._blended)

    def sort(self, eye: Point, deadline: float) -> None:
        """Puts blended quads in order for an eye in voxels: one mesh's, and more until the deadline."""
        seen_from = LPoint3(*(part - start for part, start in zip(eye, self._frame.origin, strict=True)))
        for path, (geoms, (lo, hi)) in list(self._blended.items()):
            local = path.get_relative_point(self._frame.space, seen_from)
            if not all(a < part < b for a, part, b in zip(lo, local, hi, strict=True)):
                del self._blended[path]
                self._blended[path] = geoms, geoms.sort(np.array(local, np.float64)).tolist()
                if perf_counter() >= deadline:
                    return

    def _build(self, path: NodePath[PandaNode]) -> None:
        (mesh, corner), backend = self._meshes[path], self._backend
        self._built[path], geoms, grouped = backend.build(mesh, corner, 1)
        for geom in grouped:
            geom.draw(EVERYTHING)
        drawn = path.attach_new_node(self._built[path])
        if backend.name != "baked":
            x, y, z = (part % VARIANT_PERIOD for part in corner)
            drawn.set_attrib(
                ShaderAttrib.make().set_shader_input(PINNED_CORNER, LVecBase4(x, y, z, 1)), OVERRIDE
            )
        if geoms is not None and geoms.quads is not None:
            self._blended[path] = geoms, geoms.sort(np.zeros(3)).tolist()
