"""Pigs and sheep. They wander, follow a player who holds grain, and run from a blow."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable

import esper

from voxelecs import Body, Budget, ChunkEvent, Navigator, Persistent, VoxelSystem, VoxelWorld
from voxelecs.samples.survival import drops, inventory
from voxelecs.samples.survival.components import Animal, Inventory, Stack

Voxel = tuple[int, int, int]

DROPS = {"pig": Stack("raw_meat", 2), "sheep": Stack("wool", 2)}
PASTURES = ("grass", "dry_grass")
AREA_A_HERD = 5000  # square voxels
WALK, RUN = 1.4, 4.0  # voxels a second
AWAKE_RADIUS, LURE_RADIUS, STROLL = 64, 10, 6  # voxels
FRIGHT = 4.0  # seconds
SEARCH_LIMIT = 500  # places; a penned animal often picks a goal that it cannot reach


def spawn(world: VoxelWorld, kind: str, position: Iterable[float]) -> int:
    body = Body(world, position, width=0.8, height=0.95, solid=True, air_control=3)
    animal = Animal(kind, heading=random.uniform(0, 360), rest=random.uniform(0, 6))
    return esper.create_entity(body, Persistent(), animal, Navigator(limit=SEARCH_LIMIT))


def populate(world: VoxelWorld, event: ChunkEvent) -> None:
    """A handler of `on_first_generated`, which comes once for a chunk in the whole life of a save."""
    size, chance = world.chunk_size, random.Random(f"{world.seed} {tuple(event.coord)}")
    if chance.random() > size * size / AREA_A_HERD:
        return
    left, front, bottom = (part * size for part in event.coord)
    x, y = left + chance.randrange(size - 6), front + chance.randrange(size - 6)
    kind = chance.choice(list(DROPS))
    for step in range(3):
        feet = _ground(world, x + 2 * step, y + chance.randrange(6), bottom + size, size, PASTURES)
        if feet is not None:
            spawn(world, kind, (feet[0] + 0.5, feet[1] + 0.5, feet[2]))


def hit(world: VoxelWorld, entity: int, direction: tuple[float, float, float]) -> None:
    if not (found := esper.entity_exists(entity) and esper.try_components(entity, Body, Animal, Navigator)):
        return
    body, animal, navigator = found
    navigator.goal = None  # or it would steer against the blow
    animal.health, animal.fright, animal.rest = animal.health - 1, FRIGHT, 0.4
    animal.heading = _heading(direction)
    body.velocity = 6 * direction[0], 6 * direction[1], 5
    if animal.health <= 0:
        drops.spill(world, body.position, DROPS[animal.kind])
        esper.delete_entity(entity, immediate=True)


class AnimalSystem(VoxelSystem):
    """Chooses where the animals near a player go. Their `Navigator` finds the way, and walks it."""

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for _, (player, bag) in esper.get_components(Body, Inventory):
            for entity in world.entities_near(player.position, AWAKE_RADIUS):
                if found := esper.try_components(entity, Body, Animal, Navigator):
                    body, animal, navigator = found
                    _pass_time(body, animal, budget.dt)
                    if animal.rest <= 0:
                        lure = player if inventory.held(bag) == "grain" else None
                        _set_out(body, animal, navigator, lure)


def _pass_time(body: Body, animal: Animal, dt: float) -> None:
    animal.rest, animal.fright = animal.rest - dt, max(animal.fright - dt, 0.0)
    if body.walk[0] or body.walk[1]:
        turn = (_heading(body.walk) - animal.heading + 180) % 360 - 180
        animal.heading += turn * min(8 * dt, 1)


def _set_out(body: Body, animal: Animal, navigator: Navigator, lure: Body | None) -> None:
    x, y, z = body.position
    if lure and not animal.fright and math.dist(lure.position, body.position) < LURE_RADIUS:
        (x, y, z), animal.rest, navigator.within = lure.position, 1.0, 1.5
    else:
        angle = math.radians(animal.heading + random.uniform(-1, 1) * (40 if animal.fright else 180))
        distance = random.uniform(2, STROLL)
        x, y = x - distance * math.sin(angle), y + distance * math.cos(angle)
        animal.rest, navigator.within = 1.0 if animal.fright else random.uniform(4, 10), 0
    navigator.goal = _ground(body.world, math.floor(x), math.floor(y), math.floor(z) + 2, 6)
    navigator.speed = RUN if animal.fright else WALK


def _ground(
    world: VoxelWorld, x: int, y: int, top: int, depth: int, only: tuple[str, ...] = ()
) -> Voxel | None:
    """The voxel on the first dry ground below `top`, or None."""
    hit = world.raycast(
        (x + 0.5, y + 0.5, top + 0.5), (0, 0, -1), depth, kinds=("opaque", "foliage", "liquid")
    )
    if hit is None or not hit.distance or not world.blocks.definition(hit.block).solid:
        return None
    return hit.adjacent if not only or hit.name in only else None


def _heading(way: tuple[float, float, float]) -> float:
    return math.degrees(math.atan2(-way[0], way[1]))
