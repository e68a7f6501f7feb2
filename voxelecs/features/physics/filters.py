"""Turning a query's choice of blocks into the table, by id, that its kernel reads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import (
    FOLIAGE,
    ID_COUNT,
    IS_SOLID,
    KIND_NAMES,
    LIQUID,
    MODEL,
    OPAQUE,
    SMOOTH,
    WATERLOGGED,
    BlockTables,
)
from voxelecs.features.physics.kernels.rays import WHOLE_VOXEL

BlockChoice = BlockLike | Iterable[BlockLike]
KindChoice = str | Iterable[str]
Wanted = NDArray[np.uint8]

_MAX_CACHED = 32  # tables, of 64 KB each


class Choice(NamedTuple):
    """The blocks that a query is after. A waiting job holds this, which is far smaller than its table."""

    ids: tuple[int, ...] | None
    kinds: tuple[int, ...] | None
    ignored: tuple[int, ...]
    sight: bool
    is_search: bool = False
    has_smooth: bool = False

    def table(self, tables: BlockTables) -> Wanted:
        """A new table with 1 for each chosen id. Any thread may call it.

        For a ray, a model that stands in a chosen liquid has `WHOLE_VOXEL`. With `has_smooth`, the chosen
        smooth blocks are marked in a second table, which follows the first, and not in the first.
        """
        kind, flags = tables.kind, tables.flags
        if self.ids is not None or self.kinds is not None:
            chosen = np.zeros(ID_COUNT, np.bool_)
            chosen[list(self.ids or ())] = True
            for each in self.kinds or ():
                chosen |= kind == each
        elif self.sight:
            chosen = (kind == OPAQUE) | (kind == FOLIAGE) | ((kind == MODEL) & (flags & IS_SOLID != 0))
        else:
            chosen = (kind != 0) & (kind != LIQUID)
        chosen[list(self.ignored)] = False
        wanted = chosen.view(np.uint8)
        if not self.is_search:
            wanted[_standing_in(np.flatnonzero(chosen & (kind == LIQUID)).tolist(), tables)] = WHOLE_VOXEL
        if self.has_smooth:
            ground = wanted & tables.surface & SMOOTH
            return np.concatenate([wanted - ground, ground])
        return wanted


def _standing_in(liquids: list[int], tables: BlockTables) -> NDArray[np.intp]:
    """The waterlogged states whose liquid is one of these. Each level of a liquid counts as one."""
    wet = np.flatnonzero(tables.flags & WATERLOGGED) if liquids else np.empty(0, np.intp)
    source, height = tables.liquid[wet], tables.height[wet]
    is_full, found = height == tables.height[source], np.zeros(len(wet), np.bool_)
    for liquid in liquids:
        is_level = (tables.family[source] == tables.family[liquid]) & (height == tables.height[liquid])
        found |= np.where(is_full, source == liquid, is_level)
    return wet[found]


_UNFILTERED = [  # by `has_smooth` and `sight`
    [Choice(None, None, (), sight, has_smooth=smooth) for sight in (False, True)] for smooth in (False, True)
]


class Filters:
    """Checks a query's choice of blocks, and keeps the recent tables for the calls that block."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._revision = blocks.revision
        self._tables: dict[Choice, Wanted] = {}
        self._ids_by_name: dict[str, tuple[int, ...]] = {}  # a type may have hundreds of states to look at

    def for_rays(
        self,
        blocks: BlockChoice | None,
        kinds: KindChoice | None,
        ignore: BlockChoice | None,
        sight: bool = False,
    ) -> Choice:
        """What stops a ray. With no `blocks` or `kinds`: all but liquids, or what cannot be seen through."""
        has_smooth = self._blocks.catalog.builder.has_smooth
        if blocks is None and kinds is None and ignore is None:
            return _UNFILTERED[has_smooth][sight]
        chosen = None if blocks is None else self._ids(blocks, "blocks")
        if chosen and 0 in chosen:
            raise ValueError("blocks: a ray cannot hit air")
        ignored = () if ignore is None else self._ids(ignore, "ignore")
        return Choice(chosen, None if kinds is None else _kinds(kinds), ignored, sight, has_smooth=has_smooth)

    def for_search(self, blocks: BlockChoice) -> Choice:
        return Choice(self._ids(blocks, "blocks"), None, (), False, is_search=True)

    def table(self, choice: Choice) -> Wanted:
        """The table of a choice, which the caller must not change."""
        if self._revision != self._blocks.revision or len(self._tables) > _MAX_CACHED:
            self._forget()
        table = self._tables.get(choice)
        if table is None:
            table = self._tables[choice] = choice.table(self._blocks.tables)
        return table

    def costs(self, costs: Mapping[Any, float] | None) -> dict[int, float]:
        """A path's costs by id. A waterlogged model costs at least as much as its liquid."""
        if costs is None:
            return {}
        if not isinstance(costs, Mapping):
            raise TypeError(f"costs must map blocks to numbers, not {costs!r}")
        by_id: dict[int, float] = {}
        for block, cost in costs.items():
            ids = self._matching(block, "costs")
            if 0 in ids:
                raise ValueError("costs: air cannot have a cost")
            barred = isinstance(cost, float | np.floating) and cost == math.inf
            by_id |= dict.fromkeys(
                ids, math.inf if barred else checks.number(cost, f"costs[{block!r}]", 1e-3, 1e9)
            )
        tables = self._blocks.tables
        for liquid in [block for block in by_id if tables.kind.item(block) == LIQUID]:
            for wet in _standing_in([liquid], tables).tolist():
                by_id[wet] = max(by_id.get(wet, 0.0), by_id[liquid])
        return by_id

    def doors(self, doors: BlockChoice | None) -> dict[int, int]:
        """For each closed state of the blocks that an agent may open, the open one."""
        blocks, opened = self._blocks, {}
        for block in () if doors is None else self._ids(doors, "doors"):
            is_open = blocks.properties(block).get("open")
            if is_open is None and any("open" in blocks.properties(each) for each in blocks.variants(block)):
                continue  # an imported name may leave it out
            if not isinstance(is_open, bool):
                raise ValueError(
                    f"doors: {blocks.name(block)!r} has no property 'open' that is true or false"
                )
            if not is_open:
                opened[block] = blocks.state(block, open=True)
        return opened

    def _ids(self, choice: BlockChoice, name: str) -> tuple[int, ...]:
        if isinstance(choice, str | bytes) or not isinstance(choice, Iterable):
            return self._matching(choice, name)
        return tuple(one for block in choice for one in self._matching(block, name))

    def _matching(self, block: object, argument: str) -> tuple[int, ...]:
        if not isinstance(block, str):
            return (self._blocks.id_of(block, argument),)
        if self._revision != self._blocks.revision:
            self._forget()
        ids = self._ids_by_name.get(block)
        if ids is None:
            ids = self._ids_by_name[block] = tuple(self._blocks.matching(block, argument))
        return ids

    def _forget(self) -> None:
        self._revision = self._blocks.revision
        self._tables.clear()
        self._ids_by_name.clear()


def _kinds(choice: KindChoice) -> tuple[int, ...]:
    names = list(choice) if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"kinds must be names of kinds, not {name!r}")
        if name not in KIND_NAMES[1:]:
            raise ValueError(f"kinds must be among {', '.join(KIND_NAMES[1:])}; not {name!r}")
    return tuple(KIND_NAMES.index(name) for name in names)
