"""Creatures that find paths on the pool and walk them as bodies, with a processor of the game's own."""

from __future__ import annotations

import math
import random
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import esper
import numpy as np
from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d.core import LineSegs, NodePath

from voxelecs import Body, Flat, FlyCamera, Model, Overlay, VoxelWorld, add_system, model_node

Voxel = tuple[int, int, int]

HALF = 24  # the garden reaches this far from the origin
COSTS = {"gravel": 0.4, "water": 4, "leaves": math.inf}  # they like paths, avoid wading and spare the hedges
COLORS = [(235, 80, 70), (250, 190, 50), (80, 160, 250), (240, 130, 220), (250, 250, 250), (255, 140, 50)]
SPEED = 3.5
PATIENCE = 2.0  # seconds without reaching the next voxel, after which a walker asks for a new path


@dataclass
class Walker:
    color: tuple[int, int, int]
    request: Future[list[Voxel] | None] | None = None
    path: deque[Voxel] = field(default_factory=deque)
    trail: NodePath[Any] = field(default_factory=NodePath)
    stuck_for: float = 0.0


class WalkSystem(esper.Processor):
    """Asks for a path to a random place, and steers along it once it has come."""

    def __init__(self, world: VoxelWorld, render: NodePath[Any], places: list[Voxel], seed: int) -> None:
        self.world, self.render, self.places, self.random = world, render, places, random.Random(seed)

    def process(self, dt: float) -> None:
        for _, (body, walker) in esper.get_components(Body, Walker):
            if walker.path:
                self.steer(body, walker, dt)
            elif walker.request is None:
                body.walk = (0, 0, 0)
                x, y, z = (math.floor(v + 0.01) for v in body.position)
                goal = self.random.choice(self.places)
                walker.request = self.world.find_path((x, y, z), goal, costs=COSTS, diagonal=True)
            elif walker.request.done():
                walker.path.extend(walker.request.result() or ())
                walker.request = None
                self.draw(walker)

    def steer(self, body: Body, walker: Walker, dt: float) -> None:
        (x, y, z), (i, j, k) = body.position, walker.path[0]
        dx, dy = i + 0.5 - x, j + 0.5 - y
        distance = math.hypot(dx, dy)
        walker.stuck_for += dt
        if distance < 0.3 or walker.stuck_for > PATIENCE:
            walker.path.popleft()
            if walker.stuck_for > PATIENCE:
                walker.path.clear()
            walker.stuck_for = 0
            return
        body.walk = (SPEED * dx / distance, SPEED * dy / distance, 0)
        body.node.set_h(math.degrees(math.atan2(-body.velocity[0], body.velocity[1])))
        if k > z and body.on_ground and any(body.blocked[:2]):
            body.jump()

    def draw(self, walker: Walker) -> None:
        lines = LineSegs()
        red, green, blue = walker.color
        lines.set_color(red / 255, green / 255, blue / 255)
        lines.set_thickness(2)
        aside = self.random.uniform(0.25, 0.75)  # so that shared stretches lie side by side
        for x, y, z in walker.path:
            lines.draw_to(*self.world.to_scene((x + aside, y + aside, z + 0.1)))
        walker.trail.remove_node()
        walker.trail = self.render.attach_new_node(lines.create())


def plant_garden(world: VoxelWorld, rng: random.Random) -> list[Voxel]:
    """Hedges, paths, a pond and a terraced hill. Returns the places worth walking to."""
    for ring in (HALF - 1, 12):
        world[-ring : ring + 1, -ring : ring + 1, 0:2] = "leaves"
        world[1 - ring : ring, 1 - ring : ring, 0:2] = "air"
    along, across = slice(2 - HALF, HALF - 1), slice(-1, 2)
    for xs, ys in ((along, across), (across, along)):
        world[xs, ys, 0:2], world[xs, ys, -1] = "air", "gravel"
    for level in range(4):
        side = 7 - 2 * level
        world[-side : side + 1, -side : side + 1, level] = "brick" if level % 2 else "cobblestone"
    world[0, 0, 4] = "lamp"
    world[5:21, -21:-13, -1], world[6:20, -20:-14, -1] = "sand", "water"
    world[12:14, -21:-13, -1] = "planks"
    for x, y in ((-18, 17), (17, 18), (-17, -18), (-7, 18), (18, 7)):
        world[x - 2 : x + 3, y - 2 : y + 3, 4:6] = world[x - 1 : x + 2, y - 1 : y + 2, 6] = "birch_leaves"
        world[x, y, 0:5] = "birch_log"
    ground = world[along, along, -1:1]
    lawn = np.argwhere((ground[:, :, 0] == world.blocks["grass"]) & (ground[:, :, 1] == 0)) + 2 - HALF
    places = [(x, y, 0) for x, y in lawn.tolist()]
    for place in rng.sample(places, 150):
        world[place] = rng.choice(["flower_red", "flower_yellow", "tall_grass"])
    return places + [(1, 1, 4), (-1, -1, 4)] * 100


def creature(color: tuple[int, int, int]) -> NodePath[Any]:
    """A little figure, 1.6 voxels tall, that faces +y."""
    colors = np.zeros((4, 4, 8, 4), np.uint8)
    colors[:, :, 5:] = (245, 205, 170, 255)
    colors[:, 1:3, 2:5] = colors[:, :, 7] = (*color, 255)
    colors[::3, 1:3, :2] = colors[::3, 3, 6] = (40, 40, 55, 255)
    cells = np.argwhere(colors[..., 3])
    figure = NodePath("creature")
    model = model_node(Model(cells, colors[tuple(cells.T)]), center=False)
    model.reparent_to(figure)
    model.set_pos_hpr_scale((-0.4, -0.4, 0), (0, 0, 0), (0.2, 0.2, 0.2))
    return figure


def build(
    base: ShowBase, seed: int | None = 1, view_distance: int = 160, path: str | None = None
) -> VoxelWorld:
    world = VoxelWorld(Flat(block="grass"), seed=seed, view_distance=view_distance, path=path)
    world.attach(base, shadows=True)
    rng = random.Random(seed)
    places = plant_garden(world, rng)
    figures = {color: creature(color) for color in COLORS}
    for color in COLORS * 4:
        x, y, z = rng.choice(places)
        node = figures[color].copy_to(base.render)
        body = Body(world, (x + 0.5, y + 0.5, z), height=1.6, air_control=6, buoyancy=0.5, node=node)
        esper.create_entity(body, Walker(color))
    add_system(WalkSystem(world, base.render, places, seed or 0))

    base.camera.set_pos(21, -37, 22)
    base.camera.look_at(2, -6, 0)
    FlyCamera(base, speed=15, fov=50)
    Overlay(world, base)
    OnscreenText(
        "W A S D to fly, drag to look",
        parent=base.a2dBottomCenter,
        pos=(0, 0.06),
        fg=(1, 1, 1, 1),
        scale=0.05,
    )
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
