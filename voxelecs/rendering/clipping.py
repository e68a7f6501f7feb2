"""The game's clip planes, for drivers on which Panda3D does not apply them."""

from __future__ import annotations

from typing import Any

from panda3d.core import ClipPlaneAttrib, LMatrix4d, LPlaned, NodePath, PlaneNode

Planes = tuple[tuple[float, float, float, float], ...]  # (a, b, c, d) keeps ax + by + cz + d >= 0


def clip_planes(node: NodePath[Any], camera: NodePath[Any], render: NodePath[Any]) -> Planes:
    """The planes that cut a node as a camera draws it, in the scene."""
    attrib: Any = camera.node().get_initial_state().compose(node.get_net_state()).get_attrib(ClipPlaneAttrib)
    if attrib is None:
        return ()
    return tuple(
        tuple(plane.node().get_plane() * plane.get_mat(render))
        for plane in attrib.get_on_planes()
        if plane.node().get_clip_effect() & PlaneNode.CE_visible
    )


def in_voxels(planes: Planes, to_scene: LMatrix4d, origin: tuple[int, int, int]) -> Planes:
    """Planes of the scene in a world's voxel coordinates. `to_scene` takes voxels from `origin` there."""
    result = []
    for plane in planes:
        a, b, c, d = (to_scene.get_row(row).dot(LPlaned(*plane)) for row in range(4))
        result.append((a, b, c, d - a * origin[0] - b * origin[1] - c * origin[2]))
    return tuple(result)
