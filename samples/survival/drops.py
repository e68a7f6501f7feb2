"""Stacks on the ground: they fly to a player who comes near, and are picked up when they touch."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable

import esper
import numpy as np

from voxelecs import Body, Budget, Persistent, VoxelSystem, VoxelWorld
from voxelecs.samples.survival import inventory
from voxelecs.samples.survival.components import Drop, Inventory, Stack

SIZE = 0.3
DELAY, LIFETIME = 0.6, 600  # seconds until a drop can be picked up, and until it vanishes
PULL_RADIUS, PULL_SPEED = 2.2, 6.0


def spawn(world: VoxelWorld, position: Iterable[float], velocity: Iterable[float], stack: Stack) -> int:
    body = Body(world, position, width=SIZE, height=SIZE, velocity=velocity, bounce=0.3, climb_speed=0)
    return esper.create_entity(body, Persistent(), Drop(stack))


def spill(world: VoxelWorld, voxel: Iterable[float], stack: Stack) -> int:
    """Let a stack hop out of a voxel."""
    x, y, z = map(math.floor, voxel)
    hop = random.uniform(-1, 1), random.uniform(-1, 1), 4
    return spawn(world, (x + 0.5, y + 0.5, z + 0.3), hop, stack)


class DropSystem(VoxelSystem):
    def run(self, world: VoxelWorld, budget: Budget) -> None:
        players = esper.get_components(Body, Inventory)
        for entity, (body, drop) in esper.get_components(Body, Drop):
            drop.age += budget.dt
            if drop.age > LIFETIME:
                esper.delete_entity(entity, immediate=True)
                continue
            # An overlap is reported once, as it begins. So a drop is a sensor only while it can be taken.
            takers = [
                player
                for _, (player, bag) in players
                if math.dist(player.position, body.position) < PULL_RADIUS
                and inventory.has_room(bag, drop.stack.item)
            ]
            body.sensor = bool(takers) and drop.age > DELAY
            if body.sensor:
                way = np.add(takers[0].position, (0, 0, 0.8)) - body.position
                body.velocity = way * PULL_SPEED / max(math.hypot(*way), 0.1)


def pick_up(overlap: tuple[int, int]) -> None:
    """A handler of `on_overlap`. No save comes between its two changes, so nothing is lost or doubled."""
    sensor, other = overlap
    if not (esper.entity_exists(sensor) and esper.entity_exists(other)):
        return
    drop, bag = esper.try_component(sensor, Drop), esper.try_component(other, Inventory)
    if drop and bag:
        if left := inventory.add(bag, drop.stack):
            drop.stack = left
        else:
            esper.delete_entity(sensor, immediate=True)
