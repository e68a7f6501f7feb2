"""`Hud`: the crosshair, the hotbar, the food bar and the help."""

from __future__ import annotations

from direct.showbase.ShowBase import ShowBase

from voxelecs import FirstPerson
from voxelecs.samples.survival import inventory
from voxelecs.samples.survival.components import HOTBAR_SLOTS
from voxelecs.samples.survival.game import Survival
from voxelecs.samples.survival.view.controls import HELP
from voxelecs.samples.survival.view.panel import Panel
from voxelecs.samples.survival.view.part import Part
from voxelecs.samples.survival.view.widgets import DARK, GOLD, SLOT, Bar, Slot, card, label, spoken


class Hud(Part):
    def __init__(self, base: ShowBase, game: Survival, player: FirstPerson, panel: Panel) -> None:
        super().__init__(base, game, player)
        self.panel = panel
        self.middle = self.new_root(base.aspect2d)
        for frame in ((-0.02, 0.02, -0.003, 0.003), (-0.003, 0.003, -0.02, 0.02)):
            card(self.middle, frame, (1, 1, 1, 0.85))
        self.notice = label(self.middle, 0, 0.2, size=0.07, align="center")

        bottom, left = self.new_root(base.a2dBottomCenter), -SLOT * (HOTBAR_SLOTS - 1) / 2
        self.slots = [Slot(bottom, self.world.blocks, left + SLOT * i, 0.1) for i in range(HOTBAR_SLOTS)]
        self.food = Bar(bottom, left - 0.06, 0.2, 0.4, (0.95, 0.6, 0.2, 1))
        label(bottom, left - 0.06, 0.23, "food", size=0.036)
        self.item = label(bottom, 0.06 - left, 0.195, size=0.05, align="right")

        self.help = self.new_root(base.a2dTopLeft)
        card(self.help, (0.04, 0.7, -0.046 * len(HELP) - 0.07, -0.04), DARK)
        for row, (keys, action) in enumerate(HELP.items()):
            label(self.help, 0.06, -0.09 - 0.046 * row, keys, 0.036).set_text_color(GOLD)
            label(self.help, 0.31, -0.09 - 0.046 * row, action, 0.036)
        player.on("h", lambda: self.help.show() if self.help.is_hidden() else self.help.hide())

    def update(self, dt: float) -> None:
        bag, player = self.game.inventory, self.player
        for index, slot in enumerate(self.slots):
            slot.show(bag.slots[index], index == bag.chosen)
        self.item.text = spoken(inventory.held(bag) or "")
        self.food.show(self.game.hunger.food)
        self.notice.text = "Loading" if player.body.waiting else "" if player.captured else "Click to play"
        self.middle.hide() if self.panel.is_open else self.middle.show()
