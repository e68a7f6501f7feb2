"""Unlit lines and faces that are drawn on the terrain's surface."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    BitMask32,
    CullBinManager,
    DepthOffsetAttrib,
    Geom,
    GeomLines,
    GeomNode,
    NodePath,
    SamplerState,
    Texture,
    TransformState,
    TransparencyAttrib,
)

from voxelecs.blocks.images import Pixels
from voxelecs.checks import Voxel
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.geometry import quads, vertex_data, vertex_format
from voxelecs.rendering.images import fitted, new_texture, side_for
from voxelecs.rendering.sun import SHADOW_CAMERA_MASK

DECAL_BIN = "voxelecs-decal"
_BIN_SORT = 22  # after the opaque bin and before the liquids, so that water and glass are drawn over it
_OVERRIDE = 3  # above what a game, or simplepbr, forces on all of render
_POLYGON_OFFSET = 2
# A polygon offset does not move lines, and on a deep depth buffer it is smaller than a vertex's rounding.
# Ending the depth range this early brings everything a few steps of a 24-bit buffer nearer.
_DEPTH_RANGE = 1 - 8 / 2**24
_LINE_PIXELS = 2

_POINT = ("vertex", 3, Geom.NT_float32, Geom.C_point)
_LINE_LAYOUT = vertex_format([_POINT])
_FACE_LAYOUT = vertex_format([_POINT, ("texcoord", 2, Geom.NT_float32, Geom.C_texcoord)])


class Decal:
    """Geometry within one voxel. It hangs from the frame's root, so it has none of the terrain's state.

    Attributes:
        node: Its node, whose coordinates are voxels from the voxel's corner.
    """

    def __init__(self, frame: Frame, name: str) -> None:
        self._frame = frame
        node = self.node = frame.root.attach_new_node(name)
        for switch_off in (node.set_light_off, node.set_material_off, node.set_fog_off, node.set_shader_off):
            switch_off(_OVERRIDE)
        node.set_clip_plane_off(_OVERRIDE)  # the top of a block at the cut-away height is above that plane
        node.set_transparency(TransparencyAttrib.M_alpha)
        node.set_depth_write(False)
        node.set_attrib(DepthOffsetAttrib.make(_POLYGON_OFFSET, 0, _DEPTH_RANGE))
        node.hide(SHADOW_CAMERA_MASK)

    def place(self, voxel: Voxel) -> None:
        """Call it again when the floating origin has moved."""
        frame = self._frame
        x, y, z = (here - origin for here, origin in zip(voxel, frame.origin, strict=True))
        self.node.set_transform(frame.space.get_transform().compose(TransformState.make_pos((x, y, z))))

    def clear(self) -> None:
        self.node.node().remove_all_children()

    def draw_after_blended(self, after: bool) -> None:
        """Choose whether it is drawn over water and glass, as it must be if it lies on them."""
        bins = CullBinManager.get_global_ptr()
        if bins.find_bin(DECAL_BIN) < 0:
            bins.add_bin(DECAL_BIN, CullBinManager.BT_back_to_front, _BIN_SORT)
        self.node.set_bin("fixed" if after else DECAL_BIN, 0)

    def add_lines(self, ends: NDArray[np.float32], color: tuple[float, float, float, float]) -> None:
        """`ends` is (N, 2, 3)."""
        lines = GeomLines(Geom.UH_static)
        lines.add_consecutive_vertices(0, 2 * len(ends))
        geom = Geom(vertex_data(_LINE_LAYOUT, ends))
        geom.add_primitive(lines)
        part = self._add("outline", geom)
        part.set_color(color)
        part.set_texture_off()
        part.set_render_mode_thickness(_LINE_PIXELS)

    def add_faces(self, corners: NDArray[np.float32], image: Pixels) -> None:
        """`corners` is (N, 4, 5): x, y, z, u and v, counter-clockwise from outside."""
        side, texture = side_for(image), new_texture("decal", smooth=False)
        texture.set_minfilter(SamplerState.FT_linear_mipmap_linear)
        texture.set_wrap_u(SamplerState.WM_clamp)
        texture.set_wrap_v(SamplerState.WM_clamp)
        texture.setup_2d_texture(side, side, Texture.T_unsigned_byte, Texture.F_rgba)
        texture.set_ram_image(fitted(image, side))
        part = self._add("faces", quads(vertex_data(_FACE_LAYOUT, corners), 0, len(corners)))
        part.set_color(1, 1, 1, 1)
        part.set_texture(texture)

    def close(self) -> None:
        self.clear()
        self.node.detach_node()

    def _add(self, name: str, geom: Geom) -> NodePath[Any]:
        node = GeomNode(name)
        node.add_geom(geom)
        node.set_into_collide_mask(BitMask32.all_off())
        return self.node.attach_new_node(node)
