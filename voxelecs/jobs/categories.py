"""The kinds of work, and the share of time that each gets."""

import enum


class PoolCategory(enum.Enum):
    """What a job is for. Time, limits and metrics are all kept by category."""

    WORLD_GENERATION = "world_generation"
    MESH_BUILDING = "mesh_building"
    LIGHTING = "lighting"
    PHYSICS = "physics"
    NETWORK = "network"
    FILE_IO = "file_io"
    COMPUTE = "compute"

    # Enum's own hash is slow Python code, and every spawn uses a category as a dictionary key.
    __hash__ = object.__hash__


SHARES = {
    PoolCategory.WORLD_GENERATION: 1 / 3,
    PoolCategory.MESH_BUILDING: 1 / 3,
    PoolCategory.LIGHTING: 1 / 6,
}
"""Fractions of the workers' time under contention."""

REMAINING_SHARE = 1 / 6
"""Split evenly between those of the other categories that have work."""

BLOCKING = (PoolCategory.FILE_IO, PoolCategory.NETWORK)
"""Categories that mostly wait, and so have threads of their own."""
