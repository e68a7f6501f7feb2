"""The game's blocks and items, and its facts about them.

An item is a block too, which gives it an icon and a model. It has the fact "item", and is never placed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from voxelecs import Blocks, Shape
from voxelecs.samples.survival import art

STOCK = ("door", "gate", "fence", "pane", "ladder", "torch", "furnace", "wheat", "plank_stairs", "plank_slab")
LEAVES = ("leaves", "birch_leaves", "pine_leaves", "jungle_leaves")
ORES = ("coal_ore", "copper_ore", "iron_ore", "gold_ore", "diamond_ore")
PLANTS = ("tall_grass", "fern", "flower_red", "flower_yellow", "dead_bush", "mushroom")

FACTS: dict[str, dict[Any, Any]] = {
    # Seconds to mine by hand.
    "hardness": {
        ("stone", "cobblestone", "sandstone", "brick", "furnace"): 2.0,
        ORES: 2.5,
        (
            "log",
            "birch_log",
            "pine_log",
            "planks",
            "plank_stairs",
            "plank_slab",
            "door",
            "fence",
            "gate",
        ): 1.1,
        (*LEAVES, "glass", "pane", "ladder", "wool"): 0.3,
        (*PLANTS, "wheat", "torch"): 0.05,
    },
    # What mining gives, if not the block itself. Wheat and furnaces have rules of their own too.
    "drops": {
        ("stone",): "cobblestone",
        ("grass", "dry_grass", "farmland"): "dirt",
        ("birch_log", "pine_log"): "log",
        ("coal_ore",): "coal",
        ("tall_grass", "fern"): "seeds",
        (*LEAVES, "wheat", "ice"): None,
    },
    "smelts_to": {
        ("iron_ore",): "iron",
        ("sand",): "glass",
        ("cobblestone",): "stone",
        ("clay",): "brick",
        ("raw_meat",): "roast",
        ("grain",): "bread",
    },
    "fuel": {("coal",): 24, ("log", "planks"): 6},  # seconds
    "food": {("raw_meat",): 0.1, ("bread",): 0.25, ("roast",): 0.4},
    "mining_speed": {("pickaxe",): 4},
}


def add_blocks(blocks: Blocks) -> None:
    for name in STOCK:
        blocks.ensure(name)
    dirt = blocks.image("dirt")
    blocks.add("farmland", texture={"all": dirt, "top": art.furrowed(dirt)})
    blocks.add("wool", texture=blocks.image("snow"), color=(1, 0.96, 0.88))
    card, clear = Shape.from_boxes([((0, 0.49, 0), (1, 0.51, 1))]), np.zeros((1, 1, 4), np.uint8)
    for name in art.ITEMS:
        picture = art.item_picture(name)
        faces = {"all": clear, "-y": picture, "+y": picture[:, ::-1]}
        blocks.add(name, texture=faces, shape=card, turns=False, facts={"item": True})
    for fact, table in FACTS.items():
        for names, value in table.items():
            for name in names:
                blocks.facts(name)[fact] = value
