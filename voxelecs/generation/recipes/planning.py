"""Writing settings into a plan, with block names turned into ids."""

from __future__ import annotations

import hashlib
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import FOLIAGE
from voxelecs.generation.recipes.settings import Biome, BlockName, Ore, ends
from voxelecs.generation.recipes.structure import Structure, structure_cells
from voxelecs.generation.stages.plan import FILLS_AIR, FILLS_AIR_OR_WATER, REPLACES

BlockId = Callable[[BlockName], int]
Cells = NDArray[np.int32]

_cells_in_use: weakref.WeakValueDictionary[bytes, Cells] = weakref.WeakValueDictionary()


def write_biomes(plan: Any, biomes: Sequence[Biome], block_id: BlockId) -> None:
    """Fill `plan.biomes`. The plan's rock must be set."""
    plan["biome_count"] = len(biomes)
    for row, biome in zip(plan["biomes"], biomes, strict=False):
        row["ranges"] = [ends(r) for r in (biome.height, biome.temperature, biome.moisture, biome.inland)]
        soil = [block_id(block) for block in cast(Sequence[BlockName], biome.soil)]
        row["soil"][: len(soil)], row["soil_depth"] = soil, len(soil)
        row["top"], row["max_slope"] = block_id(biome.top), biome.max_slope
        row["bank"] = row["top"] if biome.bank is None else block_id(biome.bank)
        row["lid"] = 0 if biome.lid is None else block_id(biome.lid)
        strata = [block_id(block) for block in biome.strata] or [plan["rock"]]
        row["strata"][: len(strata)], row["strata_count"] = strata, len(strata)
        for index, (block, chance) in enumerate(dict(biome.plants).items()):
            row["plants"][index] = block_id(block)
            row["plant_chances"][index:] += chance


def write_ores(plan: Any, ores: Sequence[Ore], block_id: BlockId) -> None:
    """Fill `plan.ores`. The plan's depth must be set."""
    plan["ore_count"] = len(ores)
    for row, ore in zip(plan["ores"], ores, strict=False):
        least, beyond = map(math.ceil, ends(ore.depth))
        row["block"], row["veins"], row["size"] = block_id(ore.block), ore.veins, ore.size
        row["least"], row["beyond"] = max(least, 0), min(beyond, plan["depth"])


def write_structures(
    plan: Any,
    salted: Sequence[tuple[int, Structure]],
    biomes: Sequence[Biome],
    blocks: Blocks,
    block_id: BlockId,
    roots: int,
) -> tuple[Cells, NDArray[np.int32]]:
    """Fill `plan.structures` and return the tables `cells` and `models`.

    Each structure's positions are seeded by its own salt, so adding a structure moves no other. Every
    structure is extended downwards by at least `roots` voxels.
    """
    masks = {
        salt: sum(
            1 << n for n, biome in enumerate(biomes) if kind.biomes is None or biome.name in kind.biomes
        )
        for salt, kind in salted
    }
    ordered = sorted((pair for pair in salted if masks[pair[0]]), key=lambda pair: not pair[1].clearing)
    models: list[Cells] = []
    for row, (salt, kind) in zip(plan["structures"], ordered, strict=False):
        own = _models(kind, blocks, block_id, roots)
        row["salt"], row["biomes"], row["first_model"], row["models"] = (
            salt,
            masks[salt],
            len(models),
            len(own),
        )
        for name in ("density", "max_slope", "spacing", "clearing", "reach"):
            row[name] = getattr(kind, name)
        row["lowest"], row["highest"] = (plan["sea"], 1e9) if kind.height is None else ends(kind.height)
        _measure(row, own, blocks)
        models += own
    rows = plan["structures"][: len(ordered)]
    plan["structure_count"] = len(ordered)
    plan["above"], plan["below"] = rows["above"].max(initial=0), rows["below"].max(initial=0)
    # A copy that reaches a chunk is dropped if it touches another's clearing, so the margin covers those too.
    reach, clearings = rows["reach"].max(initial=0), rows["reach"][rows["clearing"] > 0]
    plan["margin"] = 2 * reach + clearings.max() if len(clearings) else reach
    starts = np.cumsum([0, *map(len, models)], dtype=np.int32)
    return _shared(np.concatenate([np.empty((0, 5), np.int32), *models])), starts


def _shared(cells: Cells) -> Cells:
    """Return an equal array that is already in use, if there is one. The stock trees take 100 KB."""
    return _cells_in_use.setdefault(hashlib.sha256(cells.tobytes()).digest(), cells)


def _models(kind: Structure, blocks: Blocks, block_id: BlockId, roots: int) -> list[Cells]:
    models = []
    for variant in range(len(kind.shapes)):
        cells = structure_cells(kind, variant, block_id)
        yields = blocks.tables.kind[cells[:, 3]] == FOLIAGE
        cells = np.column_stack([cells, np.where(yields, FILLS_AIR, REPLACES)]).astype(np.int32)
        footing = cells[(cells[:, 2] == -kind.sink) & (cells[:, 3] != 0) & ~yields]
        below = [
            footing + np.array([0, 0, -n, 0, FILLS_AIR_OR_WATER * (n > kind.foundation)], np.int32)
            for n in range(1, max(kind.foundation, roots) + 1)
        ]
        cells = np.concatenate([cells, *below])
        models += [_turned(cells, quarters, blocks) for quarters in range(4 if kind.turn else 1)]
    return models


def _turned(cells: Cells, quarters: int, blocks: Blocks) -> Cells:
    cells = cells.copy()
    for _ in range(quarters):
        cells[:, :2] = np.column_stack([-cells[:, 1], cells[:, 0]])
    if quarters:
        ids, inverse = np.unique(cells[:, 3], return_inverse=True)
        cells[:, 3] = np.array([blocks.turned(block, quarters) for block in ids.tolist()])[inverse]
    return cells


def _measure(row: Any, models: list[Cells], blocks: Blocks) -> None:
    """Set how far a kind reaches up and down and, for a tree, its leaf block and the ground it covers."""
    cells = np.concatenate(models)
    row["above"], row["below"] = max(cells[:, 2].max() + 1, 0), max(-cells[:, 2].min(), 0)
    leaves = cells[blocks.tables.kind[cells[:, 3]] == FOLIAGE, 3]
    if len(leaves) and not row["clearing"]:
        shade = sum(len(set(map(tuple, model[:, :2].tolist()))) for model in models) / len(models)
        # Seen from the side, as LOD tiles are, trees hide more ground than they cover.
        row["canopy"], row["cover"] = leaves[0], 2.0 * row["density"] * shade / row["spacing"] ** 2
