"""`NeededKernels`: a note in the save of what its entities need compiled, so that no tick has to."""

from __future__ import annotations

import json

import msgspec

from voxelecs import RawVoxels, VoxelWorld
from voxelecs.components.body_state import SENSOR, SOLID
from voxelecs.features.entities.records import KEY
from voxelecs.features.entities.saved_bodies import rows_of
from voxelecs.features.entities.update import Contents

_BY_COLUMN = {"solid_bodies": SOLID, "sensors": SENSOR}
_QUERIES = {"bodies", "many_bodies", *_BY_COLUMN}
_NAVIGATOR = "voxelecs.Navigator"


class NeededKernels:
    """Making it compiles what the save needs.

    Attributes:
        is_noted: Whether the note exists, as it does once any entity has been saved.
    """

    def __init__(self, world: VoxelWorld) -> None:
        self._voxels = world.resource(RawVoxels)
        text = self._voxels.note(KEY)
        self.is_noted = text is not None or self._voxels.is_note_damaged(KEY)
        try:
            self._names = msgspec.json.decode(text or "", type=set[str]) if self.is_noted else set()
        except ValueError:
            self._names = {*_QUERIES, _NAVIGATOR}
        if queries := sorted(self._names & _QUERIES):
            world.query.warm_up(*queries)
        if _NAVIGATOR in self._names:
            world.navigation.warm_up()

    def add(self, contents: Contents) -> None:
        """Note what some entities need, in the save that will hold them."""
        count = len(self._names)
        if len(rows := rows_of(contents.places.rows)):
            self._names |= {"bodies", "many_bodies"}
            for name, column in _BY_COLUMN.items():
                if name not in self._names and rows[:, column].any():
                    self._names.add(name)
        self._names |= {_NAVIGATOR} & {column.name for column in contents.columns}
        if len(self._names) > count or not self.is_noted or self._voxels.is_note_damaged(KEY):
            self._voxels.set_note(KEY, json.dumps(sorted(self._names)))
        self.is_noted = True
