"""The sky: one quad that fills the view, behind everything."""

from __future__ import annotations

import numpy as np
from panda3d.core import (
    BitMask32,
    Geom,
    GeomNode,
    ModelNode,
    NodePath,
    OmniBoundingVolume,
    PandaNode,
    ShaderAttrib,
)

from voxelecs.rendering.geometry import quads, vertex_data, vertex_format
from voxelecs.rendering.sun import SHADOW_CAMERA_MASK


def sky_screen(shader: ShaderAttrib, override: int) -> NodePath[PandaNode]:
    """A node that draws the sky for any camera, wherever it is parented."""
    layout = vertex_format([("screen_corner", 2, Geom.NT_float32, Geom.C_other)])
    geom = quads(vertex_data(layout, np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32)), 0, 1)
    geom.set_bounds(OmniBoundingVolume())
    node = GeomNode("screen")
    node.add_geom(geom)
    node.set_into_collide_mask(BitMask32.all_off())
    holder = ModelNode("voxel-sky")
    holder.set_preserve_transform(ModelNode.PT_no_touch)
    holder.add_child(node)
    holder.set_final(True)
    sky: NodePath[PandaNode] = NodePath(holder)
    sky.set_attrib(shader, override)
    sky.set_bin("background", 0)
    sky.set_depth_write(False)
    sky.set_depth_test(False)
    sky.set_two_sided(True)
    sky.set_clip_plane_off(override)
    sky.hide(SHADOW_CAMERA_MASK)
    return sky
