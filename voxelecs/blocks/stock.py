"""The stock blocks: for each name, a function that gives the arguments of `Blocks.add`.

They are functions so that a registry paints only the textures that it uses.
"""

from collections.abc import Callable
from typing import Any

from voxelecs.blocks import textures as paint
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.names import level_names

Arguments = dict[str, Any]


def _block(texture: object, **arguments: Any) -> Arguments:
    return {"texture": texture, **arguments}


def _leaves(texture: Pixels) -> Arguments:
    return _block(texture, kind="foliage", sway=True, variation=1.0)


def _plant(texture: Pixels, sway: bool = True) -> Arguments:
    return _block(texture, shape="cross", sway=sway, variation=0.8)


PLAIN: dict[str, Callable[[], Arguments]] = {
    "stone": lambda: _block(paint.stone(), variation=0.6),
    "dirt": lambda: _block(paint.dirt(), variation=0.5),
    "grass": lambda: _block(paint.turf(40, "4d8334", "7aab4c"), variation=0.8),
    "sand": lambda: _block(paint.grains(42, "d0bb86", "e9d9a8", 0.6), variation=0.25),
    "snow": lambda: _block(paint.grains(43, "dde6f2", "fbfdff", 0.3), variation=0.06),
    "log": lambda: _block(paint.log(44, "47331f", "7d5e3a", ("9a7646", "c4a068"))),
    "leaves": lambda: _leaves(paint.leaves(47, "2c6124", "62a23a")),
    "glass": lambda: _block(paint.glass(), kind="transparent"),
    "water": lambda: _block(paint.water(), kind="liquid"),
    "lamp": lambda: _block(paint.lamp("f0a83c", "fffbe0"), light=(15, 15, 15)),
    "gravel": lambda: _block(paint.pebbles(50, 6, "635e5b", "aaa39c", 0.3), variation=0.5),
    "sandstone": lambda: _block(paint.sandstone(), variation=0.3),
    "red_sand": lambda: _block(paint.grains(52, "b25e30", "d07e46", 0.6), variation=0.4),
    "clay": lambda: _block(paint.grains(53, "8f96a4", "a9afbb", 0.2), variation=0.3),
    "mud": lambda: _block(paint.grains(54, "3f3128", "5d4a39", 0.2), variation=0.5),
    "ice": lambda: _block(paint.ice(), kind="transparent"),
    "dry_grass": lambda: _block(paint.turf(55, "94963f", "bdb65e"), variation=0.7),
    "moss": lambda: _block(paint.grains(57, "3a642b", "63903c"), variation=0.8),
    "cobblestone": lambda: _block(paint.pebbles(58, 3, "4f5055", "a3a4a7", 0.7)),
    "planks": lambda: _block(paint.planks()),
    "brick": lambda: _block(paint.brick()),
    "coal_ore": lambda: _block(paint.ore(60, "17171b", "42424a")),
    "copper_ore": lambda: _block(paint.ore(62, "3f9a80", "e8894c")),
    "iron_ore": lambda: _block(paint.ore(64, "a5714f", "ecc6a6")),
    "gold_ore": lambda: _block(paint.ore(66, "c48c14", "fff08a")),
    "diamond_ore": lambda: _block(paint.ore(68, "1fa5b5", "d2fffa")),
    "crystal": lambda: _block(paint.crystal(), light=(9, 6, 13)),
    "birch_log": lambda: _block(paint.log(70, "c4c1b4", "efede4", ("bfa878", "e0cfa0"), "45413a")),
    "birch_leaves": lambda: _leaves(paint.leaves(73, "517f2c", "9cc24e")),
    "pine_log": lambda: _block(paint.log(76, "33231a", "5f422c", ("86603a", "b08652"))),
    "pine_leaves": lambda: _leaves(paint.leaves(79, "1d4630", "44805a", 6)),
    "jungle_leaves": lambda: _leaves(paint.leaves(82, "1b6026", "4cb03a", 4)),
    "cactus": lambda: _block(paint.cactus()),
    "tall_grass": lambda: _plant(paint.tall_grass()),
    "fern": lambda: _plant(paint.fern()),
    "flower_red": lambda: _plant(paint.flower("b8222a", "ec4a42", "3a2020")),
    "flower_yellow": lambda: _plant(paint.flower("e8b01c", "ffe45a", "c0701a")),
    "dead_bush": lambda: _plant(paint.dead_bush(), sway=False),
    "mushroom": lambda: _plant(paint.mushroom(), sway=False),
    "lamp_red": lambda: _block(paint.lamp("d81e1e", "ffc0a8"), light=(15, 0, 0)),
    "lamp_green": lambda: _block(paint.lamp("1cb83a", "d0ffc0"), light=(0, 15, 0)),
    "lamp_blue": lambda: _block(paint.lamp("2448e8", "c0e4ff"), light=(0, 0, 15)),
    "slab": lambda: _block(paint.planks(), shape="slab"),
    "stairs": lambda: _block(paint.planks(), shape="stairs"),
}
# What `Blocks.default` has, in order. Games rely on these ids, and on having every other name to themselves.
DEFAULT_NAMES = (*PLAIN, *level_names("water"))
LIQUIDS = ("water", "lava")
EXTRA_NAMES = (
    *("door", "trapdoor", "gate", "fence", "wall", "pane", "ladder", "torch", "chest", "furnace", "wheat"),
    *("reeds", "lava", "plank_slab", "plank_stairs", "trunk", "birch_trunk", "pine_trunk"),
)
# The smooth block that stands for each of these cubes. They too come only through `Blocks.ensure`.
SMOOTH_TWINS = {
    name: f"smooth_{name}"
    for name in (
        *("stone", "dirt", "grass", "sand", "snow", "gravel", "sandstone", "red_sand", "clay", "mud"),
        *("dry_grass", "moss", "coal_ore", "copper_ore", "iron_ore", "gold_ore", "diamond_ore", "crystal"),
    )
}
DEFAULT_GROUND = SMOOTH_TWINS["stone"]  # of new ground that touches no other
_CUBE_OF = {twin: name for name, twin in SMOOTH_TWINS.items()}
NAMES = frozenset((*PLAIN, *EXTRA_NAMES, *_CUBE_OF))
# The others have the default: 1 for planks, what is made of them, and liquids; 0 for plants.
_NAMES_BY_RESISTANCE = {
    0.2: "leaves birch_leaves pine_leaves jungle_leaves snow cactus",
    0.3: "glass pane ice lamp lamp_red lamp_green lamp_blue crystal",
    0.5: "dirt grass dry_grass moss mud clay sand red_sand gravel fence gate",
    1.5: "log birch_log pine_log trunk birch_trunk pine_trunk sandstone",
    2.0: "stone cobblestone brick wall furnace",
    3.0: "coal_ore copper_ore iron_ore gold_ore diamond_ore",
}
_RESISTANCE = {name: value for value, names in _NAMES_BY_RESISTANCE.items() for name in names.split()}


def arguments_of(name: str) -> Arguments:
    """For one of `NAMES`."""
    if name in _CUBE_OF:
        from voxelecs.blocks.smooth_textures import smooth_looks

        return arguments_of(_CUBE_OF[name]) | smooth_looks(_CUBE_OF[name]) | {"smooth": True}
    strength = {"resistance": _RESISTANCE[name]} if name in _RESISTANCE else {}
    if name in PLAIN:
        return PLAIN[name]() | strength
    from voxelecs.blocks.extra_stock import EXTRA

    return EXTRA[name]() | strength
