"""The bits of the chunk table's `flags` column, and the values of its `levels` column."""

import enum


class Interest(enum.IntEnum):
    """How much the viewers want a chunk."""

    NONE = 0
    SUPPORT = 1
    """Only because a neighbour reads its voxels."""
    ACTIVE = 2
    """In the range of a viewer that wants no meshes."""
    MESHED = 3
    """In the range of a viewer that does."""


class ChunkFlag:
    """The bits of `ChunkTable.flags` that a game can rely on. They are plain integers, to be quick."""

    LOADED = 1 << 0
    """Its voxels have arrived."""
    SHOWN = 1 << 1
    """Its mesh, or its lack of one, has reached the scene."""
    TO_UPLOAD = 1 << 2
    """Its current mesh is newer than what the scene has."""
    URGENT = 1 << 3
    """Its jobs go first: it has been edited, or a nearer chunk waits for it."""
    BLOCKED = 1 << 4
    """It waits for another chunk to load."""
    LEAVING = 1 << 5
    """The viewers want it less than they did, and it waits to be unloaded or to lose its mesh."""


class WorkFlag:
    """The bits with which the built-in systems divide a phase into steps."""

    # GenerateSystem. A row with no voxels has one of the first five, unless it has failed or waits for
    # its chunk source's answer.
    NEW = 1 << 8  # it is not yet known where its voxels come from
    TO_READ = 1 << 9  # the save may hold it
    TO_GENERATE = 1 << 10
    TO_REPLAY = 1 << 11  # it only lacks the edits that were made while it was unloaded
    TO_FETCH = 1 << 23  # the world's `ChunkSource` has yet to be asked for it
    LOADING = NEW | TO_READ | TO_GENERATE | TO_REPLAY | TO_FETCH
    TO_ANNOUNCE = 1 << 12  # its voxels are in memory, and `on_generated` is due
    ANNOUNCED = 1 << 13  # `on_generated` has fired, so `on_unloaded` will
    TAKEN_FOR_AIR = 1 << 14  # it failed to load, and meshes may have been built as if it were air
    # DirtySystem, within one round of marking
    MARKED = 1 << 15  # its data version has been raised
    TOUCHED = 1 << 16  # for a change of voxels, and not only of light
    # MeshSystem
    EXPOSED = 1 << 17  # it may have faces, and so needs a job
    LIT = 1 << 18  # its mesh has read the sky, so an edit far above it can outdate it
    JUST_EDITED = 1 << 19  # the main thread may mesh it, if the edit is small
    # SwapSystem and UploadSystem. A swap group waits for all the meshes of an edit. It then becomes an upload
    # group, which waits for all their nodes.
    HELD = 1 << 20  # its pending mesh waits for the rest of its swap group
    IN_UPLOAD_GROUP = 1 << 21
    NODE_BUILT = 1 << 22  # `next_nodes` has the node for its current mesh, or None if that has no faces


UPLOADING = ChunkFlag.TO_UPLOAD | WorkFlag.IN_UPLOAD_GROUP | WorkFlag.NODE_BUILT


def by_urgency(urgent: bool, having: int, lacking: int) -> tuple[int, int]:
    """The flags for `ChunkTable.select`, narrowed to the urgent rows or to the others."""
    return (having | ChunkFlag.URGENT, lacking) if urgent else (having, lacking | ChunkFlag.URGENT)
