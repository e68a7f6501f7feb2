"""`Agent`: who a path is for, and what its box meets at a place. Z is up, and unloaded space is solid."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_LIQUID, IS_SOLID, SMOOTH, WATERLOGGED
from voxelecs.features.physics.kernels.grid import (
    GRID,
    VECTOR,
    Cell,
    Grid,
    block_in,
    common_chunk,
    floor,
    wide,
)
from voxelecs.features.physics.kernels.sweep import TOUCH
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.linking import caller
from voxelecs.jit.references import reference_type
from voxelecs.jit.vectors import Vector
from voxelecs.storage.planes import MISSING

# Bits of `Space.flags`.
WET = 1
LADDER = 2
LADDER_TOP = 4  # the feet are level with the top of a climbable block
PARTIAL = 8  # a collision box is narrower than its voxel
DOOR = 16  # a closed door that the agent may open
UNLOADED = 32
GROUND = 64  # smooth ground is in the box, or in the voxel under it
ON_GROUND = 128  # the feet rest on smooth ground
STEEP = 256  # and would slide off it

# Entries of `Agent.notes`.
OPENING, SEEN, EVER_SEEN, USED = range(4)
# Entries of `Agent.found`: as in `Space`, and the block of the floor.
TOP, CEILING, FLOOR, FLAGS, BLOCK = range(5)


class Limits(NamedTuple):
    """What an agent can do, in voxels and seconds.

    Attributes:
        step: The highest ledge that it walks up.
        rise: The highest that it gets onto, by walking or jumping.
        gap: The widest gap that it jumps.
        within: How near to the goal is near enough.
        slope: The steepest smooth ground that it walks on, as rise over run.
        speed: 0 if the agent is no body. A body's jumps must also fit its `speed`, `gravity` and
            `jump_height`.
        careful: Whether it never walks off the ground onto a ladder or into deep liquid.
    """

    width: float
    height: float
    step: float
    rise: float
    gap: int
    drop: float
    diagonal: bool
    swim: bool
    climb: bool
    within: float
    slope: float
    speed: float = 0.0
    gravity: float = 0.0
    jump_height: float = 0.0
    careful: bool = False


class Agent(NamedTuple):
    """The arguments of one search.

    Attributes:
        middle: See `middle_of`.
        costs: By id; 0 where the game named none, and past its end.
        opened: By id: the open state of a closed door that it may open; else 0, also past its end.
        obstacles: (N, 6): the corners of boxes to keep out of, where there is another way.
        notes: While `OPENING` is set, its doors count as open. Each probe adds its flags to `SEEN`, which is
            cleared for each move, and to `EVER_SEEN`, whose `DOOR` is cleared for each node. `USED` counts
            the rows of `triangles`.
        ground_probe: The address of `ground.clearance.probe`; 0 if no block is smooth. The rest is for that
            module.
    """

    limits: Limits
    middle: float
    costs: NDArray[np.float64]
    cheapest: float
    opened: NDArray[np.uint16]
    climbable: NDArray[np.bool_]
    obstacles: NDArray[np.float64]
    notes: NDArray[np.int64]
    ground_probe: int
    ground_checksum: int
    columns: NDArray[np.int64]
    triangles: NDArray[np.float32]
    found: NDArray[np.float64]


_F, _B = types.float64, types.boolean
_LIMITS = types.NamedTuple((_F, _F, _F, _F, types.int64, _F, _B, _B, _B, _F, _F, _F, _F, _F, _B), Limits)
_FOR_GROUND = types.int64, types.int64, types.int64[:, ::1], types.float32[:, ::1], _F[::1]
AGENT = types.NamedTuple(
    (_LIMITS, _F, _F[::1], _F, types.uint16[::1], _B[::1], _F[:, ::1], types.int64[::1], *_FOR_GROUND), Agent
)
GROUND_PROBE = reference_type(GRID), reference_type(AGENT), VECTOR, VECTOR, _F
_probe_ground = caller(*GROUND_PROBE)


class Space(NamedTuple):
    """What is in a box and just under it.

    Attributes:
        top: The highest z of the collision boxes that it overlaps; -inf if it overlaps none.
        ceiling: Their lowest z; inf if it overlaps none.
        floor: The highest z of those in the voxel under it; -inf if there are none.
        floor_cost: That of the dearest block at that height.
        cost: That of the dearest block in whose voxel the box is; 0 if none has one.
    """

    top: float
    ceiling: float
    floor: float
    floor_cost: float
    cost: float
    flags: int


def slope_of(degrees: float) -> float:
    """`Limits.slope` for the steepest angle that a body can walk on. It leaves a little to spare."""
    return math.tan(math.radians(min(max(degrees - 0.5, 0.01), 89.0)))


def middle_of(width: float) -> float:
    """Where an agent stands in a voxel, on x and y: 0.5, or 1 if it takes up an even number of voxels."""
    return 1 - math.ceil(width) % 2 / 2


@inline
def ceil(value: float) -> int:
    return -floor(-value)


@inline
def voxels_around(grid: Grid, a: Vector, b: Vector, width: float, top: float) -> tuple[Cell, Cell]:
    """The first and last voxel that can block or carry a box on its way between two places, up to `top`."""
    half = width / 2 - TOUCH
    lowest = ceil(min(a[2], b[2]) - TOUCH) - 1 - int(grid.overhang > 0)
    first = floor(min(a[0], b[0]) - half), floor(min(a[1], b[1]) - half), lowest
    return first, (floor(max(a[0], b[0]) + half), floor(max(a[1], b[1]) + half), floor(top - TOUCH))


@inline
def opened_state(opened: NDArray[np.uint16], block: int) -> int:
    """What a block becomes when the agent opens it, or 0."""
    return wide(opened[block]) if 0 <= block < len(opened) else 0


@inline
def is_wet(grid: Grid, block: int) -> bool:
    return bool(grid.flags[block] & (IS_LIQUID | WATERLOGGED))


@stage
def _probe_blocks(grid: Grid, agent: Agent, a: Vector, b: Vector, height: float) -> Space:
    feet, head, half = a[2], a[2] + height, agent.limits.width / 2 - TOUCH
    x0, x1 = min(a[0], b[0]) - half, max(a[0], b[0]) + half
    y0, y1 = min(a[1], b[1]) - half, max(a[1], b[1]) + half
    top, ceiling, ground, ground_cost, cost, flags = -math.inf, math.inf, -math.inf, 0.0, 0.0, 0
    first, last = voxels_around(grid, a, b, agent.limits.width, head)
    handle, boxes = common_chunk(grid, first, last), grid.boxes
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                block = block_in(grid, handle, x, y, z)
                if block == 0:
                    continue
                price, extra, shape, is_solid = 0.0, 0.0, 0, True
                if block == MISSING:
                    flags, extra = flags | UNLOADED, grid.overhang
                else:
                    if opened_state(agent.opened, block):
                        flags |= DOOR
                        block = opened_state(agent.opened, block) if agent.notes[OPENING] else block
                    price = agent.costs[block] if block < len(agent.costs) else 0.0
                    shape, is_solid = wide(grid.collision[block]), grid.flags[block] & IS_SOLID != 0
                    is_ladder = agent.limits.climb and agent.climbable[block]
                    if z + 1 > feet + TOUCH:
                        cost = max(cost, price)
                        flags |= WET * is_wet(grid, block) | LADDER * is_ladder
                    elif is_ladder and z + 1 >= feet - TOUCH:
                        flags |= LADDER_TOP
                    is_solid = is_solid and not (agent.ground_probe and grid.surface[block] & SMOOTH)
                if not is_solid:
                    continue
                for row in range(grid.box_start[shape], grid.box_start[shape + 1]):
                    if shape and max(boxes[row, 0], boxes[row, 1]) + 1 > min(boxes[row, 3], boxes[row, 4]):
                        flags |= PARTIAL
                        if float(x) + boxes[row, 0] >= x1 or float(x) + boxes[row, 3] <= x0:
                            continue
                        if float(y) + boxes[row, 1] >= y1 or float(y) + boxes[row, 4] <= y0:
                            continue
                    low, high = float(z) + boxes[row, 2], float(z) + boxes[row, 5] + extra
                    if high > feet + TOUCH:
                        if low < head - TOUCH:
                            top, ceiling = max(top, high), min(ceiling, low)
                    elif high >= ground:
                        own = price if price > 0 else 1.0
                        ground, ground_cost = high, own if high > ground else max(ground_cost, own)
    agent.notes[SEEN] |= flags
    agent.notes[EVER_SEEN] |= flags
    return Space(top, ceiling, ground, ground_cost, cost, flags)


@stage
def _probe_both(grid: Grid, agent: Agent, a: Vector, b: Vector, height: float) -> Space:
    top, ceiling, ground, ground_cost, cost, flags = _probe_blocks(grid, agent, a, b, height)
    _probe_ground(agent.ground_probe, (grid, agent, a, b, height))
    found, block, flags = agent.found, floor(agent.found[BLOCK]), flags | floor(agent.found[FLAGS])
    if found[FLOOR] > ground + TOUCH:
        price = agent.costs[block] if block < len(agent.costs) else 0.0
        ground, ground_cost = found[FLOOR], price if price > 0 else 1.0
    else:
        flags &= ~(ON_GROUND | STEEP)
    agent.notes[SEEN] |= flags
    return Space(max(top, found[TOP]), min(ceiling, found[CEILING]), ground, ground_cost, cost, flags)


@inline
def probe(grid: Grid, agent: Agent, a: Vector, b: Vector, height: float) -> Space:
    """Look at the box that holds the agent's footprint at two level places, from their z up by `height`."""
    if agent.ground_probe:
        return _probe_both(grid, agent, a, b, height)
    return _probe_blocks(grid, agent, a, b, height)


@inline
def space_at(grid: Grid, agent: Agent, place: Vector) -> Space:
    return probe(grid, agent, place, place, agent.limits.height)


@inline
def is_blocked(space: Space) -> bool:
    return space.top > -math.inf


@inline
def is_clear(space: Space) -> bool:
    """Whether it holds nothing solid, and no block that the costs bar."""
    return not is_blocked(space) and space.cost < math.inf


@inline
def is_standing(space: Space, z: float) -> bool:
    return space.floor >= z - TOUCH


@inline
def is_hanging(agent: Agent, space: Space) -> bool:
    """Whether a ladder or a liquid can hold the agent up."""
    return space.flags & (LADDER | LADDER_TOP | WET * agent.limits.swim) != 0
