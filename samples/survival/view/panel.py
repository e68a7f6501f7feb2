"""`Panel`: the inventory, under the recipes or under a furnace. Clicks on it leave the mouse free."""

from __future__ import annotations

from functools import partial

from direct.gui import DirectGuiGlobals
from direct.gui.DirectFrame import DirectFrame
from direct.showbase.ShowBase import ShowBase

from voxelecs import FirstPerson
from voxelecs.samples.survival import crafting, furnace, inventory
from voxelecs.samples.survival.components import ALL_SLOTS, HOTBAR_SLOTS
from voxelecs.samples.survival.game import Survival
from voxelecs.samples.survival.view.part import Part
from voxelecs.samples.survival.view.widgets import GOLD, SLOT, Bar, Slot, label, spoken

LEFT = -SLOT * (HOTBAR_SLOTS - 1) / 2  # the middle of a row's first slot
EDGE = LEFT - SLOT * 0.46
ROWS = (-0.36, -0.05, -0.19)  # the hotbar is the lowest


class Panel(Part):
    def __init__(self, base: ShowBase, game: Survival, player: FirstPerson) -> None:
        super().__init__(base, game, player)
        self.furnace: furnace.Voxel | None = None
        self.picked: int | None = None  # the slot that the next click moves
        self.frame = DirectFrame(
            self.new_root(base.aspect2d),
            frameSize=(-0.69, 0.69, -0.49, 0.49),
            frameColor=(0.08, 0.09, 0.12, 0.93),
        )
        blocks = self.world.blocks
        label(self.frame, EDGE, 0.05, "Inventory", 0.05).set_text_color(GOLD)
        self.slots = [
            Slot(
                self.frame,
                blocks,
                LEFT + SLOT * (i % HOTBAR_SLOTS),
                ROWS[i // HOTBAR_SLOTS],
                partial(self.click, i),
            )
            for i in range(ALL_SLOTS)
        ]
        self._add_recipes()
        self._add_furnace()
        self.frame.hide()
        self.events.accept("escape", self.frame.hide)

    def _add_recipes(self) -> None:
        page = self.recipe_page = self.frame.attach_new_node("recipes")
        label(page, EDGE, 0.39, "Crafting", 0.05).set_text_color(GOLD)
        hint, self.recipes = label(page, EDGE, 0.155, size=0.04), {}
        for index, (product, parts) in enumerate(crafting.RECIPES.items()):
            craft = partial(crafting.craft, self.game.inventory, product)
            slot = self.recipes[product] = Slot(page, self.world.blocks, LEFT + SLOT * index, 0.29, craft)
            needs = " and ".join(f"{amount} {spoken(item)}" for item, amount in parts.items())
            text = f"{spoken(product.item)}: takes {needs}"
            slot.root.bind(DirectGuiGlobals.ENTER, lambda event, text=text: hint.set_text(text))

    def _add_furnace(self) -> None:
        page = self.furnace_page = self.frame.attach_new_node("furnace")
        label(page, EDGE, 0.39, "Furnace", 0.05).set_text_color(GOLD)
        self.furnace_slots = {}
        for name, x in zip(furnace.SLOTS, (-SLOT, -2.5 * SLOT, 2.5 * SLOT), strict=True):
            self.furnace_slots[name] = Slot(page, self.world.blocks, x, 0.27, partial(self.take, name))
            label(page, x, 0.16, name, 0.036, "center")
        self.progress = Bar(page, -0.04, 0.27, 0.29, (1, 0.55, 0.15, 1))

    @property
    def is_open(self) -> bool:
        return not self.frame.is_hidden()

    def open(self, furnace_voxel: furnace.Voxel | None = None) -> None:
        self.furnace, self.picked, self.player.captured = furnace_voxel, None, False
        (self.furnace_page if furnace_voxel else self.recipe_page).show()
        (self.recipe_page if furnace_voxel else self.furnace_page).hide()
        self.frame.show()

    def toggle(self) -> None:
        if self.is_open:
            self.player.captured = True
        else:
            self.open()

    def click(self, index: int) -> None:
        bag = self.game.inventory
        if self.furnace:
            furnace.put(self.world, self.furnace, bag, index)
        elif self.picked is not None:
            inventory.move(bag, self.picked, index)
            self.picked = None
        elif bag.slots[index]:
            self.picked = index

    def take(self, slot: str) -> None:
        if self.furnace:
            furnace.take(self.world, self.furnace, self.game.inventory, slot)

    def update(self, dt: float) -> None:
        if self.player.captured:  # as after a click beside the panel
            self.frame.hide()
        if not self.is_open:
            return
        bag = self.game.inventory
        for index, slot in enumerate(self.slots):
            slot.show(bag.slots[index], index == self.picked)
        for product, slot in self.recipes.items():
            slot.show(product)
            slot.icon.set_alpha_scale(1 if crafting.can_craft(bag, product) else 0.25)
        if self.furnace:
            contents = furnace.contents(self.world, self.furnace)
            for name, slot in self.furnace_slots.items():
                slot.show(getattr(contents, name))
            self.progress.show(contents.progress / furnace.SMELTING_TIME)

    def close(self) -> None:
        for slot in (*self.slots, *self.recipes.values(), *self.furnace_slots.values()):
            slot.root.destroy()
        self.frame.destroy()
        super().close()
