"""The errors that voxelecs raises, apart from `ValueError` and `TypeError` for bad arguments."""

from __future__ import annotations


class VoxelError(Exception):
    """The base of every error that is not a bad argument."""


class ChunkError(VoxelError):
    """Work on one chunk failed. The original exception, with its traceback, is `__cause__`.

    Attributes:
        coord: The chunk's coordinate, in chunks.
    """

    def __init__(self, coord: tuple[int, int, int], message: str = "") -> None:
        super().__init__(coord, message)
        self.coord = coord
        self._message = message

    def __str__(self) -> str:
        return f"chunk {tuple(self.coord)}: {self._message or type(self).__name__}"


class OutOfBounds(ChunkError):
    """A write or a request lies outside the world's `bounds`."""


class NotArrived(ChunkError):
    """A read or a write needs a chunk that the world's server, or other `ChunkSource`, has not supplied."""


class GenerationFailed(ChunkError):
    """The generator raised."""


class MeshingFailed(ChunkError):
    """The mesher raised."""


class AllocationFailed(ChunkError):
    """A job on the chunk ran out of memory.

    Attributes:
        requested_bytes: The size of the request that failed or, where the allocator does not
            tell, the size of the chunk's unpacked voxels.
    """

    def __init__(self, coord: tuple[int, int, int], requested_bytes: int = 0) -> None:
        super().__init__(coord, f"out of memory asking for {requested_bytes:,} bytes")
        self.args = (coord, requested_bytes)
        self.requested_bytes = requested_bytes


class StorageError(VoxelError):
    """A save could not be opened, read or written."""


class FormatError(VoxelError):
    """A file or a byte string is not what it should be, or passes a stated limit."""


class QueueFull(VoxelError):
    """A category of the pool already holds as many waiting jobs as it may."""


class DamagedChunk(ChunkError, StorageError):
    """A chunk's rows in the save are missing or wrong. They are kept until the game discards them."""


class ReadFailed(ChunkError, StorageError):
    """The disk failed to read a chunk. That says nothing about its rows, and the tick tries it again."""


class EntityError(StorageError):
    """Part of a saved entity could not be saved or loaded. The rest of it was.

    Attributes:
        entity: The esper entity, or None if none could be made.
        id: Its `Persistent.id`.
        component: The name of the component.
        field: The field that was not saved, or None for a component that was not loaded.
    """

    def __init__(self, entity: int | None, id: int, component: str, field: str | None, message: str) -> None:
        super().__init__(entity, id, component, field, message)
        self.entity, self.id, self.component, self.field = entity, id, component, field

    def __str__(self) -> str:
        who = "the entity" if self.entity is None else f"entity {self.entity},"
        part = self.component if self.field is None else f"{self.component}.{self.field}"
        return f"{who} with id {self.id}: {part} {self.args[-1]}"


class UsageError(VoxelError, RuntimeError):
    """The call cannot be made here: on another thread or process, in a tick or a batch, or once closed."""
