"""`Group`: some of a world's loaded entities, as parallel lists, and where each belongs in the save."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress, repeat

import esper
import numpy as np

from voxelecs import Body, Persistent, VoxelWorld
from voxelecs.components.body_state import POSITION
from voxelecs.features.entities.records import ALWAYS_LOADED, Home
from voxelecs.features.entities.saved_bodies import rows_of

Listed = Sequence[tuple[int, Persistent]]  # as `esper.get_component` gives them

_POINTS_A_CALL = 160  # numpy releases the GIL for over 500 numbers, and the tick would then wait for a worker


class Group:
    """Each step here is one pass over all the entities, since a save takes it for thousands.

    Args:
        world: The world. Entities of another are left out, and so are deleted ones.
        listed: Entities that have a `Persistent`, in the world's esper context, which must be current.
        is_default: Whether the world takes those that name none. They then name it.

    Attributes:
        entities: The esper entities. The next four have an item for each.
        markers: Their `Persistent` components.
        ids: The ids of those.
        has_body: Whether each has a `Body`.
        homes: The chunk that each stands in, or `ALWAYS_LOADED`.
        rows: A copy of the rows of the bodies, as bytes.
    """

    def __init__(self, world: VoxelWorld, listed: Listed, is_default: bool) -> None:
        entities, markers = [entity for entity, _ in listed], [marker for _, marker in listed]
        bodies = list(map(esper.try_component, entities, repeat(Body)))
        if is_default and None in bodies:
            for marker, body in zip(markers, bodies, strict=True):
                if body is None and marker.world is None:
                    marker.world = world
        is_ours = [(body or marker).world is world for body, marker in zip(bodies, markers, strict=True)]
        if not (all(is_ours) and all(map(esper.entity_exists, entities))):
            is_ours = [
                ours and esper.entity_exists(each) for ours, each in zip(is_ours, entities, strict=True)
            ]
            entities, markers = list(compress(entities, is_ours)), list(compress(markers, is_ours))
            bodies = list(compress(bodies, is_ours))
        self.entities, self.markers, self.has_body = entities, markers, list(map(bool, bodies))
        self.ids = [marker.id for marker in markers]
        self.rows = b"".join([body.storage.row.tobytes() for body in bodies if body])
        self.homes = self._homes(world)

    def _homes(self, world: VoxelWorld) -> list[Home]:
        homes = chunks_at(world, rows_of(self.rows)[:, POSITION : POSITION + 3])
        if len(homes) < len(self.markers):
            others = [each.position for each, has in zip(self.markers, self.has_body, strict=True) if not has]
            places = np.array([place for place in others if place]).reshape(-1, 3)
            placed, of_bodies = iter(chunks_at(world, places)), iter(homes)
            homes = [
                next(of_bodies) if has else next(placed) if marker.position else ALWAYS_LOADED
                for marker, has in zip(self.markers, self.has_body, strict=True)
            ]
        return [
            ALWAYS_LOADED if marker.always_loaded else home
            for marker, home in zip(self.markers, homes, strict=True)
        ]


def chunks_at(world: VoxelWorld, points: np.ndarray) -> list[Home]:
    """Outside the bounds no chunk ever loads, so a point there belongs to the nearest chunk inside."""
    chunks: list[Home] = []
    for start in range(0, len(points), _POINTS_A_CALL):
        part = points[start : start + _POINTS_A_CALL]
        if world.bounds is not None:
            part = np.clip(part, world.bounds[0], np.subtract(world.bounds[1], 1))
        chunks += zip(*np.floor(part.T / world.chunk_size).astype(np.int64).tolist(), strict=True)
    return chunks
