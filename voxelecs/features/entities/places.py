"""`Places`: where some entities stood at one moment, and so which blobs they belong in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Point
from voxelecs.components.body_state import POSITION
from voxelecs.features.entities.records import ALWAYS_LOADED, Home
from voxelecs.features.entities.saved_bodies import rows_of
from voxelecs.storage.boxes import Box

_POINTS_A_CALL = 160  # numpy releases the GIL for over 500 numbers, and the tick would then wait for a worker


class Places(NamedTuple):
    """Nothing in it changes, so any thread may read it.

    Attributes:
        entities: The esper entities. The next two have an item for each.
        positions: Those of their `Persistent` components.
        with_body: The entity of each of `rows`. It may list some that are not in `entities`.
        rows: A copy of the rows of bodies.
    """

    entities: list[int]
    positions: list[Point | None]
    always_loaded: list[bool]
    with_body: list[int]
    rows: bytes
    chunk_size: int
    bounds: Box | None

    def homes(self) -> list[Home]:
        """For each entity, the chunk that it stands in, or `ALWAYS_LOADED`."""
        placed = {entity: at for entity, at in zip(self.entities, self.positions, strict=True) if at}
        points = np.array([*placed.values()]).reshape(-1, 3), rows_of(self.rows)[:, POSITION : POSITION + 3]
        chunks: dict[int, Home] = {}
        for entities, part in zip((placed, self.with_body), points, strict=True):  # a body's place wins
            chunks.update(zip(entities, chunks_at(part, self.chunk_size, self.bounds), strict=True))
        return [
            ALWAYS_LOADED if always else chunks.get(entity, ALWAYS_LOADED)
            for entity, always in zip(self.entities, self.always_loaded, strict=True)
        ]


def chunks_at(points: NDArray[np.float64], size: int, bounds: Box | None) -> list[Home]:
    """Outside the bounds no chunk ever loads, so a point there belongs to the nearest chunk inside."""
    chunks: list[Home] = []
    for start in range(0, len(points), _POINTS_A_CALL):
        part = points[start : start + _POINTS_A_CALL]
        if bounds is not None:
            part = np.clip(part, bounds[0], np.subtract(bounds[1], 1))
        chunks += zip(*np.floor(part.T / size).astype(np.int64).tolist(), strict=True)
    return chunks
