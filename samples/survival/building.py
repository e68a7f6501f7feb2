"""Placing blocks."""

from __future__ import annotations

import esper
import numpy as np

from voxelecs import Body, Hit, VoxelWorld
from voxelecs.samples.survival.items import PLANTS


def place(world: VoxelWorld, item: str, hit: Hit, view: tuple[float, float, float]) -> bool:
    """Put a block against what was hit, turned to suit the view. Returns whether there was room."""
    if hit.name in PLANTS:  # it gives way
        hit = hit._replace(adjacent=hit.voxel, normal=(0, 0, 1))
    state = world.state_for(item, hit, view)
    block = world.blocks.definition(state)
    for step in ((0, 0, 0), block.other_part or (0, 0, 0)):  # a door takes two voxels
        voxel = np.add(hit.adjacent, step)
        if not _is_free(world, world[tuple(voxel)]) or (block.solid and _holds_someone(world, voxel)):
            return False
    world[hit.adjacent] = state
    return True


def _is_free(world: VoxelWorld, block: int) -> bool:
    return not block or world.blocks.name(block) in PLANTS or world.blocks.definition(block).kind == "liquid"


def _holds_someone(world: VoxelWorld, voxel: np.ndarray) -> bool:
    inside = world.bodies.in_box(voxel + 0.001, voxel + 0.999, touching=True)
    return any(esper.component_for_entity(entity, Body).solid for entity in inside)
