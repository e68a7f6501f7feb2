"""A whole game to start from: mine, craft, farm and herd, then quit and find it all again.

The modules beside this one are the rules, and need no window: begin with `game.py`. `view/` draws the game
and takes input. The rules never import it.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from direct.showbase.ShowBase import ShowBase

from voxelecs import FirstPerson, VoxelWorld
from voxelecs.samples.survival.game import Survival
from voxelecs.samples.survival.view.controls import Controls
from voxelecs.samples.survival.view.daylight import Daylight
from voxelecs.samples.survival.view.hud import Hud
from voxelecs.samples.survival.view.panel import Panel
from voxelecs.samples.survival.view.scene import Scene

SAVE = "survival.db"
SEED = 9


class Session(NamedTuple):
    world: VoxelWorld
    game: Survival
    player: FirstPerson
    panel: Panel


def start(
    base: ShowBase, seed: int | None = None, view_distance: int = 320, path: str | None = SAVE
) -> Session:
    if seed is None and not (path and os.path.exists(path)):  # a save knows its own
        seed = SEED
    world = VoxelWorld(seed=seed, view_distance=view_distance, path=path)
    if path:
        print(f"The game is kept in {os.path.abspath(path)}")
    game = Survival(world)  # before `attach`, which prepares the textures of its blocks
    # Without a graphics card, shadows are worth their cost only in a still picture.
    slow = "llvmpipe" in base.win.get_gsg().get_driver_renderer() and hasattr(base.win, "get_pointer")
    world.attach(base, shadows=not slow, floating_origin=2048)

    player = FirstPerson(world, base, entity=game.player, keys={"view": "f5", "fly": None})
    if game.is_new:
        player.third_person, player.pitch = True, -9
    panel = Panel(base, game, player)
    Controls(base, game, player, panel)
    Scene(base, game, player)
    Hud(base, game, player, panel)
    Daylight(world)
    return Session(world, game, player, panel)


def build(
    base: ShowBase, seed: int | None = None, view_distance: int = 320, path: str | None = SAVE
) -> VoxelWorld:
    return start(base, seed, view_distance, path).world
