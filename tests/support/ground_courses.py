"""Navigators on smooth ground: sculpted at random with blocks on it, or generated.

`python -m tests.support.ground_courses sculpted|terrain FIRST_SEED ROUNDS` gives the share that arrives.
"""

import math
import sys
from collections import Counter
from dataclasses import dataclass, field

import esper
import numpy as np

import voxelecs
from tests.support.courses import SIZES
from tests.support.sculpted import centres
from voxelecs import Body, Empty, NavigationStatus, Navigator, Terrain, ThreadPoolManager, VoxelWorld

LO, HI = (-16, -16, -16), (16, 16, 16)
BOX = tuple(map(slice, LO, HI))


@dataclass
class Walk:
    body: Body
    goal: tuple
    settings: dict = field(default_factory=dict)
    start: tuple = ()
    searches: int = 0
    airborne: int = 0
    navigator: Navigator = None

    @property
    def has_arrived(self):
        return self.navigator.status is NavigationStatus.ARRIVED


def ground_world():
    world = VoxelWorld(
        Empty(), chunk_size=16, bounds=(LO, HI), pool=ThreadPoolManager(0), budget_ms=None, light=False
    )
    world.add_viewer((0, 0, 0), 32, meshes=False)
    world.settle()
    return world


def lay(world, depth):
    """Fill the world with ground where `depth(x, y, z)`, in voxels, is positive."""
    depths = np.broadcast_to(depth(*centres(LO, HI)), (32, 32, 32))
    world[BOX] = np.where(depths > 0, world.blocks.ensure("smooth_dirt"), 0)
    world.density[BOX] = np.clip(depths / 2, -1, 1)
    world.settle()
    return world


def sculpt_at_random(world, rng):
    a, b, c, d = rng.uniform(0.1, 0.45, 4)
    lay(world, lambda x, y, z: 0.8 * (1.5 * np.sin(a * x + b * y) + 1.5 * np.sin(c * x - d * y) - z))
    for _ in range(rng.integers(25)):
        at = np.add(rng.uniform(-14, 14, 3) * (1, 1, 0.2), 0)
        (world.sculpt.add, world.sculpt.dig)[rng.integers(2)](at, rng.uniform(1, 4))
    for _ in range(rng.integers(20)):
        if hit := world.raycast((*rng.uniform(-13, 10, 2), 15), (0, 0, -1)):
            name = str(rng.choice(["brick", "brick", "slab", "stairs", "fence", "smooth_sand", "air"]))
            corner, size = np.subtract(hit.adjacent, (0, 0, rng.integers(2))), rng.integers(1, (4, 4, 3))
            world[tuple(map(slice, corner, corner + size))] = world.blocks.ensure(name)
    if rng.random() < 0.3:
        low = np.s_[-16:16, -16:16, -16:-1]
        world[low] = np.where(world[low] == 0, world.blocks["water"], world[low])
    world.settle()


def random_walks(world, rng, middle, reach, count):
    """Bodies that have come to rest, each with a goal that it has a path to; and how many had none."""
    walks = []
    for _ in range(count):
        tops = [(*(middle[:2] + rng.uniform(-reach, reach, 2)), middle[2]) for _ in range(2)]
        start, goal = (world.raycast(top, (0, 0, -1), ignore=foliage(world)) for top in tops)
        if start and goal:
            width, height = SIZES[rng.integers(len(SIZES))]
            body = Body(world, np.add(start.point, (0, 0, 1.5)), width=width, height=height)
            walks.append(Walk(body, goal.adjacent, {"speed": rng.choice([4, 4, 2.5, 7])}))
    entities = [esper.create_entity(walk.body) for walk in walks]
    for _ in range(20):
        voxelecs.tick(0.1)
    for entity in entities:
        esper.delete_entity(entity, immediate=True)
    walks = [walk for walk in walks if walk.body.on_ground and math.hypot(*walk.body.velocity) < 0.01]
    found = [w for w in walks if world.navigation.find_path(w.body, w.goal, **w.settings).result()]
    return found, len(walks) - len(found)


def foliage(world):
    return [name for name in world.blocks if "leaves" in name or not world.blocks.definition(name).solid]


def follow(walks, dt=1 / 20, seconds=90, each_tick=lambda: None):
    """Run navigators until all have arrived or failed."""
    for walk in walks:
        walk.start, walk.navigator = walk.body.position, Navigator(walk.goal, **walk.settings)
    entities = {esper.create_entity(walk.body, walk.navigator): walk for walk in walks}
    planning = set()
    for _ in range(round(seconds / dt)):
        now = {
            entity for entity, walk in entities.items() if walk.navigator.status is NavigationStatus.PLANNING
        }
        for entity in now - planning:
            entities[entity].searches += 1
        planning = now
        voxelecs.tick(dt)
        each_tick()
        for entity, walk in list(entities.items()):
            walk.airborne += not walk.body.on_ground
            if walk.navigator.status in (NavigationStatus.ARRIVED, NavigationStatus.FAILED):
                esper.delete_entity(entity, immediate=True)
                del entities[entity]
        if not entities:
            break
    for entity in entities:
        esper.delete_entity(entity, immediate=True)
    return walks


def sculpted_round(seed, count=24):
    rng = np.random.default_rng(seed)
    with ground_world() as world:
        sculpt_at_random(world, rng)
        walks, lacking = random_walks(world, rng, np.array((0, 0, 15)), 14, count)
        return follow(walks), lacking


def terrain_round(seed, count=24):
    rng, options = np.random.default_rng(seed), {"budget_ms": None, "light": False, "chunk_size": 32}
    with VoxelWorld(Terrain(smooth=True), seed=seed, pool=ThreadPoolManager(0), **options) as world:
        middle = np.array(world.spawn_point(*rng.integers(-3000, 3000, 2).tolist()))
        world.add_viewer(middle, 72, meshes=False)
        world.settle()
        walks, lacking = random_walks(world, rng, np.add(middle, (0, 0, 40)), 30, count)
        return follow(walks), lacking


if __name__ == "__main__":
    run, (first, rounds) = {"sculpted": sculpted_round, "terrain": terrain_round}[sys.argv[1]], sys.argv[2:]
    total = Counter()
    for seed in range(int(first), int(first) + int(rounds)):
        walks, lacking = run(seed)
        total.update(no_path=lacking, paths=len(walks), arrived=sum(walk.has_arrived for walk in walks))
        total.update(with_one_search=sum(walk.has_arrived and walk.searches == 1 for walk in walks))
        for number, walk in enumerate(walks):
            if not walk.has_arrived:
                print(
                    seed, number, walk.navigator.reason, walk.start, walk.body.position, walk.goal, flush=True
                )
    print(dict(total))
