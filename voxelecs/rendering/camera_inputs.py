"""Works out the `Conditions` in which one camera draws a world."""

from __future__ import annotations

import math
from typing import NamedTuple

from panda3d.core import CS_zup_right, LMatrix4, LPoint3, LVector3, get_default_coordinate_system

from voxelecs.rendering.backend import Conditions, Liquid
from voxelecs.rendering.cameras import View
from voxelecs.rendering.clipping import Planes
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.options import RenderOptions
from voxelecs.rendering.sky import Sky

_LATEST_FOG_START = 0.99  # of its end
_GLOWING_VISIBILITY = 0.05  # of the usual, in a liquid that is opaque and gives the most light, such as lava


class CameraInputs(NamedTuple):
    """What one camera's conditions depend on, beside the sky and the frame. It is cheap to make and compare.

    Attributes:
        view: The camera, and how it draws.
        liquid: The liquid that it is in.
        distance: How many voxels away the terrain ends.
        detail_distance: How many voxels away chunks may be simplified, or None.
        has_viewer: Whether that distance is its own, and not the main camera's.
        planes: The game's clip planes, if the driver does not apply them.
        position: Where it is in the scene, on a planet.
        has_sky: Whether any world draws a sky.
        draws_sky: Whether this one does.
    """

    view: View
    liquid: Liquid | None
    distance: float
    detail_distance: float | None
    has_viewer: bool
    planes: Planes
    position: LPoint3 | None
    has_sky: bool
    draws_sky: bool

    def conditions(self, sky: Sky, frame: Frame, options: RenderOptions) -> Conditions:
        unit, from_z_up = frame.unit, LMatrix4.convert_mat(CS_zup_right, get_default_coordinate_system())
        sun, up = LVector3(from_z_up.xform_vec(sky.sun_direction)), LVector3(from_z_up.get_row3(2))
        planet = None
        if options.planet_radius and self.position is not None:
            planet = LPoint3(*frame.to_scene((0, 0, 0))), options.planet_radius * unit
            outwards = self.position - planet[0]
            up = outwards if outwards.normalize() else up
        fog_end = (sky.fog_end or options.fog_end or self.distance) * unit * options.fog
        fog_start = options.fog_start if sky.fog_start is None else sky.fog_start
        visibility = (sky.liquid_visibility or options.liquid_visibility) * unit
        if self.liquid is not None:
            visibility *= _GLOWING_VISIBILITY ** (self.liquid.glow * self.liquid.alpha)
        return Conditions(
            view=self.view,
            sky=sky,
            palette=sky.palette(sun.dot(up)),
            sun=sun,
            up=up,
            to_voxel=frame.inverse(),
            origin=frame.origin,
            unit=unit,
            fog_start=None if fog_start is None else min(fog_start * unit, _LATEST_FOG_START * fog_end),
            fog_end=fog_end,
            detail_end=math.inf
            if self.detail_distance is None
            else self.detail_distance * self.view.zoom * unit,
            backdrop=None if self.has_sky else self.view.background,
            liquid=self.liquid,
            visibility=visibility,
            planet=planet,
            has_sky=self.has_sky,
            draws_sky=self.draws_sky,
            linear=self.view.linear if options.linear_output is None else options.linear_output,
            planes=self.planes,
        )
