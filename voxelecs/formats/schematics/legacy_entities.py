"""What old block entities held that is now part of a block's name: colours, kinds of head, potted plants."""

from __future__ import annotations

import re

import numpy as np

from voxelecs.formats.schematics.block_entities import Entities, simple_fields
from voxelecs.formats.schematics.legacy_ids import DYES, modern_name
from voxelecs.formats.schematics.names import type_of
from voxelecs.formats.schematics.neighbours import Neighbours

_AFFECTED = re.compile(r"minecraft:(?:red_bed|white_\w*banner|skeleton_\w*skull|flower_pot|potted_)")
_HEADS = ("skeleton", "wither_skeleton", "zombie", "player", "creeper", "dragon")
# The blocks that a pot can hold. It names them from 1.8, and numbers them before.
_PLANT_IDS = {
    "sapling": 6, "tallgrass": 31, "deadbush": 32, "yellow_flower": 37, "red_flower": 38,
    "brown_mushroom": 39, "red_mushroom": 40, "cactus": 81,
}  # fmt: skip


def apply_entities(blocks: Neighbours, entities: Entities) -> None:
    """Rename the beds, banners, heads and flower pots that have block entities."""
    if not entities.payloads:
        return
    rows = blocks.finder.rows(entities.cells)
    chosen = np.flatnonzero(np.isin(rows, blocks.where(lambda name: _AFFECTED.match(name) is not None)))
    payloads = list({entities.payloads[index]: None for index in chosen.tolist()})
    code_of = {payload: code for code, payload in enumerate(payloads)}
    blocks.rename(
        rows[chosen],
        np.array([code_of[entities.payloads[index]] for index in chosen.tolist()], np.int64),
        lambda name, code: _renamed(name, simple_fields(payloads[code])),
    )


def _renamed(name: str, entity: dict[str, int | str]) -> str:
    def number(key: str, count: int, default: int = 0) -> int:
        value = entity.get(key)
        return value if isinstance(value, int) and 0 <= value < count else default

    if "_bed" in name:
        return name.replace(":red", f":{DYES[number('color', 16, DYES.index('red'))]}")
    if "_banner" in name:  # Its colours are numbered as dyes were, from black.
        return name.replace(":white", f":{DYES[15 - number('Base', 16, 15)]}")
    if "_skull" in name:
        kind = _HEADS[number("SkullType", len(_HEADS))]
        name = name.replace("skeleton", kind).replace("rotation=0", f"rotation={number('Rot', 16)}")
        return name if kind.endswith("skeleton") else name.replace("_skull", "_head")
    item = entity.get("Item")
    plant = _PLANT_IDS.get(item.removeprefix("minecraft:")) if isinstance(item, str) else number("Item", 256)
    if plant not in _PLANT_IDS.values() or plant is None:
        return "minecraft:flower_pot" if item in (0, "", "minecraft:air") else name
    held = type_of(modern_name(plant, number("Data", 16)) or "")
    return held.replace(":grass", ":fern").replace(":", ":potted_")
