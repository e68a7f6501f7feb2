"""Wheat. Its age is a block state, so it is saved with the voxels, and block updates grow it."""

from __future__ import annotations

from functools import partial

from voxelecs import VoxelWorld
from voxelecs.samples.survival import drops
from voxelecs.samples.survival.components import Stack
from voxelecs.samples.survival.items import PLANTS

SOILS = ("grass", "dry_grass", "dirt", "farmland")
RIPE = 7
SECONDS_A_STAGE = 15  # on average
LEAST_LIGHT = 9


def add_rules(world: VoxelWorld) -> None:
    world.rules.on_random_tick("wheat", partial(_grow, world), every=SECONDS_A_STAGE)
    world.rules.on_neighbor_changed(["wheat", *PLANTS], partial(_fall_without_ground, world))
    world.rules.on_removed("wheat", partial(_harvest, world))  # whether mined, uprooted or washed away


def plant(world: VoxelWorld, soil: tuple[int, int, int]) -> bool:
    """Till a voxel and sow on it. Returns whether that was possible."""
    x, y, z = soil
    if world.blocks.name(world[soil]) not in SOILS or world[x, y, z + 1]:
        return False
    world[x, y, z : z + 2] = ["farmland", "wheat"]
    return True


def _grow(world: VoxelWorld, x: int, y: int, z: int) -> None:
    age = world.blocks.properties(world[x, y, z])["age"]
    if age < RIPE and max(world.light_at(x, y, z)) >= LEAST_LIGHT:
        world.set_state((x, y, z), age=age + 1)


def _fall_without_ground(world: VoxelWorld, x: int, y: int, z: int) -> None:
    if not world.blocks.definition(world[x, y, z - 1]).solid:
        world[x, y, z] = "air"


def _harvest(world: VoxelWorld, x: int, y: int, z: int, wheat: int, data: None) -> None:
    is_ripe = world.blocks.properties(wheat)["age"] == RIPE
    drops.spill(world, (x, y, z), Stack("seeds", 2 if is_ripe else 1))
    if is_ripe:
        drops.spill(world, (x, y, z), Stack("grain", 1))
