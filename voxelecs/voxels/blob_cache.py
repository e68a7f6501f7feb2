"""`BlobCache`: features' named blobs on chunks, from when they change until they are on disk."""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping

from voxelecs import checks
from voxelecs.checks import Voxel
from voxelecs.errors import FormatError, StorageError
from voxelecs.interrupts import uninterrupted
from voxelecs.voxels.saving.format import BLOB_LIMIT
from voxelecs.voxels.saving.rows import Blobs
from voxelecs.voxels.saving.store import Store

BlobReader = Callable[[Voxel], bytes | None]
BlobUpdate = Callable[[BlobReader], Mapping[Voxel, bytes | None]]


class BlobCache:
    """An update is a function, so that reading, merging and encoding blobs all stay off the main thread.

    The main thread only calls `queue`. The updates run in order on whichever thread next reads or saves.

    Args:
        store: Gives the save, or None while a temporary one has not been needed.
        report: Takes an error for the game, on any thread.
    """

    def __init__(self, store: Callable[[], Store | None], report: Callable[[StorageError], None]) -> None:
        self._store, self._report = store, report
        self._lock = threading.Lock()
        self._updates: deque[tuple[str, BlobUpdate, Blobs]] = deque()
        self._unwritten: dict[tuple[str, Voxel], Blobs] = {}  # the snapshot's blobs that hold the newest
        self._damaged: set[tuple[str, Voxel]] = set()

    def queue(self, name: str, update: BlobUpdate, results: Blobs) -> None:
        """`results` belongs to the snapshot that must save them."""
        self._updates.append((name, update, results))

    @uninterrupted
    def read(self, name: str, coords: Iterable[Voxel]) -> dict[Voxel, bytes]:
        """The blobs of those chunks that have one, after every update so far. It blocks on the disk."""
        self.run_updates()
        with self._lock:
            store, wanted = self._store(), list(coords)
            saved = () if store is None else store.may_have_blobs(name, wanted)
            likely = [coord for coord in wanted if coord in saved or (name, coord) in self._unwritten]
            return {coord: blob for coord in likely if (blob := self._get(name, coord)) is not None}

    def run_updates(self) -> None:
        """Raises `StorageError` if the save cannot be read. That update then runs again next time."""
        with self._lock:
            for _ in range(len(self._updates)):
                name, update, results = self._updates[0]
                try:
                    blobs = _checked(update(functools.partial(self._get, name)))
                except StorageError:
                    raise
                except MemoryError as cause:  # it may pass, and later updates may rely on this one
                    raise StorageError(f"there is no memory to update the blobs {name!r}") from cause
                except BaseException as cause:  # it would fail again, and keep every edit from being saved
                    blobs, error = {}, StorageError(f"an update of the blobs {name!r} was dropped: {cause!r}")
                    error.__cause__ = cause
                    self._report(error)
                for coord, blob in blobs.items():
                    results[name, coord], self._unwritten[name, coord] = blob, results
                self._updates.popleft()

    def drop_replaced(self, together: list[Blobs]) -> None:
        """Of snapshots that are written together, oldest first, leave each blob in only the newest."""
        newer: set[tuple[str, Voxel]] = set()
        with self._lock:
            for blobs in reversed(together):
                for key in newer.intersection(blobs):
                    del blobs[key]
                newer.update(blobs)

    def forget(self, written: Blobs) -> None:
        """A snapshot's blobs are on disk."""
        with self._lock:
            for key in written:
                self._damaged.discard(key)
                if self._unwritten.get(key) is written:
                    del self._unwritten[key]

    def _get(self, name: str, coord: Voxel) -> bytes | None:
        key = name, coord
        if key in self._unwritten:
            return self._unwritten[key][key]
        if key in self._damaged or (store := self._store()) is None:
            return None
        try:
            return store.load_blob(name, coord)
        except FormatError as error:
            self._damaged.add(key)
            self._report(
                StorageError(f"chunk {tuple(coord)}: its blob {name!r} is damaged in {store.name}: {error}")
            )
            return None


def _checked(blobs: Mapping[Voxel, bytes | None]) -> dict[Voxel, bytes | None]:
    for coord, blob in blobs.items():
        if blob is not None and not (isinstance(blob, bytes) and len(blob) <= BLOB_LIMIT):
            raise ValueError(f"the blob of chunk {coord} must be None or up to {BLOB_LIMIT:,} bytes")
    return {checks.voxel(coord, "a chunk"): blob for coord, blob in blobs.items()}
