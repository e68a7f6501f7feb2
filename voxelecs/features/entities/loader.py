"""`EntityLoader`: reads the entities of chunks that arrive, and makes them within the budget."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Raw
from numpy.typing import ArrayLike, NDArray

from voxelecs import (
    Budget,
    ChunkBatch,
    ChunkCoord,
    ChunkFlag,
    JobQueue,
    JobResults,
    PoolCategory,
    RawVoxels,
    StorageError,
    VoxelWorld,
)
from voxelecs.checks import Voxel
from voxelecs.features.entities import records
from voxelecs.features.entities.first_generation import FirstGeneration
from voxelecs.features.entities.records import ALWAYS_LOADED, KEY, Home
from voxelecs.features.entities.store import EntityStore

Rows = NDArray[np.int64]

_LEAST_SECONDS = 0.001  # that a step of loading may take, even if the budget is spent


class _Read(NamedTuple):
    """One chunk's part of a job."""

    home: Home
    departures: int  # the store's count when the job began
    wants_first: bool  # whether the game listens for first generations


@dataclass
class _Found:
    read: _Read
    records: list[tuple[int, Raw]]  # those still to load, last first
    is_first: bool = False
    error: StorageError | None = None


class EntityLoader(JobQueue):
    """Main thread only, in the world's esper context."""

    category, delays_ready = PoolCategory.FILE_IO, True

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._voxels, self._store = world.resource(RawVoxels), world.resource(EntityStore)
        self.first_generation = world.resource(FirstGeneration)
        self._found: dict[Home, _Found] = {}
        self._wants_first = False
        self.connect(world.changes.arrived, lambda batch: self._request_if_needed(batch.rows))
        self.connect(world.changes.unloading, self._drop)
        self.connect(world.changes.retried, self._retry)
        with self.in_esper_context():
            self._load_all()

    @property
    def busy(self) -> bool:
        is_listening = bool(self.first_generation.signal.handlers)
        waits = self._found or self._store.to_announce or self._store.registry.errors
        return bool(waits) or is_listening != self._wants_first or super().busy

    @property
    def has_found(self) -> bool:
        """Whether `create` has work."""
        return bool(self._found)

    def is_pending(self, rows: ArrayLike) -> NDArray[np.bool_]:
        is_found = [place in self._found for place in self.table.places(rows)]
        return super().is_pending(rows) | np.array(is_found, np.bool_)

    def begin_tick(self) -> None:
        if self._store.was_cleared:
            self._store.start_again()
            self._found.clear()
            self.cancel(self._loaded_rows())
            self._load_all()
        if bool(self.first_generation.signal.handlers) != self._wants_first:
            self._wants_first = not self._wants_first
            self._request_if_needed(self._loaded_rows())
        if not (self._found or self.in_flight):
            self._store.departed_at.clear()

    def snapshot(self, rows: Rows) -> list[_Read]:
        self.first_generation.submit()
        return [_Read(place, self._store.departures, self._wants_first) for place in self.table.places(rows)]

    def work(self, items: list[_Read]) -> list[_Found]:
        found = self._read(items)
        new = self.first_generation.never_generated([item.home for item in items if item.wants_first])
        for each in found:
            each.is_first = each.read.home in new
        return found

    def commit(self, results: JobResults) -> None:
        self._found |= {each.read.home: each for each in results.values if each.records or each.is_first}
        for each in results.values:
            if each.error is not None:
                self.report(each.error)

    def create(self, budget: Budget, most: int) -> int:
        """A step: load the next entities, and tell the game of them and of chunks that are new."""
        count, store = 0, self._store
        deadline = min(budget.left - _LEAST_SECONDS, 0.0)  # as `budget.left`; a handler may take any time
        while self._found and count < most and not store.was_cleared:
            found = next(iter(self._found.values()))
            if found.records:
                self._load(*found.records.pop(), found.read)
                store.announce(1)
            else:
                del self._found[found.read.home]
                if found.is_first:
                    self.first_generation.announce(ChunkCoord(*found.read.home))
            count += 1
            if budget.left < deadline:
                break
        return count

    def _read(self, items: list[_Read]) -> list[_Found]:
        """On any thread."""
        blobs = self._voxels.read_blobs(KEY, [item.home for item in items]) if self._store.has_blobs else {}
        found = [_Found(item, []) for item in items]
        for each in found:
            try:
                if (blob := blobs.get(each.read.home)) is not None:
                    each.records = [*reversed(records.decode(blob).entities.items())]
            except records.DECODE_ERRORS as cause:
                home = each.read.home
                whose = (
                    "always-loaded entities" if home == ALWAYS_LOADED else f"entities of chunk {tuple(home)}"
                )
                each.error = StorageError(f"the {whose} cannot be read, and stay in the save: {cause}")
        return found

    def _load(self, id: int, record: Raw, read: _Read) -> None:
        store = self._store
        if id not in store.loaded_ids and store.departed_at.get(id, 0) <= read.departures:
            store.load(id, record, read.home)

    def _load_all(self) -> None:
        """The always-loaded entities come at once, so that a game can tell whether it has a player yet."""
        (found,) = self._read([_Read(ALWAYS_LOADED, self._store.departures, False)])
        for id, record in reversed(found.records):
            self._load(id, record, found.read)
        if found.error is not None:
            self.world.call_soon(self.report, found.error)
        self._request_if_needed(self._loaded_rows())

    def _loaded_rows(self) -> Rows:
        return self.table.select(having=ChunkFlag.LOADED)

    def _request_if_needed(self, rows: Rows) -> None:
        if self._store.has_blobs or self._wants_first:
            self.request(rows)

    def _drop(self, batch: ChunkBatch) -> None:
        self.cancel(batch.rows)
        for place in self.table.places(batch.rows) if self._found else ():
            self._found.pop(place, None)

    def _retry(self, coord: Voxel) -> None:
        if (row := self.table.row_of(coord)) is not None:
            self._request_if_needed(np.array([row]))
