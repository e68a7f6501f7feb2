"""A small game: walk, swim, fly, dig and build in an endless world."""

from __future__ import annotations

import itertools
import math
import os
import random
from typing import Any

import esper
import numpy as np
from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d.core import CardMaker, NodePath, TextNode, TransparencyAttrib

from voxelecs import (
    Blocks,
    Body,
    FirstPerson,
    Overlay,
    Shape,
    Terrain,
    VoxelOverlay,
    VoxelWorld,
    block_node,
    icon_texture,
)

HOTBAR = ("planks", "brick", "glass", "plank_stairs", "fence", "door", "ladder", "torch", "lantern")
HELP = {
    "W A S D": "walk",
    "Space": "jump, swim up",
    "Shift / Ctrl": "crouch, dive / run",
    "F": "fly",
    "Left click": "dig",
    "Right click": "build, open",
    "Middle click": "pick a block",
    "1-9, wheel": "choose a block",
    "Z / Y": "undo / redo",
    "T": "time of day",
    "H / F3": "help / figures",
    "Esc": "free the mouse",
}
SEED = 6
REACH = 7
DECK = 9  # how high above the ground a new game starts
SLOT = 0.15
WHITE, GOLD, PANEL = (1, 1, 1, 1), (1, 0.87, 0.5, 1), (0.04, 0.06, 0.1, 0.5)


def card(parent: NodePath[Any], frame: tuple[float, float, float, float], color: Any) -> NodePath[Any]:
    maker = CardMaker("card")
    maker.set_frame(*frame)
    node = parent.attach_new_node(maker.generate())
    node.set_color(color)
    node.set_transparency(TransparencyAttrib.M_alpha)
    return node


def label(parent: NodePath[Any], text: str, at: tuple[float, float], **style: Any) -> OnscreenText:
    style = {"scale": 0.038, "fg": WHITE, "align": TextNode.A_left, **style}
    return OnscreenText(text, pos=at, parent=parent, mayChange=True, **style)


class Hotbar:
    """A row of blocks to build with, one of them chosen."""

    def __init__(self, base: ShowBase, blocks: Blocks) -> None:
        self.blocks, self.held, self.slot = blocks, [blocks.ensure(name) for name in HOTBAR], 0
        self.root = base.a2dBottomCenter.attach_new_node("hotbar")
        self.root.set_pos(-SLOT * (len(HOTBAR) - 1) / 2, 0, SLOT * 0.8)
        self.icons: list[NodePath[Any]] = []
        half, inner = SLOT * 0.47, SLOT * 0.39
        for slot, block in enumerate(self.held):
            card(self.root, (-half, half, -half, half), PANEL).set_x(slot * SLOT)
            self.icons.append(card(self.root, (-inner, inner, -inner, inner), WHITE))
            self.icons[slot].set_x(slot * SLOT)
            label(self.root, str(slot + 1), (slot * SLOT - half + 0.006, half - 0.028), scale=0.03)
            self.put(slot, block)
        self.cursor = self.root.attach_new_node("cursor")
        edge = half + 0.007
        for frame in ((-edge, edge, half, edge), (-edge, -half, -edge, edge)):
            card(self.cursor, frame, GOLD).copy_to(self.cursor).set_r(180)
        self.name = label(self.cursor, "", (0, edge + 0.02), align=TextNode.A_center, shadow=(0, 0, 0, 0.8))
        self.choose(0)

    def choose(self, slot: int) -> None:
        self.slot = slot % len(HOTBAR)
        self.cursor.set_x(self.slot * SLOT)
        self.name.text = self.blocks.type_of(self.held[self.slot]).partition("@")[0].replace("_", " ")

    def put(self, slot: int, block: int) -> None:
        self.held[slot] = block
        self.icons[slot].set_texture(icon_texture(block, self.blocks, 128))


class Sandbox:
    def __init__(self, base: ShowBase, world: VoxelWorld) -> None:
        self.base, self.world = base, world
        *position, heading, pitch = world.notes.get("player") or (*world.spawn_point(), 0, 0)
        self.player = player = FirstPerson(world, base, position=position)
        player.heading, player.pitch = heading, pitch
        self.hotbar = hotbar = Hotbar(base, world.blocks)
        self.help = self.make_help()
        self.overlay = Overlay(world, base)  # F3
        self.highlight = VoxelOverlay(world)
        for frame in ((-0.022, 0.022, -0.003, 0.003), (-0.003, 0.003, -0.022, 0.022)):
            card(base.aspect2d, frame, (1, 1, 1, 0.85))
        self.notice = label(base.aspect2d, "", (0, 0.2), scale=0.06, align=TextNode.A_center, bg=PANEL)

        player.on("mouse1", self.dig)
        player.on("mouse2", self.pick)
        player.on("mouse3", self.place)
        player.on("wheel_up", lambda: hotbar.choose(hotbar.slot - 1))
        player.on("wheel_down", lambda: hotbar.choose(hotbar.slot + 1))
        for slot in range(len(HOTBAR)):
            player.on(str(slot + 1), lambda slot=slot: hotbar.choose(slot))  # type: ignore[misc]
        player.on("z", world.undo)
        player.on("y", world.redo)
        player.on("t", self.pass_time)
        player.on("h", lambda: self.help.show() if self.help.is_hidden() else self.help.hide())
        base.task_mgr.add(self.update, "sandbox", sort=49)
        base.task_mgr.do_method_later(1, self.remember_place, "sandbox-place")

    def make_help(self) -> NodePath[Any]:
        panel: NodePath[Any] = self.base.a2dTopLeft.attach_new_node("help")
        card(panel, (0.04, 0.66, -0.046 * len(HELP) - 0.07, -0.04), PANEL)
        for row, (keys, action) in enumerate(HELP.items()):
            label(panel, keys, (0.06, -0.09 - 0.046 * row), fg=GOLD)
            label(panel, action, (0.32, -0.09 - 0.046 * row))
        return panel

    def dig(self) -> None:
        if hit := self.player.aim(REACH):
            self.world[hit.voxel] = "air"
            self.scatter(hit.voxel, hit.block)

    def place(self) -> None:
        hit, world, blocks = self.player.aim(REACH), self.world, self.world.blocks
        if hit is None:
            return
        if (is_open := blocks.properties(hit.block).get("open")) is not None:
            world.set_state(hit.voxel, open=not is_open)
            return
        if not blocks.definition(hit.block).solid and not blocks.properties(hit.block):
            hit = hit._replace(adjacent=hit.voxel, normal=(0, 0, 1))  # a plant gives way
        state = world.state_for(self.hotbar.held[self.hotbar.slot], hit, self.player.direction)
        block = blocks.definition(state)
        voxels = [np.add(hit.adjacent, step) for step in ((0, 0, 0), block.other_part or (0, 0, 0))]
        lo, hi = self.player.body.box
        in_the_way = block.solid and any(np.all((lo < v + 0.999) & (hi > v + 0.001)) for v in voxels)
        if not in_the_way and not any(blocks.definition(world[tuple(v)]).solid for v in voxels):
            world[hit.adjacent] = state

    def pick(self) -> None:
        if hit := self.player.aim(REACH):
            self.hotbar.put(self.hotbar.slot, self.world.blocks.variants(hit.block)[0])
            self.hotbar.choose(self.hotbar.slot)

    def scatter(self, voxel: tuple[int, int, int], block: int) -> None:
        """Throw out chips of a block. Each is an entity with a `Body`, which moves its node."""
        chips, entities = self.base.render.attach_new_node("chips"), []
        model = block_node(block, self.world.blocks, floor=True)
        model.set_scale(0.14)
        model.set_color_scale(*self.world.sky.tint(self.world.light_at(*voxel))[:3], 1)
        for _ in range(8):
            node = chips.attach_new_node("chip")
            model.instance_to(node)
            place = [v + random.uniform(0.2, 0.8) for v in voxel]
            speed = random.uniform(-2, 2), random.uniform(-2, 2), random.uniform(2, 5)
            body = Body(self.world, place, width=0.14, height=0.14, velocity=speed, bounce=0.3, node=node)
            body.step_height = 0
            entities.append(esper.create_entity(body))

        def sweep_up(task: Any) -> None:
            for entity in entities:
                esper.delete_entity(entity, immediate=True)
            chips.remove_node()

        self.base.task_mgr.do_method_later(0.7, sweep_up, "sandbox-chips")

    def pass_time(self) -> None:
        self.world.sky.time_of_day += 1 / 8

    def remember_place(self, task: Any) -> Any:
        """Notes are saved with the world, so a game run with --save goes on where it stopped."""
        if self.player.closed:
            return task.done
        self.world.notes["player"] = [*self.player.position, self.player.heading, self.player.pitch]
        return task.again

    def update(self, task: Any) -> Any:
        player = self.player
        if player.closed:
            return task.done
        self.notice.text = "Loading" if player.body.waiting else "" if player.captured else "Click to play"
        hit = player.aim(REACH)
        self.highlight.voxel = hit.voxel if hit else None
        return task.cont


def find_lookout(terrain: Terrain, seed: int) -> tuple[int, int]:
    """A column on dry land from which, looking along +y, water lies below and high ground beyond."""
    step, half = 8, 64
    heights = terrain.chart(-half * step, -half * step, (2 * half, 2 * half), seed, step)[0]
    views = np.lib.stride_tricks.sliding_window_view(heights, (17, 28))  # each is seen from [8, 0]
    own, near, middle, far = views[..., 8, 0], views[..., 5:12, 1:4], views[..., 3:14, 4:14], views[..., 16:]
    water, peaks = (middle < 0).mean((2, 3)), np.clip(far, 0, 110).mean((2, 3))
    open_ahead = near.max((2, 3)) <= own + 1
    score = (np.minimum(water, 0.6) + 0.01) * (peaks + 1) * (own > 2) * (open_ahead + 0.01)
    i, j = np.unravel_index(np.argmax(score), score.shape)
    return (int(i) + 8 - half) * step, (int(j) - half) * step


def build_deck(world: VoxelWorld, x: int, y: int, z: int) -> None:
    """A wooden deck whose top is at `z`, with lanterns on its posts and stairs down the back."""
    with world.batch(undoable=False):
        world[x - 4 : x + 5, y - 4 : y + 5, z : z + 8] = "air"
        world[x - 3 : x + 4, y - 3 : y + 4, z - 1] = "planks"
        for i, j in itertools.product((x - 3, x + 3), (y - 3, y + 3)):
            world[i, j, z - DECK - 8 : z] = "log"
            world[i, j, z] = "lantern"
        for down in range(DECK + 1):
            world[x - 1 : x + 2, y - 4 - down, z - down : z - down + 3] = "air"
            world[x - 1 : x + 2, y - 4 - down, z - down - 1] = "stairs"


def start(
    base: ShowBase, seed: int | None = None, view_distance: int = 320, path: str | None = None
) -> Sandbox:
    if seed is None and not (path and os.path.exists(path)):  # a save knows its own
        seed = SEED
    world = VoxelWorld(seed=seed, view_distance=view_distance, path=path)
    lantern = Shape.from_boxes(
        [((0.31, 0.31, 0), (0.69, 0.69, 0.44)), ((0.44, 0.44, 0.44), (0.56, 0.56, 0.56))]
    )
    world.blocks.add(
        "lantern", texture=world.blocks.image("lamp"), shape=lantern, light=(15, 11, 6), turns=False
    )
    # Without a graphics card, shadows are worth their cost only in a still picture.
    slow = "llvmpipe" in base.win.get_gsg().get_driver_renderer() and hasattr(base.win, "get_pointer")
    world.attach(base, shadows=not slow, floating_origin=2048)
    if "player" not in world.notes and isinstance(world.generator, Terrain):
        x, y = find_lookout(world.generator, world.seed)
        z = world.generator.height_at(x, y, world.seed) + DECK
        build_deck(world, x, y, z)
        world.notes["player"] = [x + 0.5, y + 0.7, z, 0, -2]
    sandbox = Sandbox(base, world)
    x, y, z = map(math.floor, sandbox.player.position)
    world.ready((x, y, z - 1), (x + 1, y + 1, z)).result()  # so that the first frame has ground in it
    return sandbox


def build(
    base: ShowBase, seed: int | None = None, view_distance: int = 320, path: str | None = None
) -> VoxelWorld:
    return start(base, seed, view_distance, path).world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
