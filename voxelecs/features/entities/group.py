"""`Group`: some of a world's loaded entities, as parallel lists."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import esper

from voxelecs import Body, Persistent, VoxelWorld
from voxelecs.features.entities.places import Places

Listed = Sequence[tuple[int, Persistent]]  # as `esper.get_component` gives them


class Group:
    """Main thread only, in the world's esper context.

    Args:
        world: The world. Entities of another are left out, and so are deleted ones.
        listed: Entities that have a `Persistent`.
        is_default: Whether the world takes those that name none. They then name it.
        bodies: From `Bodies.snapshot`. For thousands of entities, that is much quicker than a look at each.

    Attributes:
        entities: The esper entities. The next two have an item for each.
        markers: Their `Persistent` components.
        ids: The ids of those.
        places: Where they stand.
    """

    def __init__(
        self, world: VoxelWorld, listed: Listed, is_default: bool, bodies: tuple[list[int], bytes] = ([], b"")
    ) -> None:
        markers, with_body, rows = dict(listed), [*bodies[0]], [bodies[1]]
        for entity in markers.keys() - with_body:
            marker, body = markers[entity], esper.try_component(entity, Body)
            if is_default and body is None and marker.world is None:
                marker.world = world
            if (body or marker).world is not world or not esper.entity_exists(entity):
                del markers[entity]
            elif body is not None:
                with_body.append(entity)
                rows.append(body.storage.row.tobytes())
        self.entities, self.markers = list(markers), list(markers.values())
        self.ids = [marker.id for marker in self.markers]
        positions, always = (
            [each.position for each in self.markers],
            [each.always_loaded for each in self.markers],
        )
        self.places = Places(
            self.entities, positions, always, with_body, b"".join(rows), world.chunk_size, world.bounds
        )

    @functools.cached_property
    def id_of(self) -> dict[int, int]:
        """The ids, by entity."""
        return dict(zip(self.entities, self.ids, strict=True))
