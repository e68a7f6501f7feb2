"""`Survival`: puts the rules together on a world, and starts a new game or goes on with a saved one."""

from __future__ import annotations

from functools import partial

import esper

from voxelecs import Body, Navigation, Persistent, Resource, VoxelWorld
from voxelecs.samples.survival import (
    animals,
    crops,
    drops,
    furnace,
    homestead,
    hunger,
    inventory,
    items,
    mining,
)
from voxelecs.samples.survival.components import SAVED, Hands, Hunger, Inventory, Stack

SYSTEMS = (mining.MiningSystem, drops.DropSystem, animals.AnimalSystem, hunger.HungerSystem)
KIT = {"planks": 24, "torch": 8, "seeds": 6, "door": 1, "ladder": 6, "coal": 3, "iron_ore": 3, "bread": 2}


class Survival(Resource):
    """As a `Resource`, it takes its systems and handlers along when the world closes.

    Attributes:
        player: The player's entity. `body`, `inventory`, `hunger` and `hands` are its components.
        is_new: Whether the world had no player.
    """

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        # Blocks, rules and components come before the first tick, in which saved chunks may arrive.
        items.add_blocks(world.blocks)
        world.rules.falling(["sand", "gravel"])
        world.rules.spreading("water", renew=True)
        crops.add_rules(world)
        furnace.add_rules(world)
        for component in SAVED:
            world.persist(component)
        for system in SYSTEMS:
            self.require_system(system)
        self.connect(world.bodies.on_overlap, drops.pick_up)
        self.connect(world.entities.on_first_generated, partial(animals.populate, world))
        world.history.limit = 0  # the game has no undo
        # What is first used during play would be compiled in the middle of a frame.
        world.query.warm_up("raycast", "body_rays", "solid_bodies", "sensors", "many_bodies")
        Navigation.warm_up()
        world.light_at(0, 0, 0)

        # The player is always loaded, so a saved one is here already.
        saved = world.entities.get(world.notes.get("player"))
        self.is_new = saved is None
        self.player = self._new_player() if saved is None else saved
        self.body = esper.component_for_entity(self.player, Body)
        self.inventory = esper.component_for_entity(self.player, Inventory)
        self.hunger = esper.component_for_entity(self.player, Hunger)
        self.hands = Hands()
        esper.add_component(self.player, self.hands)

    def _new_player(self) -> int:
        bag = Inventory()
        for item, amount in KIT.items():
            inventory.add(bag, Stack(item, amount))
        body = Body(self.world, homestead.build(self.world), solid=True)
        persistent = Persistent(always_loaded=True)
        self.world.notes["player"] = persistent.id
        return esper.create_entity(body, persistent, bag, Hunger(0.8))
