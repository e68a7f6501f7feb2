"""Trees and structures on a planet.

Each kind of structure has a 3D grid with one random point in each cube. The points within half a cube of sea
level are evenly spread over the sphere, with no poles. Each is moved radially to the ground, where it is a
*site* for the structure.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.generation.region import Region
from voxelecs.generation.stages.columns import cave_roof
from voxelecs.generation.stages.landform import HIGHEST, LOWEST, SHORE
from voxelecs.generation.stages.plan import (
    BIOME,
    CHOOSE_BIOMES,
    GLADE,
    HEIGHT,
    LANDFORM,
    PLANES,
    Floats,
    Tables,
    Voxels,
    call_choose,
    call_landform,
    clamp,
)
from voxelecs.generation.stages.sphere import SPHERE_DECORATE_ARGUMENTS, length
from voxelecs.generation.stages.stamping import SITE_FIELDS, Sites, is_stamped, stamp_sites, suits
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int, fraction, hash_cell, stir

Doubles = NDArray[np.float64]

_PROBE = 2.0  # voxels between the points from which a slope is measured
_LEAST_FOOTING = 0.5  # the least height that a trunk must gain over the ground for each of its voxels
_PROBES = 4  # the site, and a step along each axis


@inline
def _bound_sites(plan: Any, out: Voxels, region: Region, box: Doubles) -> bool:
    """Set `box` around the sea-level points of all sites that can affect `out`. False if there are none."""
    # A site whose clearing removes one that reaches `out` affects it too. Kinds with clearings come first.
    margin = plan.margin + (1 + plan.structures[0].clearing) * (plan.above + plan.below) + 2.0 * region.step
    nearest = farthest = 0.0
    for axis in range(3):
        low = (region.x, region.y, region.z)[axis] - margin
        high = low + out.shape[axis] * region.step + 2.0 * margin
        box[axis, 0], box[axis, 1] = low, high
        near, far = clamp(0.0, low, high), high if high > -low else low
        nearest, farthest = nearest + near * near, farthest + far * far
    inner = clamp(np.sqrt(nearest), plan.radius + LOWEST * plan.relief - SHORE, np.inf)
    outer = clamp(np.sqrt(farthest), 0.0, plan.radius + HIGHEST * plan.relief + 1.0)
    for axis in range(3):
        low, high = box[axis, 0] * plan.radius, box[axis, 1] * plan.radius
        box[axis, 0] = clamp(low / (outer if low > 0.0 else inner), -1.0 * plan.radius, np.inf)
        box[axis, 1] = clamp(high / (inner if high > 0.0 else outer), -np.inf, 1.0 * plan.radius)
    return bool(inner <= outer)


@inline
def _cells(box: Doubles, axis: int, spacing: int) -> tuple[int, int]:
    return as_int(np.floor(box[axis, 0] / spacing - 0.5)), as_int(np.floor(box[axis, 1] / spacing + 1.5))


@inline
def _list_candidates(plan: Any, index: int, box: Doubles, places: Doubles, picks: Sites, count: int) -> int:
    """Count a kind's points in the box, and record those for which `places` and `picks` have room."""
    kind = plan.structures[index]
    seed, spacing = stir(plan.seed, kind.salt), kind.spacing
    inset = kind.reach if kind.clearing else 0
    along_x, along_y, along_z = _cells(box, 0, spacing), _cells(box, 1, spacing), _cells(box, 2, spacing)
    for a in range(along_x[0], along_x[1]):
        for b in range(along_y[0], along_y[1]):
            for c in range(along_z[0], along_z[1]):
                if abs(length(a + 0.5, b + 0.5, c + 0.5) - plan.radius / spacing) > 1.4:
                    continue
                bits, room = hash_cell(seed, a, b, c), spacing - 2 * inset
                x, y = (
                    a * spacing + inset + fraction(bits, 0) * room,
                    b * spacing + inset + fraction(bits, 1) * room,
                )
                z = c * spacing + inset + fraction(bits, 2) * room
                distance = length(x, y, z)
                if (
                    abs(distance - plan.radius) < 0.5 * spacing
                    and fraction(bits, 3) < kind.density
                    and distance > 0.0
                ):
                    if count < len(picks):
                        places[count, 0], places[count, 1], places[count, 2] = (
                            x / distance,
                            y / distance,
                            z / distance,
                        )
                        picks[count, 0], picks[count, 1] = index, stir(bits, 0)
                    count += 1
    return count


@inline
def _probe(plan: Any, places: Doubles, probes: int, points: Doubles) -> None:
    for n in range(points.shape[1] // probes):
        for probe in range(probes):
            x = places[n, 0] * plan.radius + _PROBE * (probe == 1)
            y = places[n, 1] * plan.radius + _PROBE * (probe == 2)
            z = places[n, 2] * plan.radius + _PROBE * (probe == 3)
            scale, at = plan.radius / length(x, y, z), n * probes + probe
            points[0, at], points[1, at], points[2, at] = x * scale, y * scale, z * scale


@inline
def _keep_in_biome(plan: Any, places: Doubles, picks: Sites, planes: Floats) -> int:
    """Move the candidates that are in one of their kind's biomes to the front, and count them."""
    kept = 0
    for n in range(planes.shape[1]):
        if plan.structures[picks[n, 0]].biomes >> as_int(planes[BIOME, n]) & 1:
            places[kept, 0], places[kept, 1], places[kept, 2] = places[n, 0], places[n, 1], places[n, 2]
            picks[kept, 0], picks[kept, 1] = picks[n, 0], picks[n, 1]
            kept += 1
    return kept


@inline
def _add_site(
    plan: Any, region: Region, places: Doubles, picks: Sites, planes: Floats, n: int, site: Sites
) -> bool:
    """Apply the placing rule to a candidate and, if it passes, describe it in the row `site`."""
    kind, at = plan.structures[picks[n, 0]], n * _PROBES
    height, glade = np.float64(planes[HEIGHT, at]), np.float64(planes[GLADE, at])
    slope = length(
        planes[HEIGHT, at + 1] - height, planes[HEIGHT, at + 2] - height, planes[HEIGHT, at + 3] - height
    )
    # The ground is interpolated and this point is not, so the rule keeps a wider margin from cave mouths.
    slope, roof = slope / _PROBE, cave_roof(plan, glade + 0.05, slope / _PROBE + 0.3, height)
    footing = np.floor(height - 1.0) if 0.0 <= height < 2.0 else np.floor(height)  # clear of the waterline
    if not suits(kind, fraction(picks[n, 1], 0), as_int(planes[BIOME, at]), footing, slope, glade, roof):
        return False
    site[0], site[1], up = picks[n, 0], kind.first_model + as_int(fraction(picks[n, 1], 1) * kind.models), 2
    for axis in range(3):
        position = as_int(np.floor(places[n, axis] * (plan.radius + height + 0.5 * region.step)))
        site[2 + axis] = (position - (region.x, region.y, region.z)[axis]) // region.step
        up = axis if abs(places[n, axis]) > abs(places[n, up]) else up
    site[5] = 2 * up + (places[n, up] < 0.0)
    # Where the ground falls away almost along the trunk, the trunk's extension downwards would not reach it.
    climb = places[n, up] - (planes[HEIGHT, at + 1 + up] - height) / _PROBE
    return bool(climb * places[n, up] > _LEAST_FOOTING * abs(places[n, up]))


@linked(*SPHERE_DECORATE_ARGUMENTS)
def decorate_sphere(plan: Any, tables: Tables, out: Voxels, region: Region) -> None:
    """Stand structures on the ground, upright along the axis that is nearest to their direction."""
    box = np.empty((3, 2), np.float64)
    if not _bound_sites(plan, out, region, box):
        return
    count = 4096
    places, picks = np.empty((0, 3), np.float64), np.empty((0, 2), np.int64)
    while len(picks) < count:
        places, picks = np.empty((count, 3), np.float64), np.empty((count, 2), np.int64)
        count = 0
        for index in range(plan.structure_count):
            if is_stamped(plan.structures[index], region.step):
                count = _list_candidates(plan, index, box, places, picks, count)
    for probes in (1, _PROBES):  # most candidates are in the wrong biome, and need no slope
        points = np.empty((3, count * probes), np.float64)
        planes = np.empty((PLANES, count * probes), np.float32)
        _probe(plan, places, probes, points)
        call_landform(plan.links[LANDFORM], (plan, planes, points))
        call_choose(plan.links[CHOOSE_BIOMES], (plan, planes))
        if probes == 1:
            count = _keep_in_biome(plan, places, picks, planes)
    sites, placed = np.empty((count, SITE_FIELDS), np.int64), 0
    for n in range(count):
        placed += _add_site(plan, region, places, picks, planes, n, sites[placed])
    stamp_sites(plan, tables, out, sites, placed, region.step)
