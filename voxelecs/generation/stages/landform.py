"""The shape and climate of the land at given points: continents, mountains, mesas and rivers.

Every term is continuous and none depends on the biome, so biome borders have no cliffs.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.generation.stages.plan import (
    FLOATS_1,
    GLADE,
    HEIGHT,
    INLAND,
    LANDFORM_ARGUMENTS,
    MOISTURE,
    POINTS,
    SAMPLE_NOISE,
    TEMPERATURE,
    Floats,
    clamp,
    smooth,
)
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import caller, linked
from voxelecs.noise.hashing import as_int, stir
from voxelecs.noise.perlin import SUM

# The bounds on every height, before it is multiplied by the relief.
HIGHEST = 224.0
LOWEST = -56.0
SHORE = 2.0  # voxels by which a planet's seas are deeper
# Trees thin out as the glade field rises to this, and beyond it caves may open to the sky.
GLADE_EDGE = 0.26

# The noise fields: wavelength in voxels, octaves, gain, whether ridged, and how much domain warp applies.
_WARP_X, _WARP_Y, _GLADES, _HILLS, _CRAGS, _RIDGES, _MESAS, _CONTINENTS, _RANGES, _RIVERS, _HEAT, _RAIN = (
    range(12)
)
_FIELDS = np.array(
    [
        (360, 3, 0.42, 0, 0.0),
        (360, 3, 0.42, 0, 0.0),
        (58, 2, 0.35, 0, 0.0),
        (190, 4, 0.40, 0, 0.0),
        (130, 3, 0.45, 1, 0.3),
        (460, 2, 0.50, 1, 0.3),
        (230, 4, 0.42, 0, 0.3),
        (2600, 5, 0.52, 0, 1.0),
        (1500, 2, 0.40, 0, 1.0),
        (1000, 2, 0.40, 0, 1.0),
        (1700, 2, 0.40, 0, 1.0),
        (950, 2, 0.45, 0, 1.0),
    ]
)
_WARP = 150.0
_CONTRAST_3D = 1.17  # 3D Perlin noise varies less than 2D

_sample = caller(FLOATS_1, POINTS, SUM)


@inline
def _bump(x: float, y: float, radius: float) -> float:
    rest = clamp(1.0 - (x * x + y * y) / (radius * radius), 0.0, 1.0)
    return rest * rest * (3.0 - 2.0 * rest)


@inline
def _mix(start: float, end: float, share: float) -> float:
    return start + (end - start) * share


@inline
def _compose_vista(plan: Any, fields: Floats, n: int, x: float, y: float) -> float:
    """Bend the fields near the origin, so that a game starts on open land, between mountains and a bay.

    Returns the strength of those mountains.
    """
    # The position is displaced by noise, so that the bay is not a perfect oval.
    wander_x = x + 190.0 * fields[_WARP_X, n] + 150.0 * fields[_MESAS, n]
    wander_y = y + 190.0 * fields[_WARP_Y, n] + 130.0 * fields[_HILLS, n]
    bay = _bump(0.55 * (wander_x - plan.vista[2]), wander_y - plan.vista[3], 250.0)
    along, ahead = 0.62 * (x - plan.vista[0]), y - plan.vista[1]
    peak = smooth(300.0, -30.0, np.sqrt(along * along + ahead * ahead))
    home = _bump(x, y, 130.0)
    inland = _mix(fields[_CONTINENTS, n] + plan.land, 0.13, 0.85 * _bump(x, y - 100.0, 850.0))
    inland = _mix(_mix(inland, 0.2, peak), -0.1 + 0.2 * fields[_MESAS, n], 0.9 * bay)
    fields[_CONTINENTS, n] = _mix(inland, 0.13, home) - plan.land
    fields[_RANGES, n] = _mix(fields[_RANGES, n], -0.05, _bump(x, y - 100.0, 880.0))
    fields[_RIDGES, n] = _mix(fields[_RIDGES, n], 0.8, 0.4 * peak)
    fields[_HEAT, n] *= 1.0 - 0.7 * _bump(x, y - 100.0, 880.0)
    fields[_HEAT, n] -= 0.15 * peak * peak
    fields[_HILLS, n] = _mix(fields[_HILLS, n], 0.4, 0.8 * _bump(x, y, 90.0))
    fields[_RIVERS, n] = abs(fields[_RIVERS, n]) + 0.08 * _bump(x, y, 90.0)
    fields[_GLADES, n] = _mix(fields[_GLADES, n], GLADE_EDGE, smooth(0.0, 0.6, _bump(x, y, 56.0)))
    return 0.72 * peak * (1.0 - bay)


@inline
def _coast_and_hills(inland: float, ranges: float, hills: float) -> float:
    if inland < 0.0:
        shelf = 5.0 * smooth(0.0, -0.05, inland) + (34.0 - 14.0 * hills) * smooth(-0.03, -0.3, inland)
        return clamp(inland * 90.0, -3.0, 0.0) - shelf
    rolling = (13.0 + 30.0 * smooth(-0.3, 0.15, ranges)) * (hills + 0.26)
    return clamp(inland * 90.0, 0.0, 2.5) + smooth(0.01, 0.17, inland) * (rolling + 2.0 + 22.0 * inland)


@inline
def _mountains(alpine: float, ridges: float, crags: float) -> float:
    crest = 0.5 + 0.5 * ridges
    crest *= crest
    bulk = alpine * (16.0 + 150.0 * crest * (0.55 + 0.45 * crest))
    # The crags (spurs and gullies) fade out more slowly towards the foot than the main height does.
    return bulk + np.sqrt(alpine) * smooth(0.0, 0.2, alpine) * (7.0 + 36.0 * crest) * (crags - 0.45)  # type: ignore[no-any-return]


@inline
def _cliffs(mesas: float) -> float:
    return (
        24.0 * smooth(0.03, 0.07, mesas) + 17.0 * smooth(0.2, 0.24, mesas) + 8.0 * smooth(-0.12, 0.05, mesas)
    )


@inline
def _with_river(height: float, distance: float) -> float:
    """Cut a channel down to sea level, in a valley that is wider where the land is higher."""
    bed = -4.5 + 6.5 * smooth(0.0, 0.022, distance)
    if height <= bed:
        return height
    return _mix(bed, height, smooth(0.012, 0.06 + 0.003 * clamp(height, 0.0, 100.0), distance))


@inline
def _shape_point(plan: Any, fields: Floats, out: Floats, n: int, contrast: float, peak: float) -> None:
    inland = contrast * fields[_CONTINENTS, n] + plan.land
    ranges, glade = contrast * fields[_RANGES, n], contrast * fields[_GLADES, n]
    heat = 2.5 * contrast * fields[_HEAT, n] + plan.warmth
    rain = 2.5 * contrast * fields[_RAIN, n] + plan.wetness
    alpine = _mix(smooth(-0.02, 0.48, ranges) * smooth(-0.04, 0.26, inland), 1.0, peak) * plan.mountains
    # Mesas stand in hot, dry country; elsewhere the same terraces make bluffs on the mountains' flanks.
    arid = smooth(0.2, 0.36, heat) * smooth(-0.38, -0.52, rain) * (1.0 - smooth(0.2, 0.6, alpine))
    bluffs = 0.6 * smooth(0.03, 0.3, alpine) * smooth(-0.1, 0.4, rain)
    height = _coast_and_hills(inland, ranges, contrast * fields[_HILLS, n])
    height += _mountains(alpine, np.float64(fields[_RIDGES, n]), np.float64(fields[_CRAGS, n]))
    height += (
        (arid if arid > bluffs else bluffs)
        * smooth(0.0, 0.08, inland)
        * _cliffs(contrast * fields[_MESAS, n])
    )
    dunes = smooth(0.35, 0.6, heat) * smooth(0.0, -0.2, rain) * smooth(0.02, 0.08, inland) * (1.0 - arid)
    height += dunes * 11.0 * (fields[_CRAGS, n] - 0.2)
    marsh = smooth(0.42, 0.62, rain) * smooth(17.0, 7.0, height) * smooth(0.0, 0.03, inland)
    height = _mix(height, 0.2 + 4.0 * glade, marsh)
    if plan.rivers > 0.0:
        height = _with_river(height, abs(contrast * fields[_RIVERS, n]) / plan.rivers + 0.45 * alpine)
    if height > 150.0:
        height = 150.0 + (height - 150.0) * 150.0 / height
    height = clamp(height, LOWEST, HIGHEST)
    # On a sphere, water under a voxel deep breaks up into specks, so a planet's shores are made steeper.
    shore = clamp(0.7 * height, -SHORE, SHORE / 2) if plan.radius else 0.0
    out[HEIGHT, n] = clamp(height * plan.relief + shore, LOWEST * plan.relief - SHORE, HIGHEST * plan.relief)
    out[TEMPERATURE, n] = heat + 0.09 * glade - clamp(height - 30.0, 0.0, HIGHEST) * (1.0 - 0.8 * arid) / 85.0
    out[MOISTURE, n] = rain + 0.1 * glade
    out[INLAND, n] = inland
    out[GLADE, n] = glade


@linked(*LANDFORM_ARGUMENTS)
def shape_land(plan: Any, out: Floats, points: NDArray[np.float64]) -> None:
    """Fill the landform planes of `out[:, n]` for `points[:, n]`: (x, y), or (x, y, z) on a planet."""
    axes, count = points.shape
    fields, warped = np.empty((len(_FIELDS), count), np.float32), np.empty((axes, count), np.float64)
    for field in range(len(_FIELDS)):
        warp = _FIELDS[field, 4] * _WARP * plan.scale
        if field == 0 or _FIELDS[field, 4] != _FIELDS[field - 1, 4]:
            for axis in range(axes):
                for n in range(count):
                    warped[axis, n] = points[axis, n] + (warp * fields[axis & 1, n] if field else 0.0)
        # Glades are sized for trees, which do not scale with the land.
        frequency = 1.0 / (_FIELDS[field, 0] * (1.0 if field == _GLADES else plan.scale))
        octaves, gain, ridged = as_int(_FIELDS[field, 1]), _FIELDS[field, 2], _FIELDS[field, 3] > 0.0
        layers = frequency, stir(plan.seed, 100 + field), octaves, 2.07, gain, ridged
        _sample(plan.links[SAMPLE_NOISE], (fields[field], warped, layers))
    for n in range(count):
        x, y = points[0, n] / plan.scale, points[1, n] / plan.scale
        peak = _compose_vista(plan, fields, n, x, y) if axes == 2 and x * x + y * y < 1000.0 * 1000.0 else 0.0
        _shape_point(plan, fields, out, n, 1.0 if axes == 2 else _CONTRAST_3D, peak)
