"""`Daylight`: runs the day, and keeps its time in the save."""

from __future__ import annotations

from voxelecs import Resource, VoxelWorld

DAY_LENGTH = 1200  # seconds
MORNING = 0.36


class Daylight(Resource):
    """What belongs to no entity and no voxel goes in `world.notes`, just before each save."""

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        world.sky.time_of_day, world.sky.day_length = world.notes.get("time_of_day", MORNING), DAY_LENGTH
        self.connect(world.changes.saving, self._note_time)

    def _note_time(self, event: None) -> None:
        self.world.notes["time_of_day"] = self.world.sky.time_of_day
