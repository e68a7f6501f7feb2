"""Random obstacle courses, each with a body and a goal, and a plain search to check `find_path` against.

`python -m tests.support.courses FIRST_SEED ROUNDS [N]` runs more of them than the tests do. A round has 32
courses, and the plain search, which is slow, takes every Nth.
"""

import itertools
import math
import sys
from collections import Counter
from dataclasses import dataclass

import esper
import numpy as np

import voxelecs
from voxelecs import Blocks, Body, Empty, NavigationStatus, Navigator, Shape, ThreadPoolManager, VoxelWorld
from voxelecs.blocks.tables import IS_LIQUID, WATERLOGGED

SIDE, GROUND, COURSES = 8, 4, 32  # a course lies in one chunk, inside a wall
SIZES = [
    (0.6, 1.8),
    (0.6, 1.8),
    (0.3, 0.4),
    (0.4, 0.7),
    (0.75, 1.4),
    (0.9, 0.9),
    (0.6, 1.95),
    (1, 2),
    (1.4, 1.6),
]
OPENING = ("door", "gate", "trapdoor")
PIECES = ("stone", "plank_slab", "plank_stairs", "rug", "fence", "wall", "pane", "chest", "ladder", *OPENING)


@dataclass
class Course:
    corner: tuple
    body: Body
    goal: tuple
    settings: dict
    path: list = None
    navigator: Navigator = None


def course_blocks():
    blocks = Blocks.default()
    blocks.add("rug", shape=Shape.slab(1 / 16))
    for name in PIECES:
        blocks.ensure(name)
    return blocks


def layout(rng, blocks):
    """The voxels of one chunk: uneven ground with pits and pools, things on it, towers and low ceilings."""
    voxels, clutter = np.zeros((16, 16, 16), np.uint16), rng.uniform(0.1, 0.6)
    voxels[: SIDE + 2, : SIDE + 2] = blocks["stone"]
    patch = rng.integers(1, 4)
    heights = GROUND + rng.choice([-4, -2, -1, 0, 0, 0, 0, 0, 0, 1, 1, 2], (SIDE, SIDE)).repeat(
        patch, 0
    ).repeat(patch, 1)
    pieces = PIECES if rng.random() < 0.7 else rng.choice(PIECES, 3)
    is_flooded, states = rng.random() < 0.4, {name: blocks.variants(name) for name in PIECES}
    states = {
        name: [each for each in ids if not blocks.properties(each).get("water")]
        for name, ids in states.items()
    }
    for x, y in np.ndindex(SIDE, SIDE):
        column, z = voxels[x + 1, y + 1], max(heights[x, y], 1)
        column[z:] = 0
        if rng.random() < 0.15:
            column[z + rng.integers(1, 4)] = rng.choice(
                states[rng.choice(["stone", "plank_slab", "trapdoor"])]
            )
        if rng.random() < clutter:
            name = rng.choice(pieces)
            block = rng.choice(states[name])
            if name == "door":
                column[z : z + 2] = [blocks.state(block, part=part) for part in ("lower", "upper")]
            else:
                column[z : z + (rng.integers(1, 6) if name == "ladder" else 1)] = block
        if is_flooded:
            column[:GROUND][column[:GROUND] == 0] = blocks["water"]
    return voxels


def box_at(body, place, spare=0.0):
    half = body.width / 2
    x, y, z = map(float, place)
    return (x - half, y - half, z), (x + half, y + half, z + body.height + spare)


def is_free(world, body, place):
    """Whether the box overlaps no collision box."""
    lo, hi = box_at(body, place)
    tables = world.blocks.tables
    for voxel in itertools.product(
        *(range(math.floor(a) - 1, math.floor(b) + 1) for a, b in zip(lo, hi, strict=True))
    ):
        block = world.peek(*voxel)
        if block and world.blocks.definition(block).solid:
            shape = tables.collision[block]
            boxes = tables.boxes[tables.box_start[shape] : tables.box_start[shape + 1]] + np.tile(voxel, 2)
            if ((boxes[:, :3] + 1e-6 < hi) & (boxes[:, 3:] - 1e-6 > lo)).all(axis=1).any():
                return False
    return True


def resting_place(world, rng, body, corner, middle):
    """Where the body comes to rest from a random place that it fits in, or None."""
    for _ in range(30):
        x, y = rng.integers(1, SIDE + 1, 2) + (rng.random(2) if middle is None else middle)
        place = np.add(corner, (x, y, GROUND + rng.integers(-1, 4)))
        if is_free(world, body, place):
            return tuple((place + world.move_box(*box_at(body, place), (0, 0, -9)).offset).tolist())
    return None


def make_courses(world, seed):
    rng, courses = np.random.default_rng(seed), []
    corners = [(16 * (i % 8), 16 * (i // 8), 0) for i in range(COURSES)]
    for x, y, _ in corners:
        world[x : x + 16, y : y + 16, 0:16] = layout(rng, world.blocks)
    world.settle()
    for corner in corners:
        width, height = SIZES[rng.integers(len(SIZES))]
        body = Body(world, corner, width=width, height=height, buoyancy=rng.choice([1.25, 1.25, 0.4]))
        settings = {"speed": rng.choice([4, 4, 2.5, 7]), "doors": OPENING[: rng.integers(4)]}
        if rng.random() < 0.3:
            body.step_height, body.gravity = rng.choice([0, 0.6, 1.1]), rng.choice([12, 28, 40])
            body.climb_speed, body.careful = rng.choice([0, 3, 6]), bool(rng.random() < 0.3)
            body.solid, body.friction = bool(rng.integers(2)), rng.choice([0, 3, 14])
            settings |= {"jump_speed": rng.choice([0, 8.5, 11]), "drop": rng.choice([1, 3, 8])}
        middle = 1 - math.ceil(width) % 2 / 2
        start = resting_place(world, rng, body, corner, middle if rng.random() < 0.6 else None)
        end = resting_place(world, rng, body, corner, middle)
        if start and end:
            body.position = start
            goal = math.floor(end[0] - middle), math.floor(end[1] - middle), math.ceil(end[2])
            courses.append(Course(corner, body, goal, settings))
    return courses


class PlainSearch:
    """Breadth first, by `move_box` in small steps. It opens no door, jumps no gap and cuts no corner."""

    def __init__(self, world, course):
        self.world, self.body, navigator = world, course.body, Navigator(**course.settings)
        self.rise = max(self.body.step_height, navigator.jump_speed**2 / (2 * self.body.gravity) - 0.05)
        self.drop, self.middle = navigator.drop, 1 - math.ceil(self.body.width) % 2 / 2

    def moved(self, place, motion, step=0.0):
        offset = self.world.move_box(*box_at(self.body, place, 0.045), motion, step).offset
        return tuple(round(a + b, 7) for a, b in zip(place, offset, strict=True))

    def is_held(self, place):
        lo, hi = box_at(self.body, place)
        spans = (range(math.floor(a + 1e-6), math.ceil(b - 1e-6)) for a, b in zip(lo, hi, strict=True))
        ids, tables = (
            [self.world.peek(*voxel) or 0 for voxel in itertools.product(*spans)],
            self.world.blocks.tables,
        )
        swims = self.body.buoyancy >= 1 and (tables.flags[ids] & (IS_LIQUID | WATERLOGGED)).any()
        return swims or (self.body.climb_speed > 0 and tables.climbable[ids].any())

    def walked(self, start, way):
        """The end of a walk to the next voxel, which goes only up or only down; or None."""
        place, heights, dx, dy = start, [start[2]], way[0] / 16, way[1] / 16
        for _ in range(16):
            wanted = place[0] + dx, place[1] + dy
            place = self.moved(place, (dx, dy, 0), self.rise)
            if place[:2] != wanted:
                return None
            fallen = self.moved(place, (0, 0, -9))
            place = place if fallen == place or self.is_held(place) else fallen
            heights.append(place[2])
        is_one_way = heights in (sorted(heights), sorted(heights, reverse=True))
        return place if is_one_way and -self.drop <= place[2] - start[2] <= self.rise else None

    def neighbours(self, place):
        ends = [self.walked(place, way) for way in ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0))]
        if self.is_held(place):
            ends += [self.moved(place, (0, 0, math.floor(place[2]) + way - place[2])) for way in (1, -1)]
        for end in (end for end in ends if end is not None):
            stands = self.moved(end, (0, 0, -0.01))[2] == end[2]
            if stands or (self.is_held(end) and end[2] % 1 == 0):
                yield end

    def reaches(self, goal):
        """False also for a body that it does not cover: a careful one, or one that starts off the lattice."""
        start = self.body.position
        if self.body.careful or (start[0] - self.middle) % 1 or not is_free(self.world, self.body, start):
            return False
        found = [start]
        for place in found:
            if (place[0] - self.middle, place[1] - self.middle, math.ceil(place[2])) == goal:
                return True
            found += [each for each in self.neighbours(place) if each not in found]
        return False


def course_world():
    bounds, pool = ((0, 0, 0), (128, 16 * COURSES // 8, 16)), ThreadPoolManager(0)
    world = VoxelWorld(
        Empty(), blocks=course_blocks(), chunk_size=16, bounds=bounds, pool=pool, budget_ms=None, light=False
    )
    world.add_viewer((64, 32, 8), 96, meshes=False)
    world.settle()
    return world


def run_round(world, seed, oracle_every=1):
    """Returns counts, and a description of each course on which the search or a navigator fell short."""
    courses, counts, faults = make_courses(world, seed), Counter(), []
    for number, course in enumerate(courses):
        course.path = world.navigation.find_path(course.body, course.goal, **course.settings).result()
        counts.update(courses=1, paths=course.path is not None)
        if number % oracle_every == 0:
            is_reached = PlainSearch(world, course).reaches(course.goal)
            counts.update(checked=1, plain_paths=is_reached)
            if is_reached and course.path is None:
                faults.append(("no path found", seed, course))
    walking = [course for course in courses if course.path]
    starts = [course.body.position for course in walking]
    for course in walking:
        course.navigator = Navigator(course.goal, **course.settings)
    entities = [esper.create_entity(course.body, course.navigator) for course in walking]
    ends, connect = {}, world.navigation.on_arrived.connect
    handler = connect(
        lambda event: ends.update({event.entity: esper.component_for_entity(event.entity, Body).position})
    )
    dt = (1 / 10, 1 / 24, 1 / 60)[seed % 3]
    for _ in range(round(90 / dt)):
        voxelecs.tick(dt)
        if all(
            course.navigator.status in (NavigationStatus.ARRIVED, NavigationStatus.FAILED)
            for course in walking
        ):
            break
    for entity, course, start in zip(entities, walking, starts, strict=True):
        middle = 1 - math.ceil(course.body.width) % 2 / 2
        offset = np.subtract(ends.get(entity, math.inf), course.goal) - (middle, middle, 0)
        if max(abs(offset[:2])) > 0.5 or abs(offset[2]) > 1:
            faults.append(
                (f"{course.navigator.status}, {course.navigator.reason}, from {start}", seed, course)
            )
        esper.delete_entity(entity, immediate=True)
    world.navigation.on_arrived.disconnect(handler)
    return counts, faults


if __name__ == "__main__":
    first, rounds = map(int, sys.argv[1:3])
    total, failed = Counter(), 0
    with course_world() as world:
        for seed in range(first, first + rounds):
            counts, faults = run_round(world, seed, *map(int, sys.argv[3:]))
            total, failed = total + counts, failed + len(faults)
            for fault in faults:
                print(*fault, flush=True)
    print(dict(total), "faults:", failed)
    sys.exit(failed > 0)
