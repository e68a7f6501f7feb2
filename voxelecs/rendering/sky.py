"""The day cycle: where the sun stands, and the colours of sky and daylight."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from voxelecs import checks
from voxelecs.checks import Point

Color = tuple[float, float, float]

SUN_TILT = math.radians(32)  # towards -y, so that noon lights two sides of a cube differently

# The sun's height (the sine of its elevation) over which one palette gives way to the next.
NIGHT_TO_DUSK = (-0.26, 0.0)
DUSK_TO_DAY = (0.02, 0.38)
DIRECT_FADE = 0.07  # sunlight and moonlight swap at the horizon, where both are off


class Palette(NamedTuple):
    """The colours of one time of day, in sRGB from 0 to 1.

    Attributes:
        zenith: The sky overhead.
        horizon: The sky at the horizon, and the fog.
        direct: The light of the sun or the moon on a face turned to it.
        ambient: The light of the open sky.
    """

    zenith: Color
    horizon: Color
    direct: Color
    ambient: Color


DAY = Palette((0.25, 0.48, 0.88), (0.72, 0.84, 0.96), (0.49, 0.43, 0.31), (0.61, 0.65, 0.74))
DUSK = Palette((0.20, 0.28, 0.53), (0.80, 0.62, 0.58), (1.0, 0.55, 0.14), (0.54, 0.48, 0.54))
NIGHT = Palette((0.015, 0.03, 0.08), (0.07, 0.11, 0.21), (0.10, 0.125, 0.16), (0.15, 0.19, 0.30))


class Sky:
    """The time of day, the light that follows from it, and the fog. Changing it remeshes nothing.

    The sun rises in +x and sets in -x, in the scene's axes (as they would be with z up). The moon
    stands opposite.

    Attributes:
        day: The `Palette` with the sun high. Replace it to restyle the world.
        dusk: The palette with the sun on the horizon.
        night: The palette at night.
    """

    # With slots, a misspelt setting raises instead of doing nothing.
    __slots__ = (
        "_cave_light", "_clouds", "_day_length", "_fog_end", "_fog_start", "_liquid_visibility",
        "_time_of_day", "day", "dusk", "night",
    )  # fmt: skip

    def __init__(
        self,
        time_of_day: float = 0.39,
        day_length: float | None = None,
        *,
        clouds: float = 0.45,
        cave_light: float = 0.06,
    ) -> None:
        self.time_of_day = time_of_day
        self.day_length = day_length
        self.clouds = clouds
        self.cave_light = cave_light
        self.fog_start = self.fog_end = self.liquid_visibility = None
        self.day, self.dusk, self.night = DAY, DUSK, NIGHT

    @property
    def time_of_day(self) -> float:
        """From 0 to 1, wrapping: 0 is midnight, 0.25 sunrise, 0.5 noon and 0.75 sunset."""
        return self._time_of_day

    @time_of_day.setter
    def time_of_day(self, value: float) -> None:
        self._time_of_day = checks.number(value, "time_of_day") % 1.0

    @property
    def day_length(self) -> float | None:
        """The seconds that a whole day takes, or ``None`` for a sun that stands still."""
        return self._day_length

    @day_length.setter
    def day_length(self, value: float | None) -> None:
        self._day_length = None if value is None else checks.positive(value, "day_length")

    @property
    def clouds(self) -> float:
        """How much of the sky is cloud, from 0 to 1. Clouds need shaders."""
        return self._clouds

    @clouds.setter
    def clouds(self, value: float) -> None:
        self._clouds = checks.number(value, "clouds", 0, 1)

    @property
    def cave_light(self) -> float:
        """The brightness where no light reaches, from 0 to 1."""
        return self._cave_light

    @cave_light.setter
    def cave_light(self, value: float) -> None:
        self._cave_light = checks.number(value, "cave_light", 0, 1)

    @property
    def fog_start(self) -> float | None:
        """How many voxels from a camera the fog begins. ``None`` leaves that to each world's option."""
        return self._fog_start

    @fog_start.setter
    def fog_start(self, value: float | None) -> None:
        self._fog_start = None if value is None else checks.number(value, "fog_start", 0)

    @property
    def fog_end(self) -> float | None:
        """How many voxels from a camera the fog is complete. ``None`` leaves that to each world's option."""
        return self._fog_end

    @fog_end.setter
    def fog_end(self, value: float | None) -> None:
        self._fog_end = None if value is None else checks.positive(value, "fog_end")

    @property
    def liquid_visibility(self) -> float | None:
        """How many voxels a camera sees inside a liquid. ``None`` leaves that to each world's option."""
        return self._liquid_visibility

    @liquid_visibility.setter
    def liquid_visibility(self, value: float | None) -> None:
        self._liquid_visibility = None if value is None else checks.positive(value, "liquid_visibility")

    @property
    def sun_direction(self) -> Point:
        """The unit vector towards the sun, with z up."""
        angle = math.tau * (self._time_of_day - 0.25)
        height = math.sin(angle)
        return math.cos(angle), -height * math.sin(SUN_TILT), height * math.cos(SUN_TILT)

    def palette(self, sun_height: float | None = None) -> Palette:
        """The colours now, or where the sine of the sun's elevation is `sun_height`."""
        height = self.sun_direction[2] if sun_height is None else sun_height
        if height < 0:
            start, end, share = self.night, self.dusk, smoothstep(*NIGHT_TO_DUSK, height)
            end = end._replace(direct=start.direct)
        else:
            start, end, share = self.dusk, self.day, smoothstep(*DUSK_TO_DAY, height)
        zenith, horizon, direct, ambient = (mix(a, b, share) for a, b in zip(start, end, strict=True))
        return Palette(zenith, horizon, mix((0, 0, 0), direct, min(abs(height) / DIRECT_FADE, 1)), ambient)

    def tint(self, light: Sequence[float]) -> Color:
        """The colour scale for a model that stands in this light, to match the terrain around it.

        Args:
            light: ``(sky, red, green, blue)``, each 0 to 15, as ``world.light_at`` gives it.
        """
        sky, *lamps = light_shares(light)
        red, green, blue = (
            lit + (1 - lit) * lamp**LAMP_CURVE
            for day, lamp in zip(daylight(self.palette()), lamps, strict=True)
            for lit in [max(day * sky**SKY_CURVE, self._cave_light)]
        )
        return red, green, blue


def advance_day(sky: Sky, seconds: float) -> None:
    """Moves the time of day on. An attached world does this every frame."""
    if sky.day_length is not None:
        sky.time_of_day += seconds / sky.day_length


def appearance(sky: Sky) -> tuple[object, ...]:
    """A value that is equal for as long as the sky looks the same."""
    fog = sky.fog_start, sky.fog_end, sky.liquid_visibility
    return sky.time_of_day, sky.clouds, sky.cave_light, sky.day, sky.dusk, sky.night, fog


# Brightness is a light level's share of 15, raised to these powers.
SKY_CURVE = 2.0
LAMP_CURVE = 1.2


def daylight(palette: Palette) -> Color:
    """The light on an average face under the open sky."""
    red, green, blue = (min(a + 0.75 * d, 1.0) for a, d in zip(palette.ambient, palette.direct, strict=True))
    return red, green, blue


def light_shares(light: Sequence[float]) -> list[float]:
    """The four levels of a ``light_at`` tuple, checked, from 0 to 1."""
    if not hasattr(light, "__len__") or len(light) != 4:
        raise ValueError(f"light must be (sky, red, green, blue), not {light!r}")
    return [checks.number(level, "light", 0, 15) / 15 for level in light]


def mix(start: Color, end: Color, share: float) -> Color:
    (a, b, c), (x, y, z) = start, end
    return a + (x - a) * share, b + (y - b) * share, c + (z - c) * share


def smoothstep(low: float, high: float, value: float) -> float:
    share = min(max((value - low) / (high - low), 0.0), 1.0)
    return share * share * (3 - 2 * share)
