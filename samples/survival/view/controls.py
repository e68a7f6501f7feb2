"""`Controls`: turns buttons into the rules' actions, and shows what the player aims at."""

from __future__ import annotations

from functools import partial

from direct.showbase.ShowBase import ShowBase

from voxelecs import FirstPerson, Hit, Overlay, VoxelOverlay
from voxelecs.samples.survival import actions, hunger
from voxelecs.samples.survival.components import HOTBAR_SLOTS
from voxelecs.samples.survival.game import Survival
from voxelecs.samples.survival.view.panel import Panel
from voxelecs.samples.survival.view.part import Part

REACH = 5
HELP = {
    "W A S D": "walk",
    "Space, Shift": "jump, crouch",
    "Left button": "mine, hit",
    "Right button": "place, plant, open, eat",
    "1-9, wheel": "choose an item",
    "E, Q": "inventory, throw",
    "F5, H": "view, help",
    "Esc": "free the mouse",
}


class Controls(Part):
    def __init__(self, base: ShowBase, game: Survival, player: FirstPerson, panel: Panel) -> None:
        super().__init__(base, game, player)
        self.panel, self.highlight = panel, VoxelOverlay(game.world)
        Overlay(game.world, base)  # F3
        player.on("mouse1", partial(actions.attack, game))
        self.events.accept("mouse1-up", setattr, [game.hands, "mining", False])
        player.on("mouse3", self.use)
        player.on("q", partial(actions.throw, game))
        player.on("wheel_up", lambda: self.choose(game.inventory.chosen - 1))
        player.on("wheel_down", lambda: self.choose(game.inventory.chosen + 1))
        for slot in range(HOTBAR_SLOTS):
            player.on(str(slot + 1), partial(self.choose, slot))
        self.events.accept("e", panel.toggle)  # `player.on` would not hear it while the mouse is free

    def choose(self, slot: int) -> None:
        self.game.inventory.chosen = slot % HOTBAR_SLOTS

    def use(self) -> None:
        hit = self.game.hands.target
        if isinstance(hit, Hit) and self.world.blocks.type_of(hit.block) == "furnace":
            self.panel.open(hit.voxel)
        else:
            actions.use(self.game)
        self.update(0)  # a second click in this frame must aim at what the first has left

    def update(self, dt: float) -> None:
        hands, player = self.game.hands, self.player
        hands.target, hands.direction = player.aim(REACH, bodies=True), player.direction
        hands.mining &= player.captured
        self.highlight.voxel = hands.target.voxel if isinstance(hands.target, Hit) else None
        self.highlight.progress = hands.progress if hands.voxel == self.highlight.voxel else 0
        player.speed = hunger.walking_speed(self.game.hunger)
