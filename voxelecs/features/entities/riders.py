"""`Riders`: keeps a body that was saved on top of another from falling until that one has been loaded too."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import esper
import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import Body, ChunkFlag, Viewers, VoxelWorld
from voxelecs.components.body_state import HELD
from voxelecs.features.entities.places import chunks_at

_AROUND = np.array([*itertools.product((-1, 0, 1), repeat=3)])  # a chunk, and those that touch it


class Riders:
    """The restored bodies whose `HELD` is set. It is true while there are any. Main thread only."""

    def __init__(self, world: VoxelWorld) -> None:
        self._world, self._viewers = world, world.resource(Viewers)
        self._held: list[tuple[int, Body]] = []

    def __bool__(self) -> bool:
        return bool(self._held)

    def add(self, entity: int) -> None:
        if (body := esper.try_component(entity, Body)) is not None and body.storage.row[HELD]:
            self._held.append((entity, body))

    def release(self, is_pending: Callable[[ArrayLike], NDArray[np.bool_]]) -> None:
        """Let go of those around which no entity is still to come.

        Args:
            is_pending: For rows of the chunk table, whether their entities are being loaded.
        """
        self._held = [pair for pair in self._held if esper.try_component(pair[0], Body) is pair[1]]
        if not self._held:
            return
        world, chunks = self._world, self._world.chunks
        feet = np.array([body.position for _, body in self._held])
        homes = np.array(chunks_at(feet, world.chunk_size, world.bounds), np.int64)
        rows = chunks.find((homes[:, None] + _AROUND).reshape(-1, 3))
        exists, to_come = rows >= 0, np.full(len(rows), self._viewers.busy)
        if not world.settled:  # or else a chunk that has failed to load would hold them for ever
            to_come[exists] = is_pending(rows[exists]) | (chunks.flags[rows[exists]] & ChunkFlag.LOADED == 0)
        is_away = chunks.find(homes) < 0  # as an always-loaded body may be
        waiting = is_away | to_come.reshape(-1, len(_AROUND)).any(axis=1)
        for (_, body), waits in zip(self._held, waiting, strict=True):
            if not waits:
                body.storage.row[HELD] = False
        self._held = list(itertools.compress(self._held, waiting))
