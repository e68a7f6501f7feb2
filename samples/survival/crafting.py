"""Making items out of others."""

from __future__ import annotations

from voxelecs.samples.survival import inventory
from voxelecs.samples.survival.components import Inventory, Stack

RECIPES = {
    Stack("planks", 4): {"log": 1},
    Stack("torch", 4): {"planks": 1, "coal": 1},
    Stack("plank_stairs", 2): {"planks": 3},
    Stack("ladder", 3): {"planks": 2},
    Stack("fence", 3): {"planks": 3},
    Stack("gate", 1): {"planks": 2},
    Stack("door", 1): {"planks": 4},
    Stack("furnace", 1): {"cobblestone": 8},
    Stack("pickaxe", 1): {"iron": 3, "planks": 1},
}


def can_craft(bag: Inventory, product: Stack) -> bool:
    return all(inventory.count(bag, item) >= amount for item, amount in RECIPES[product].items())


def craft(bag: Inventory, product: Stack) -> None:
    """Nothing happens unless there are the parts, and then room for the product."""
    if not can_craft(bag, product):
        return
    after = Inventory(list(bag.slots))
    for item, amount in RECIPES[product].items():
        inventory.remove(after, item, amount)
    if inventory.add(after, product) is None:
        bag.slots = after.slots
