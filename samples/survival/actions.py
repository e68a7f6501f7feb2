"""What the player's buttons do to whatever `Hands.target` is."""

from __future__ import annotations

import numpy as np

from voxelecs import BodyHit, Hit, VoxelWorld
from voxelecs.samples.survival import animals, building, crops, drops, hunger, inventory
from voxelecs.samples.survival.components import Stack
from voxelecs.samples.survival.game import Survival

THROW_SPEED = 7


def attack(game: Survival) -> None:
    """Hit an animal, or start to mine."""
    hands = game.hands
    if isinstance(hands.target, BodyHit):
        animals.hit(game.world, hands.target.entity, hands.direction)
    else:
        hands.mining = True


def use(game: Survival) -> None:
    """Open or shut a door, or else use up one of the held item."""
    world, hit, item = game.world, game.hands.target, inventory.held(game.inventory)
    if isinstance(hit, Hit) and _toggle(world, hit.voxel):
        return
    facts = world.blocks.facts(item or "air")
    if "food" in facts:
        used = hunger.eat(game.hunger, facts["food"])
    elif item is None or not isinstance(hit, Hit):
        used = False
    elif item == "seeds":
        used = crops.plant(world, hit.voxel)
    else:
        used = "item" not in facts and building.place(world, item, hit, game.hands.direction)
    if used:
        inventory.use_held(game.inventory)


def throw(game: Survival) -> None:
    if item := inventory.held(game.inventory):
        inventory.use_held(game.inventory)
        chest = np.add(game.body.position, (0, 0, 0.6 * game.body.height))
        velocity = np.multiply(game.hands.direction, THROW_SPEED) + np.array((0, 0, 3))
        drops.spawn(game.world, chest, velocity, Stack(item, 1))


def _toggle(world: VoxelWorld, voxel: tuple[int, int, int]) -> bool:
    is_open = world.blocks.properties(world[voxel]).get("open")
    if is_open is not None:
        world.set_state(voxel, open=not is_open)  # both halves of a door
    return is_open is not None
