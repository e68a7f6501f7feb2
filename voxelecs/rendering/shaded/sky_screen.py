"""The sky: one quad that fills the view, behind everything."""

from __future__ import annotations

from functools import cache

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
    Texture,
)

from voxelecs.blocks.painting import speckle
from voxelecs.rendering.geometry import quads, vertex_data, vertex_format
from voxelecs.rendering.images import new_texture
from voxelecs.rendering.sun import SHADOW_CAMERA_MASK

_CLOUD_SIDE = 256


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
    sky.set_attrib(shader.set_shader_input("voxel_clouds", _clouds()), override)
    sky.set_bin("background", 0)
    sky.set_depth_write(False)
    sky.set_depth_test(False)
    sky.set_two_sided(True)
    sky.hide(SHADOW_CAMERA_MASK)
    return sky


@cache
def _clouds() -> Texture:
    """Tileable fractal noise: white noise with its high frequencies turned down."""
    side = _CLOUD_SIDE
    frequency = np.hypot(np.fft.fftfreq(side, 1 / side)[:, None], np.fft.rfftfreq(side, 1 / side))
    field = np.fft.irfft2(np.fft.rfft2(speckle(3, (side, side)) - 0.5) * (frequency**2 + 30) ** -0.95)
    field = np.clip(0.5 + (field - field.mean()) / (6 * field.std()), 0, 1)
    texture = new_texture("clouds", smooth=True)
    texture.setup_2d_texture(side, side, Texture.T_unsigned_byte, Texture.F_rgba8)
    texture.set_ram_image(np.repeat((field * 255).astype(np.uint8), 4))  # type: ignore[call-overload]
    return texture
