"""The sun and the open sky as Panda3D lights, and the shadow map's place around the camera."""

from __future__ import annotations

from panda3d.core import (
    AmbientLight,
    BitMask32,
    DirectionalLight,
    LPoint3,
    LVector3,
    NodePath,
    PandaNode,
)

from voxelecs.rendering.backend import Conditions
from voxelecs.rendering.options import RenderOptions
from voxelecs.rendering.sky import Color

SHADOW_CAMERA_MASK = BitMask32.bit(27)
_DEPTH = 3.0  # how many shadow distances towards the sun a caster may stand
_TURN_STEP = 0.004  # radians; shadow edges would crawl if the light turned a little every frame


class Sun:
    """The directional light, which is the moon by night.

    Attributes:
        light: Its node, under ``render``.
        casts_shadows: Whether it has a shadow map.
    """

    def __init__(self, render: NodePath[PandaNode], options: RenderOptions) -> None:
        self._render = render
        self._options = options
        self.casts_shadows = False
        self.light = render.attach_new_node(DirectionalLight("voxel-sun"))
        self._ambient = render.attach_new_node(AmbientLight("voxel-sky-light"))
        self._towards = LVector3.zero()
        self._reach = 0.0
        if options.sun_light:
            render.set_light(self.light)
            render.set_light(self._ambient)

    def cast_shadows(self, wanted: bool) -> None:
        """Drops the shadow map, which belongs to one window. If `wanted`, Panda3D makes another."""
        self.casts_shadows, light = wanted, self.light.node()
        light.set_shadow_caster(False)
        if wanted:
            light.set_shadow_caster(True, self._options.shadow_size, self._options.shadow_size)
            light.set_camera_mask(SHADOW_CAMERA_MASK)

    def apply(self, conditions: Conditions) -> None:
        direct, ambient = conditions.palette.direct, conditions.palette.ambient
        if conditions.linear:
            # Lights add up in linear space there, and a physically based shader divides by pi.
            total = _linear((direct[0] + ambient[0], direct[1] + ambient[1], direct[2] + ambient[2]))
            ambient = _linear(ambient)
            red, green, blue = (3.14 * (both - sky) for both, sky in zip(total, ambient, strict=True))
            direct = red, green, blue
        self.light.node().set_color((*direct, 1))
        self._ambient.node().set_color((*ambient, 1))

        towards = conditions.sun if conditions.sun.dot(conditions.up) >= 0 else -conditions.sun
        if (towards - self._towards).length() > _TURN_STEP:
            self._towards = towards
            self.light.look_at(self._render, self.light.get_pos() - towards, LVector3.up())
        reach = self._options.shadow_distance * conditions.unit
        if reach != self._reach and reach > 0:
            self._reach = reach
            lens = self.light.node().get_lens()
            lens.set_film_size(2 * reach, 2 * reach)
            lens.set_near_far(-_DEPTH * reach, reach)

    def follow(self, camera: NodePath[PandaNode]) -> None:
        """Centres the shadow map ahead of the camera, in whole texels so that edges do not shimmer."""
        if not self._reach:
            return
        placement = camera.get_mat(self._render)
        ahead = placement.xform_vec(LVector3.forward()).normalized() * (0.6 * self._reach)
        turn = self.light.get_quat()
        texel = 2 * self._reach / self._options.shadow_size
        x, y, z = (round(v / texel) * texel for v in turn.conjugate().xform(placement.get_row3(3) + ahead))
        self.light.set_pos(LPoint3(turn.xform((x, y, z))))

    def close(self) -> None:
        self.cast_shadows(False)
        for light in (self.light, self._ambient):
            if self._options.sun_light:
                self._render.clear_light(light)
            light.detach_node()


def _linear(color: Color) -> Color:
    return color[0] ** 2.2, color[1] ** 2.2, color[2] ** 2.2
