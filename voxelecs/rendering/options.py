"""Everything that attaching a world may change, as options."""

from __future__ import annotations

import dataclasses
import difflib
from typing import Any

from panda3d.core import Shader

from voxelecs import checks


@dataclasses.dataclass(frozen=True, kw_only=True)
class RenderOptions:
    """The keyword arguments of ``world.attach``. Closing the world undoes what they change.

    Attributes:
        sky: Draw a sky with sun, moon, stars and clouds behind everything. Without it the window's
            background shows, and the fog takes that colour. Of several worlds, the first draws it.
        fog: Fade the terrain into the sky at the edge of the view, and tint the view inside liquids.
        fog_start: How many voxels from the camera the fog begins. With ``None`` there is a thin haze, which
            thickens near the end. `Sky` has this setting and the next two as well, and overrides them.
        fog_end: How many voxels from the camera it is complete; ``None`` for the edge of the view.
        liquid_visibility: How many voxels the camera sees inside a liquid.
        near_plane: Bring the camera's near plane in to this many voxels, if it is further, so that walls
            are not clipped at arm's length. ``None`` leaves it alone.
        far_plane: Push the camera's far plane out to the view distance, if it is nearer.
        shadows: Let the sun and the moon cast shadows. It needs shaders, and draws near chunks twice.
        shadow_distance: How far from the camera shadows reach, in voxels.
        shadow_size: The side of the shadow map, in pixels.
        sun_light: Light ``render`` with a directional and an ambient light that follow the day, for the
            game's own models. With `shadows`, the directional light carries the shadow map.
        planet_radius: For a planet centred on voxel (0, 0, 0), its radius in voxels. Up is then away from
            the centre, half the globe has night, and the sky thins into space.
        linear_output: Write linear colour, for a tone mapper or an sRGB framebuffer. ``None`` does so
            while simplepbr is running or the window is sRGB.
        shaders: ``False`` draws with baked vertex colours, as happens anyway where GLSL is missing.
        shader: The game's own shader, used for all five passes in place of the built-in ones. Smooth
            ground keeps its own.
        anisotropy: The degree of anisotropic texture filtering, 1 to 16. ``None`` is 8 on a graphics card
            and 1 on a software renderer.
        skip_back_faces: Send the driver only those faces of a chunk that can point towards a camera. It
            needs the built-in shaders.
    """

    sky: bool = True
    fog: bool = True
    fog_start: float | None = None
    fog_end: float | None = None
    liquid_visibility: float = 36.0
    near_plane: float | None = 0.1
    far_plane: bool = True
    shadows: bool = False
    shadow_distance: float = 80.0
    shadow_size: int = 2048
    sun_light: bool = False
    planet_radius: float | None = None
    linear_output: bool | None = None
    shaders: bool = True
    shader: Shader | None = None
    anisotropy: int | None = None
    skip_back_faces: bool = True

    def __post_init__(self) -> None:
        for name in ("sky", "fog", "far_plane", "shadows", "sun_light", "shaders", "skip_back_faces"):
            checks.flag(getattr(self, name), name)
        for name in ("fog_end", "near_plane", "planet_radius"):
            if getattr(self, name) is not None:
                checks.positive(getattr(self, name), name)
        if self.fog_start is not None:
            checks.number(self.fog_start, "fog_start", 0)
            if self.fog_end is not None and self.fog_start >= self.fog_end:
                raise ValueError(f"fog_start must be less than fog_end, {self.fog_end}, not {self.fog_start}")
        checks.positive(self.liquid_visibility, "liquid_visibility")
        checks.positive(self.shadow_distance, "shadow_distance")
        checks.integer(self.shadow_size, "shadow_size", 64, 8192)
        if self.linear_output is not None:
            checks.flag(self.linear_output, "linear_output")
        if self.anisotropy is not None:
            checks.integer(self.anisotropy, "anisotropy", 1, 16)
        if self.shader is not None and not isinstance(self.shader, Shader):
            raise TypeError(f"shader must be a Panda3D Shader, not {self.shader!r}")
        if self.shader is not None and not self.shaders:
            raise ValueError("shader cannot be used with shaders=False")


def checked_options(keywords: dict[str, Any]) -> RenderOptions:
    """Makes the options. An unknown name raises a ``TypeError`` that suggests the right one."""
    names = [field.name for field in dataclasses.fields(RenderOptions)]
    for keyword in keywords:
        if keyword not in names:
            choices = difflib.get_close_matches(keyword, names) or names
            raise TypeError(f"{keyword!r} is not an option of attach; try {', '.join(choices)}")
    return RenderOptions(**keywords)
