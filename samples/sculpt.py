"""Smooth ground: dig tunnels, raise hills, and build with blocks on them."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

from direct.showbase.ShowBase import ShowBase

from voxelecs import Hit, Terrain, VoxelWorld
from voxelecs.samples._sandbox_world import SEED, add_blocks, find_lookout
from voxelecs.samples.sandbox import HELP, PANEL, Sandbox, attach, label

BRUSHES = ("dig", "raise", "smooth", "flatten", "paint")
PAINT, DIRT = "smooth_gravel", "smooth_dirt"
REACH = 24
PAUSE = 0.08  # seconds between two strokes while the button is held


class Sculptor(Sandbox):
    """The sandbox's player and blocks, with a brush on the left button."""

    keys = HELP | {"Left click": "use the brush", "Q": "choose a brush", "[ / ]": "brush size"}

    def __init__(self, base: ShowBase, world: VoxelWorld) -> None:
        super().__init__(base, world)
        self.brush, self.radius, self.dug = BRUSHES[0], 3, Counter[str]()
        self.level: float | None = None  # the height at which a held stroke began
        self.next_stroke = 0.0
        self.status = label(base.a2dTopRight, "", (-0.55, -0.09), bg=PANEL)
        self.player.on("q", self.next_brush)
        self.player.on("[", lambda: self.resize(-1))
        self.player.on("]", lambda: self.resize(1))

    def next_brush(self) -> None:
        self.brush = BRUSHES[(BRUSHES.index(self.brush) + 1) % len(BRUSHES)]

    def resize(self, change: int) -> None:
        self.radius = min(max(self.radius + change, 2), 12)

    def ground_in_sight(self) -> Hit | None:
        hit = self.player.aim(REACH, kinds=("opaque", "foliage", "transparent"))  # it looks through plants
        return hit if hit and self.world.blocks.definition(hit.block).smooth else None

    def dig(self) -> None:
        """A click breaks a block, or begins a stroke that `update` repeats."""
        near = self.player.aim()
        if near and (block := self.world.blocks.definition(near.block)).solid and not block.smooth:
            super().dig()
        elif hit := self.ground_in_sight():
            self.level = hit.point[2]
            self.stroke(hit)

    def stroke(self, hit: Hit) -> None:
        sculpt, (x, y, _) = self.world.sculpt, hit.point
        if self.brush == "dig":
            self.dug.update(sculpt.dig(hit.point, self.radius, strength=0.5, falloff=0.5))
        elif self.brush == "raise":
            sculpt.add(hit.point, self.radius, strength=0.3)
        elif self.brush == "smooth":
            sculpt.smooth(hit.point, self.radius)
        elif self.brush == "flatten" and self.level is not None:
            sculpt.flatten((x, y, self.level), self.radius, strength=0.5)
        else:
            sculpt.paint(hit.point, self.radius, PAINT, falloff=0.3)
        self.next_stroke = self.base.clock.frame_time + PAUSE

    def update(self, task: Any) -> Any:
        if self.player.closed:
            return task.done
        watcher: Any = self.base.mouseWatcherNode  # None without a window
        if not (watcher and watcher.is_button_down("mouse1")):
            self.level = None
        is_due = self.level is not None and self.base.clock.frame_time >= self.next_stroke
        if is_due and (hit := self.ground_in_sight()):
            self.stroke(hit)
        amounts = (f"{name.removeprefix('smooth_')}: {count}" for name, count in self.dug.most_common(6))
        self.status.text = "\n".join([f"{self.brush}, radius {self.radius}", *amounts]).replace("_", " ")
        return super().update(task)


def build_start(world: VoxelWorld, terrain: Terrain) -> None:
    """A brick house on a levelled hill, with a path up to it, and a tunnel through the next hill."""
    x, y = find_lookout(terrain, world.seed)
    ground, sculpt = terrain.height_at(x, y, world.seed), world.sculpt
    with world.batch(undoable=False):
        near = (x - 30, y - 34, ground - 12), (x + 36, y + 30, ground + 40)
        trees = [name for name in world.blocks if name.endswith(("log", "leaves", "cactus"))]
        world.edit.replace(*near, trees, "air")
        sculpt.add((x + 4, y + 4, ground), 24, strength=9)
        top = ground + 8
        sculpt.flatten((x + 4, y + 4, top), 10, falloff=0.4)
        sculpt.add((x + 21, y + 1, ground + 3), 15, strength=16)
        for step in range(-12, 15):
            at = x + 20 + step / 2, y + step, ground + 3.6
            sculpt.dig(at, 2.6)
            sculpt.paint((*at[:2], ground + 3), 3.5, DIRT)
        world[x + 19, y, ground + 1] = "lantern"
        build_house(world, x + 1, y + 2, top)
        for step in range(24):
            above = x + 4.5 + step**2 / 90, y + 1 - step, top + 2
            if hit := world.raycast(above, (0, 0, -1), 30, kinds="opaque"):
                sculpt.paint(hit.point, 1.5, PAINT)
    eye = x + 0.5, y - 27.5
    feet = world.raycast((*eye, top + 20), (0, 0, -1), 80, kinds=("opaque", "liquid"))
    world.notes["player"] = [*eye, feet.point[2] + 0.1 if feet else top, -8, 5]


def build_house(world: VoxelWorld, x: int, y: int, z: int) -> None:
    world[x : x + 7, y : y + 6, z - 1 : z + 4] = "brick"
    world[x + 1 : x + 6, y + 1 : y + 5, z : z + 4] = "air"
    world[x + 1, y, z + 1] = world[x + 5, y, z + 1] = "glass"
    world[x + 3, y, z], world[x + 3, y + 3, z] = "door", "lantern"
    for rise in range(4):
        world[x - 1 : x + 8, y - 1 + rise : y + 7 - rise, z + 4 + rise] = "planks"


def start(
    base: ShowBase, seed: int | None = None, view_distance: int = 256, path: str | None = None
) -> Sculptor:
    if seed is None and not (path and os.path.exists(path)):  # a save knows its own
        seed = SEED
    terrain = Terrain(smooth=True)
    world = VoxelWorld(
        terrain, seed=seed, view_distance=view_distance, far_distance=8 * view_distance, path=path
    )
    add_blocks(world.blocks)
    for name in (PAINT, DIRT):
        world.blocks.ensure(name)
    attach(base, world)
    if "player" not in world.notes:
        build_start(world, terrain)
    sculptor = Sculptor(base, world)
    sculptor.wait_for_ground()
    return sculptor


def build(
    base: ShowBase, seed: int | None = None, view_distance: int = 256, path: str | None = None
) -> VoxelWorld:
    return start(base, seed, view_distance, path).world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
