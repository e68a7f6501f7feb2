"""Breaking blocks takes time, and leaves drops."""

from __future__ import annotations

import esper

from voxelecs import Budget, Hit, VoxelSystem, VoxelWorld
from voxelecs.samples.survival import drops, inventory
from voxelecs.samples.survival.components import Hands, Inventory, Stack

USUAL_HARDNESS = 0.6


class MiningSystem(VoxelSystem):
    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for _, (hands, bag) in esper.get_components(Hands, Inventory):
            voxel = hands.target.voxel if hands.mining and isinstance(hands.target, Hit) else None
            if voxel != hands.voxel:
                hands.voxel, hands.progress = voxel, 0.0
            if voxel is None or not (block := world[voxel]):
                continue
            speed = world.blocks.facts(inventory.held(bag) or "air").get("mining_speed", 1)
            hands.progress += budget.dt * speed / world.blocks.facts(block).get("hardness", USUAL_HARDNESS)
            if hands.progress >= 1:
                hands.progress = 0.0
                break_block(world, voxel)


def break_block(world: VoxelWorld, voxel: tuple[int, int, int]) -> None:
    blocks, block = world.blocks, world[voxel]
    world[voxel] = blocks.definition(block).liquid or "air"  # a fence that stood in water leaves the water
    if item := blocks.facts(block).get("drops", blocks.type_of(block)):
        drops.spill(world, voxel, Stack(item, 1))
