"""Turning a query's choice of blocks into the table, by id, that its kernel reads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import FOLIAGE, ID_COUNT, IS_SOLID, KIND_NAMES, LIQUID, MODEL, OPAQUE

BlockChoice = BlockLike | Iterable[BlockLike]
KindChoice = str | Iterable[str]
Wanted = NDArray[np.uint8]

_MAX_CACHED = 32  # tables, of 64 KB each


class Filters:
    """Makes tables and keeps the recent ones. A table never changes, so a job may hold it."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._revision = blocks.revision
        self._tables: dict[object, Wanted] = {}
        self._no_costs = np.zeros(ID_COUNT, np.float64)

    def for_rays(
        self,
        blocks: BlockChoice | None,
        kinds: KindChoice | None,
        ignore: BlockChoice | None,
        sight: bool = False,
    ) -> Wanted:
        """What stops a ray. With no `blocks` or `kinds`: all but liquids, or what cannot be seen through."""
        if blocks is None and kinds is None and ignore is None:
            return self._table(None, None, (), sight)
        chosen = None if blocks is None else self._ids(blocks, "blocks")
        if chosen and 0 in chosen:
            raise ValueError("blocks: a ray cannot hit air")
        ignored = () if ignore is None else self._ids(ignore, "ignore")
        return self._table(chosen, None if kinds is None else _kinds(kinds), ignored, sight)

    def for_search(self, blocks: BlockChoice) -> Wanted:
        return self._table(self._ids(blocks, "blocks"), None, (), False)

    def costs(self, costs: Mapping[Any, float] | None) -> tuple[NDArray[np.float64], float]:
        """A path's cost for each id, 0 where none is given, and the least that any step can cost."""
        if costs is None:
            return self._no_costs, 1.0
        if not isinstance(costs, Mapping):
            raise TypeError(f"costs must map blocks to numbers, not {costs!r}")
        table, cheapest = np.zeros(ID_COUNT, np.float64), 1.0
        for block, cost in costs.items():
            block_id = self._blocks.id_of(block, "costs")
            if block_id == 0:
                raise ValueError("costs: air cannot have a cost")
            barred = isinstance(cost, float | np.floating) and cost == math.inf
            table[block_id] = cost if barred else checks.number(cost, f"costs[{block!r}]", 1e-3, 1e9)
            cheapest = min(cheapest, float(table[block_id]))
        return table, cheapest

    def _ids(self, choice: BlockChoice, name: str) -> tuple[int, ...]:
        if isinstance(choice, str | bytes) or not isinstance(choice, Iterable):
            return (self._blocks.id_of(choice, name),)
        return tuple(self._blocks.id_of(block, name) for block in choice)

    def _table(
        self,
        ids: tuple[int, ...] | None,
        kinds: tuple[int, ...] | None,
        ignored: tuple[int, ...],
        sight: bool,
    ) -> Wanted:
        if self._revision != self._blocks.revision or len(self._tables) > _MAX_CACHED:
            self._revision = self._blocks.revision
            self._tables.clear()
        key = (ids, kinds, ignored, sight)
        table = self._tables.get(key)
        if table is None:
            kind, flags = self._blocks.tables.kind, self._blocks.tables.flags
            if ids is not None or kinds is not None:
                chosen = np.zeros(ID_COUNT, np.bool_)
                chosen[list(ids or ())] = True
                for each in kinds or ():
                    chosen |= kind == each
            elif sight:
                chosen = (kind == OPAQUE) | (kind == FOLIAGE) | ((kind == MODEL) & (flags & IS_SOLID != 0))
            else:
                chosen = (kind != 0) & (kind != LIQUID)
            chosen[list(ignored)] = False
            table = self._tables[key] = chosen.view(np.uint8)
        return table


def _kinds(choice: KindChoice) -> tuple[int, ...]:
    names = list(choice) if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"kinds must be names of kinds, not {name!r}")
        if name not in KIND_NAMES[1:]:
            raise ValueError(f"kinds must be among {', '.join(KIND_NAMES[1:])}; not {name!r}")
    return tuple(KIND_NAMES.index(name) for name in names)
