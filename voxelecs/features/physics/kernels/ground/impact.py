"""What a moving hull meets first: a triangle of smooth ground, by separating axes, or a block.

All is in a patch's local axes. A triangle stops a hull only from outside. One that the hull overlaps already
stops only motion that goes deeper, so a hull can leave the ground and can never pass through it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from voxelecs.features.physics.kernels.body_rows import greater, lesser, read
from voxelecs.features.physics.kernels.grid import Grid, along, floor, pick
from voxelecs.features.physics.kernels.ground.patch import (
    BLOCK,
    HIGH,
    LOW,
    Hull,
    Patch,
    cells_of,
    load_tile,
    swept_bounds,
    to_local,
    to_world,
)
from voxelecs.features.physics.kernels.ground.surface import normal_of, towards, unit
from voxelecs.features.physics.kernels.sweep import FREE, SHALLOW, TOUCH, first_contact
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector, added, cross, dot, scaled

ZERO = (0.0, 0.0, 0.0)
GLANCING = 1e-12  # voxels; a motion that nears a plane by no more than this runs along it

_AXES = 29  # the triangle's normal, the hull's 7, and its 7 directions of edge with each of the triangle's 3
_FLAT_AXES = 13  # those that a hull with no taper has


class Impact(NamedTuple):
    """A contact.

    Attributes:
        time: The share of the motion that is made before it; infinite if there is none.
        normal: The unit normal of the plane between the two, towards the hull.
        ground: The id of the smooth block, or 0 for any other.
        overlaps: Whether the hull began in any triangle.
    """

    time: float
    normal: Vector
    ground: int
    overlaps: bool


@inline
def _axis(hull: Hull, k: int, a: Vector, b: Vector, c: Vector) -> Vector:
    """Separating axis `k`, from 1, of any length. Each direction of the hull's edges gives four."""
    direction, use = 6 - ((k - 1) >> 2) if hull.taper else (k - 1) >> 2, (k - 1) & 3  # the likeliest first
    sign = 1.0 - 2.0 * (direction & 1)
    if direction < 3:
        edge = face = along(direction, 1.0)
    else:
        edge = sign * hull.half_x, hull.half_y if direction < 5 else -hull.half_y, hull.taper
        face = (
            (sign * hull.taper, 0.0, hull.half_x) if direction < 5 else (0.0, sign * hull.taper, hull.half_y)
        )
    if use == 0:
        return face
    return cross(edge, towards(a, b) if use == 1 else (towards(b, c) if use == 2 else towards(c, a)))


@inline
def _is_within(point: Vector, a: Vector, b: Vector, c: Vector, face: Vector) -> bool:
    """Whether a point in a triangle's plane is in the triangle."""
    a, b, c = towards(point, a), towards(point, b), towards(point, c)
    return lesser(dot(cross(a, b), face), lesser(dot(cross(b, c), face), dot(cross(c, a), face))) >= 0


@inline
def _reach(hull: Hull, way: Vector) -> float:
    """How far the hull reaches from its feet against a direction."""
    girth = hull.half_x * abs(way[0]) + hull.half_y * abs(way[1])
    return greater(girth - way[2] * (hull.height if way[2] < 0 else hull.taper), 0.0)


@inline
def _stays_beyond(hull: Hull, a: Vector, b: Vector, c: Vector, motion: Vector) -> bool:
    """Whether the likeliest plane through the edge `a, b` keeps the hull and a triangle apart throughout."""
    edge = towards(a, b)
    way = cross(edge, (math.copysign(hull.half_x, -edge[1]), math.copysign(hull.half_y, edge[0]), hull.taper))
    return lesser(dot(motion, way), 0.0) - _reach(hull, way) > greater(dot(a, way), dot(c, way))


@stage
def _meet_triangle(hull: Hull, a: Vector, b: Vector, c: Vector, motion: Vector) -> Impact:
    """For a hull with its feet at the origin. To overlap by `TOUCH` or less is only to touch."""
    face, nothing = normal_of(a, b, c), Impact(math.inf, ZERO, 0, False)
    enter, leave, time, normal = -1.0, 1.0, 0.0, face
    face_gap, least_gap, way_out = 0.0, -math.inf, face
    for k in range(_AXES if hull.taper else _FLAT_AXES):
        axis = unit(_axis(hull, k, a, b, c)) if k else face
        if axis == ZERO:
            if k == 0:
                return nothing
            continue
        i, j, m = dot(a, axis), dot(b, axis), dot(c, axis)
        for side in range(2):
            way = scaled(axis, -1.0) if side else axis
            front = -lesser(i, lesser(j, m)) if side else greater(i, greater(j, m))
            reach = _reach(hull, way)
            gap, closing = -reach - front, -dot(motion, way)
            face_gap = gap if k + side == 0 else face_gap
            if gap > -TOUCH:
                if closing <= gap + TOUCH:
                    return nothing
                time = greater(time, gap / closing)
                if (gap + TOUCH) / closing > enter:
                    enter, normal = (gap + TOUCH) / closing, way
                if k + side == 0 and reach == 0 and _is_within(scaled(motion, time), a, b, c, face):
                    return Impact(time, face, 0, False)  # the feet land on it, as they mostly do
            elif closing < 0:
                leave = lesser(leave, (gap + TOUCH) / closing)
            if gap > least_gap:
                least_gap, way_out = gap, way
    if enter < 0:
        normal = way_out if least_gap > -SHALLOW >= face_gap and dot(way_out, face) > 0 else face
        return Impact(0.0 if dot(motion, normal) < -GLANCING else math.inf, normal, 0, True)
    # A triangle's own plane is preferred, or a hull would catch on the edges within a smooth slope.
    if dot(motion, face) < -GLANCING and face_gap + dot(motion, face) * time >= -2 * TOUCH:
        normal = face
    return Impact(time, normal, 0, False) if enter < leave and dot(normal, face) > -0.01 else nothing


@inline
def _is_sooner(one: Impact, other: Impact, length: float) -> bool:
    """Of two contacts at the same place, the more level one comes first."""
    if abs(one.time - other.time) * length <= TOUCH:
        return one.normal[2] > other.normal[2]
    return one.time < other.time


@stage
def meet_ground(grid: Grid, patch: Patch, at: Vector, motion: Vector) -> Impact:
    """The first triangle that the hull meets as its feet move from `at`."""
    hull, faces, length = patch.hull, patch.faces, math.sqrt(dot(motion, motion))
    lo, hi = swept_bounds(hull, at, motion)
    first, last, tiles = cells_of(patch, lo, hi)
    best, overlaps, needed = Impact(math.inf, ZERO, 0, False), False, motion
    for tile in range(tiles):
        for row in range(load_tile(grid, patch, first, last, tile)):
            is_apart = False
            for axis in range(3):
                is_apart |= faces[row, LOW + axis] > pick(hi, axis)
                is_apart |= faces[row, HIGH + axis] < pick(lo, axis)
            for half in range(0 if is_apart else 2):
                a, b = towards(at, read(faces, row, 0)), towards(at, read(faces, row, 3 + 3 * half))
                c = towards(at, read(faces, row, 6 + 3 * half))
                if (
                    _stays_beyond(hull, a, b, c, needed)
                    | _stays_beyond(hull, b, c, a, needed)
                    | _stays_beyond(hull, c, a, b, needed)
                ):
                    continue
                found = _meet_triangle(hull, a, b, c, motion)
                overlaps |= found.overlaps
                if _is_sooner(found, best, length):
                    best = Impact(found.time, found.normal, floor(faces[row, BLOCK]), False)
                    needed = scaled(motion, lesser(best.time + 4 * TOUCH / length, 1.0))
        if overlaps and length == 0:
            break
    return Impact(best.time, best.normal, best.ground, overlaps)


@inline
def world_box(patch: Patch, at: Vector) -> tuple[Vector, Vector]:
    """The box in the world, with its feet at a local point."""
    offset = to_world(at, patch.up)
    return added(patch.lo, offset), added(patch.hi, offset)


@stage
def meet_blocks(grid: Grid, patch: Patch, at: Vector, motion: Vector) -> Impact:
    """The first block that is not smooth. These meet the whole box, with no taper."""
    (lo, hi), way = world_box(patch, at), to_world(motion, patch.up)
    time, axis, _, _ = first_contact(grid, lo, hi, way, patch.up)
    normal = to_local(along(axis, -math.copysign(1.0, pick(way, axis))), patch.up)
    return Impact(math.inf if axis == FREE else time, normal, 0, False)


@stage
def meet(grid: Grid, patch: Patch, at: Vector, motion: Vector) -> Impact:
    """The first of either."""
    ground, block = meet_ground(grid, patch, at, motion), meet_blocks(grid, patch, at, motion)
    first = block if _is_sooner(block, ground, math.sqrt(dot(motion, motion))) else ground
    return Impact(first.time, first.normal, first.ground, ground.overlaps)
