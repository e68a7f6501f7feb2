"""Turns the exception of a chunk's job into the error that a game is given."""

from voxelecs.checks import Voxel
from voxelecs.errors import AllocationFailed, ChunkError, ReadFailed, StorageError


def chunk_error(kind: type[ChunkError], coord: Voxel, size: int, cause: BaseException) -> ChunkError:
    """The public error for an exception that a chunk's job raised."""
    if isinstance(cause, ChunkError) and cause.coord == coord:
        return cause
    error: ChunkError
    if isinstance(cause, MemoryError):
        error = AllocationFailed(coord, getattr(cause, "_total_size", 2 * size**3))  # numpy tells the size
    elif isinstance(cause, ReadFailed) or type(cause) is StorageError:
        error = ReadFailed(coord, str(cause))
    else:
        error = kind(coord, f"{type(cause).__name__}: {cause}")
    error.__cause__ = cause
    return error
