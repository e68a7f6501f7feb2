"""The array of vectors that tells shaders about their surroundings. glsl/world.glsl names its rows."""

from __future__ import annotations

import math

import numpy as np
from panda3d.core import PTA_LVecBase4f

from voxelecs.rendering.backend import Conditions
from voxelecs.rendering.clipping import Planes
from voxelecs.rendering.options import RenderOptions
from voxelecs.rendering.playback import VARIANT_PERIOD, cycle_share

ROWS = 25  # a game's own shader declares this many, so further values are in a second array
EXTRA_ROWS = 5
MAX_PLANES = 8
_WAVE_PERIOD = 60.0  # seconds; every wave fits it a whole number of times
_FLOW_PERIOD = 1024.0  # seconds in which every flow moves a multiple of 16 voxels, the period of its ripples
_CLOUD_PERIOD = 2400.0
_VARIATION_PERIOD = 250  # voxels; a period that chunks do not share is harder to spot


class Uniforms:
    """Written in place: setting a shader input would make Panda3D rebuild every chunk's state.

    Attributes:
        array: The value of the ``voxel_world`` input.
        extras: The value of ``voxel_extras``.
        planes: The value of ``voxel_clip_planes``. Unused rows are zero, which clips nothing.
    """

    def __init__(self) -> None:
        self.array = PTA_LVecBase4f.empty_array(ROWS)
        self._values = np.frombuffer(self.array, np.float32)  # type: ignore[call-overload]
        self._values[:] = 0
        self.extras = PTA_LVecBase4f.empty_array(EXTRA_ROWS)
        self._extras = np.frombuffer(self.extras, np.float32)  # type: ignore[call-overload]
        self._extras[:] = 0
        self.planes = PTA_LVecBase4f.empty_array(MAX_PLANES)
        self._sent_planes: Planes | None = None

    def set_time(self, seconds: float) -> None:
        self._values[0] = seconds % _WAVE_PERIOD / _WAVE_PERIOD * math.tau
        self._values[1] = seconds % _CLOUD_PERIOD / _CLOUD_PERIOD
        self._extras[0] = cycle_share(seconds)
        self._extras[1] = seconds % _FLOW_PERIOD

    def set_sizes(self, layer_side: int, table_rows: int, sequence_rows: int, options: RenderOptions) -> None:
        self._extras[2] = sequence_rows
        self._values[4:8] = layer_side, table_rows, 1 / options.shadow_size, options.shadow_distance

    def set_conditions(self, now: Conditions) -> None:
        sky, palette = now.sky, now.palette
        centre, radius = now.planet or ((0, 0, 0), 0)
        self._values[2:4] = now.view.pixel, now.linear
        if now.planes != self._sent_planes:
            self._sent_planes = now.planes
            for row in range(MAX_PLANES):
                self.planes[row] = now.planes[row] if row < len(now.planes) else (0, 0, 0, 0)
        backdrop = [max(part, 0) ** (1 / 2.2 if now.linear else 1) for part in now.backdrop or (0, 0, 0)]
        x, y, z = now.origin
        voxel_x, voxel_y, voxel_z = map(now.to_voxel.get_col, range(3))
        across, along = (voxel_x + voxel_z) / _VARIATION_PERIOD, (voxel_y - voxel_z) / _VARIATION_PERIOD
        across[3] = (across[3] + (x + z) / _VARIATION_PERIOD) % 1
        along[3] = (along[3] + (y - z) / _VARIATION_PERIOD) % 1
        self._values[8:52] = (
            *now.sun, now.unit,
            *now.up, now.fog_end,
            *palette.zenith, sky.clouds,
            *palette.horizon, sky.cave_light,
            *palette.direct, now.view.facing is not None,
            *palette.ambient, 0,
            *backdrop, now.backdrop is not None,
            *(now.liquid.color if now.liquid else (0, 0, 0)), now.liquid is not None,
            *centre, radius,
            *across,
            *along,
        )  # fmt: skip
        for column, part in zip((voxel_x, voxel_y, voxel_z), now.origin, strict=True):
            column[3] += part % VARIANT_PERIOD
        self._extras[4:] = (
            -1 if now.fog_start is None else now.fog_start,
            now.visibility, now.liquid.glow if now.liquid else 0, 1 / max(now.detail_end, 1e-6),
            *voxel_x,
            *voxel_y,
            *voxel_z,
        )  # fmt: skip
        if now.planet:
            self._values[52:].reshape(3, 4, 4)[..., :3] = sky.night, sky.dusk, sky.day
