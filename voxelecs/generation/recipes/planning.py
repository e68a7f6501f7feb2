"""Writing settings into a plan, with block names turned into ids."""

from __future__ import annotations

import hashlib
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.block_type import PART, WATER
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.symmetry import (
    DOWN,
    EAST,
    IDENTITY,
    MIRRORS,
    NORTH,
    QUARTER_TURNS,
    SOUTH,
    UP,
    WEST,
    Symmetry,
)
from voxelecs.blocks.tables import FOLIAGE, SOURCE_LEVEL
from voxelecs.generation.recipes.settings import Biome, BlockName, Ore, ends
from voxelecs.generation.recipes.structure import Structure, structure_cells
from voxelecs.generation.stages.plan import FILLS_AIR, FILLS_AIR_OR_WATER, REPLACES

BlockId = Callable[[BlockName], int]
Cells = NDArray[np.int32]

# By the face of a planet: the turn that stands a structure on it, as `stamping` does to its cells.
_STANDING = (
    Symmetry(NORTH, UP, EAST),
    Symmetry(NORTH, DOWN, WEST),
    Symmetry(UP, EAST, NORTH),
    Symmetry(UP, WEST, SOUTH),
    IDENTITY,
    Symmetry(EAST, SOUTH, DOWN),
)
_cells_in_use: weakref.WeakValueDictionary[bytes, Cells] = weakref.WeakValueDictionary()


def write_biomes(plan: Any, biomes: Sequence[Biome], ground_id: BlockId, block_id: BlockId) -> None:
    """Fill `plan.biomes`. The plan's rock must be set. `block_id` is for plants and lids."""
    plan["biome_count"] = len(biomes)
    for row, biome in zip(plan["biomes"], biomes, strict=False):
        row["ranges"] = [ends(r) for r in (biome.height, biome.temperature, biome.moisture, biome.inland)]
        soil = [ground_id(block) for block in cast(Sequence[BlockName], biome.soil)]
        row["soil"][: len(soil)], row["soil_depth"] = soil, len(soil)
        row["top"], row["max_slope"] = ground_id(biome.top), biome.max_slope
        row["bank"] = row["top"] if biome.bank is None else ground_id(biome.bank)
        row["lid"] = 0 if biome.lid is None else block_id(biome.lid)
        strata = [ground_id(block) for block in biome.strata] or [plan["rock"]]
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
    salted: Sequence[tuple[int, Structure, BlockId]],
    biomes: Sequence[Biome],
    blocks: Blocks,
    roots: int,
    radial: bool,
) -> tuple[Cells, NDArray[np.int32]]:
    """Fill `plan.structures` and return the tables `cells` and `models`.

    Each structure's positions are seeded by its own salt, so adding a structure moves no other. Every
    structure is extended downwards by at least `roots` voxels.
    """
    masks = {
        salt: sum(
            1 << n for n, biome in enumerate(biomes) if kind.biomes is None or biome.name in kind.biomes
        )
        for salt, kind, _ in salted
    }
    ordered = sorted((each for each in salted if masks[each[0]]), key=lambda each: not each[1].clearing)
    models: list[Cells] = []
    for row, (salt, kind, block_id) in zip(plan["structures"], ordered, strict=False):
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
    cells = np.concatenate([np.empty((0, 5), np.int32), *models])
    return _shared(_with_states(cells, blocks, int(plan["water"]), radial)), starts


def _shared(cells: Cells) -> Cells:
    """Return an equal array that is already in use, if there is one. The stock trees take 100 KB."""
    return _cells_in_use.setdefault(hashlib.sha256(cells.tobytes()).digest(), cells)


def _models(kind: Structure, blocks: Blocks, block_id: BlockId, roots: int) -> list[Cells]:
    models = []
    for variant in range(len(kind.shapes)):
        cells = structure_cells(kind, variant, block_id)
        cells = _with_whole_pairs(cells, kind, variant, blocks)
        yields = blocks.tables.kind[cells[:, 3]] == FOLIAGE
        cells = np.column_stack([cells, np.where(yields, FILLS_AIR, REPLACES)]).astype(np.int32)
        footing = cells[(cells[:, 2] == -kind.sink) & (cells[:, 3] != 0) & ~yields]
        furniture = [one for one in np.unique(footing[:, 3]).tolist() if _is_furniture(blocks, one)]
        footing = footing[~np.isin(footing[:, 3], furniture)]
        below = [
            footing + np.array([0, 0, -n, 0, FILLS_AIR_OR_WATER * (n > kind.foundation)], np.int32)
            for n in range(1, max(kind.foundation, roots) + 1)
        ]
        cells = np.concatenate([cells, *below])
        for mirror in (IDENTITY, MIRRORS[0])[: 1 + kind.mirror]:
            models += [
                _transformed(cells, turn.after(mirror), blocks)
                for turn in QUARTER_TURNS[: 4 if kind.turn else 1]
            ]
    return models


def _is_furniture(blocks: Blocks, block: int) -> bool:
    """Whether a block must not be continued downwards as a foundation, as a chest or a door must not.

    It is false for a game's blocks with no states, since released terrain must not change.
    """
    if block not in blocks or not (blocks.properties(block) or blocks.catalog.imported_type(block)):
        return False
    return bool(blocks.definition(block).shape or blocks.properties(block).keys() & {"facing", PART})


def _with_whole_pairs(cells: Cells, kind: Structure, variant: int, blocks: Blocks) -> Cells:
    """The cells with both parts of each block of two voxels."""
    if (links := blocks.catalog.links) is None:
        return cells
    rows = {(x, y, z): block for x, y, z, block in cells.tolist()}
    parts = {
        at: block for at, block in rows.items() if block in blocks and blocks.definition(block).other_part
    }
    if not parts:
        return cells
    from voxelecs.blocks.parts import completed

    for (x, y, z), block in completed(links, parts, rows.__contains__).items():
        if max(abs(x), abs(y)) > kind.reach:
            raise ValueError(
                f"shape {variant} of a structure has no room for both parts of {blocks.type_of(block)!r}"
            )
        rows[x, y, z] = block
    return np.array([(*at, block) for at, block in rows.items()], np.int32)


def _transformed(cells: Cells, symmetry: Symmetry, blocks: Blocks) -> Cells:
    moved = cells.copy()
    if symmetry != IDENTITY:
        for axis, face in enumerate(symmetry):
            moved[:, face >> 1] = -cells[:, axis] if face & 1 else cells[:, axis]
        ids, inverse = np.unique(cells[:, 3], return_inverse=True)
        moved[:, 3] = np.array(
            [blocks.catalog.transformed(blocks[block], symmetry) for block in ids.tolist()]
        )[inverse]
    return moved


def _with_states(cells: Cells, blocks: Blocks, water: int, radial: bool) -> Cells:
    """If any block has states, the cells with the columns from `STATES` on."""
    ids, inverse = np.unique(cells[:, 3], return_inverse=True)
    if not any(block in blocks and blocks.properties(block) for block in ids.tolist()):
        return cells
    states = np.repeat(ids, 12).reshape(-1, 6, 2)
    for row, block in zip(states, ids.tolist(), strict=True):
        kind = blocks.catalog.type_of(block)
        for face in range(6) if kind and kind.has_states else ():
            can_tip = face >= UP or (kind and kind.orientation.name in ("facing6", "axis", "rotation24"))
            row[face] = stood = (
                blocks.catalog.transformed(block, _STANDING[face]) if radial and can_tip else block
            )
            if blocks.waterlogs(block) == water and not blocks.properties(block)[WATER]:
                row[face, 1] = blocks.state(stood, water=SOURCE_LEVEL)
    return np.column_stack([cells, states.reshape(-1, 12)[inverse]]).astype(np.int32)


def _measure(row: Any, models: list[Cells], blocks: Blocks) -> None:
    """Set how far a kind reaches up and down and, for a tree, its leaf block and the ground it covers."""
    cells = np.concatenate(models)
    row["above"], row["below"] = max(cells[:, 2].max() + 1, 0), max(-cells[:, 2].min(), 0)
    leaves = cells[blocks.tables.kind[cells[:, 3]] == FOLIAGE, 3]
    if len(leaves) and not row["clearing"]:
        shade = sum(len(set(map(tuple, model[:, :2].tolist()))) for model in models) / len(models)
        # Seen from the side, as LOD tiles are, trees hide more ground than they cover.
        row["canopy"], row["cover"] = leaves[0], 2.0 * row["density"] * shade / row["spacing"] ** 2
