"""A small game: walk, swim, fly, dig and build in an endless world."""

from __future__ import annotations

import math
import os
import random
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import esper
import numpy as np
from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d.core import CardMaker, NodePath, TextNode, TransparencyAttrib

from voxelecs import (
    Blocks,
    Body,
    FirstPerson,
    NotArrived,
    Overlay,
    VoxelOverlay,
    VoxelWorld,
    block_node,
    icon_texture,
)
from voxelecs.samples._sandbox_world import HOTBAR, SEED, add_blocks, build_start

if TYPE_CHECKING:
    from voxelecs.samples._sandbox_online import Online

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
REACH = 7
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
        # Another game's server may lack these blocks. Its first ones fill the rest of the row.
        held = [blocks[name] for name in HOTBAR if name in blocks and not blocks.is_placeholder(name)]
        held += [block for block in range(1, min(len(blocks), 2 * len(HOTBAR))) if block not in held]
        self.blocks, self.held, self.slot = blocks, held[: len(HOTBAR)] or [0], 0
        self.root = base.a2dBottomCenter.attach_new_node("hotbar")
        self.root.set_pos(-SLOT * (len(self.held) - 1) / 2, 0, SLOT * 0.8)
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
        self.slot = slot % len(self.held)
        self.cursor.set_x(self.slot * SLOT)
        self.name.text = self.blocks.type_of(self.held[self.slot]).partition("@")[0].replace("_", " ")

    def put(self, slot: int, block: int) -> None:
        self.held[slot] = block
        self.icons[slot].set_texture(icon_texture(block, self.blocks, 128))


class Sandbox:
    keys = HELP

    def __init__(self, base: ShowBase, world: VoxelWorld, online: Online | None = None) -> None:
        self.base, self.world, self.online = base, world, online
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

        for key, edit in {"mouse1": self.dig, "mouse3": self.place, "z": world.undo, "y": world.redo}.items():
            player.on(key, partial(self.try_edit, edit))
        player.on("mouse2", self.pick)
        player.on("wheel_up", lambda: hotbar.choose(hotbar.slot - 1))
        player.on("wheel_down", lambda: hotbar.choose(hotbar.slot + 1))
        for slot in range(len(HOTBAR)):
            player.on(str(slot + 1), lambda slot=slot: hotbar.choose(slot))  # type: ignore[misc]
        if not online:
            player.on("t", self.pass_time)
        player.on("h", lambda: self.help.show() if self.help.is_hidden() else self.help.hide())
        base.task_mgr.add(self.update, "sandbox", sort=49)
        base.task_mgr.do_method_later(1, self.remember_place, "sandbox-place")

    def make_help(self) -> NodePath[Any]:
        panel: NodePath[Any] = self.base.a2dTopLeft.attach_new_node("help")
        rows = [(keys, action) for keys, action in self.keys.items() if keys != "T" or not self.online]
        card(panel, (0.04, 0.66, -0.046 * len(rows) - 0.07, -0.04), PANEL)
        for row, (keys, action) in enumerate(rows):
            label(panel, keys, (0.06, -0.09 - 0.046 * row), fg=GOLD)
            label(panel, action, (0.32, -0.09 - 0.046 * row))
        return panel

    def wait_for_ground(self) -> None:
        """So that the first frame has ground in it."""
        x, y, z = map(math.floor, self.player.position)
        self.world.ready((x, y, z - 1), (x + 1, y + 1, z)).result()

    def try_edit(self, edit: Callable[[], object]) -> None:
        try:
            edit()
        except NotArrived:  # only a client's world raises it
            assert self.online
            self.online.tell("That part of the world has not arrived")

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


def attach(base: ShowBase, world: VoxelWorld) -> None:
    # Without a graphics card, shadows are worth their cost only in a still picture.
    slow = "llvmpipe" in base.win.get_gsg().get_driver_renderer() and hasattr(base.win, "get_pointer")
    world.attach(base, shadows=not slow, floating_origin=2048)


def start(
    base: ShowBase, seed: int | None = None, view_distance: int = 320, path: str | None = None
) -> Sandbox:
    if seed is None and not (path and os.path.exists(path)):  # a save knows its own
        seed = SEED
    world = VoxelWorld(seed=seed, view_distance=view_distance, path=path)
    add_blocks(world.blocks)
    attach(base, world)
    build_start(world)
    sandbox = Sandbox(base, world)
    sandbox.wait_for_ground()
    return sandbox


def join(
    base: ShowBase, url: str, name: str = "player", password: str = "", view_distance: int = 320
) -> Sandbox:
    """Play in a server's world. The blocks, the time of day and the starting place are the server's."""
    from voxelecs.samples._sandbox_online import Online, connect

    client = connect(url, name, password, view_distance)
    attach(base, client.world)
    sandbox = Sandbox(base, client.world, online=Online(base, client))
    sandbox.wait_for_ground()
    return sandbox


def build(
    base: ShowBase, seed: int | None = None, view_distance: int = 320, path: str | None = None
) -> VoxelWorld:
    return start(base, seed, view_distance, path).world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
