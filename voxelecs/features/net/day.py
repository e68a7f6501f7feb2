"""Keeps the clients' time of day equal to the server's."""

from __future__ import annotations

from voxelecs import Sky, UsageError, VoxelWorld
from voxelecs.features.net.messages import Time
from voxelecs.rendering.sky import advance_day

_DRIFT = 0.001  # of a day; a larger difference from the clients' time means that the game has set it


class Day:
    """The sky of a world that may or may not be attached."""

    def __init__(self, world: VoxelWorld) -> None:
        self._world, self._own = world, Sky()
        self._told: Sky | None = None  # the last `Time` that was sent or received, advanced to now
        self._set_on: Sky | None = None
        self._was_attached = False

    @property
    def sky(self) -> Sky:
        try:
            sky = self._world.sky
        except UsageError:
            return self._own
        if not self._was_attached:  # what the game set before `attach` stays, unless that has set its own
            self._was_attached, usual = True, Sky()
            for name in ("time_of_day", "day_length", "clouds"):
                if getattr(sky, name) == getattr(usual, name):
                    setattr(sky, name, getattr(self._own, name))
        return sky

    def advance(self, dt: float) -> None:
        for sky in filter(None, (self._own, self._told)):  # an attached world moves its own
            advance_day(sky, dt)

    # On the server

    @property
    def has_changed(self) -> bool:
        """Whether the clients' skies, left to run, would differ."""
        sky, told = self.sky, self._told
        if told is None or (sky.day_length, sky.clouds) != (told.day_length, told.clouds):
            return True
        allowed = 0 if sky.day_length is None else _DRIFT
        return abs((sky.time_of_day - told.time_of_day + 0.5) % 1 - 0.5) > allowed

    def now(self) -> Time:
        sky = self.sky
        return Time(sky.time_of_day, sky.day_length and min(sky.day_length, 1e18), sky.clouds)

    def take(self, time: Time) -> None:
        """Note the time that all clients have been told, or that the server has told."""
        length = time.day_length and max(time.day_length, 1e-3)
        self._told, self._set_on = Sky(time.time_of_day, length, clouds=time.clouds), None

    # On a client

    def follow(self) -> None:
        """Set the sky to the server's, if that has come anew or the world has been attached since."""
        if (told := self._told) is not None and (sky := self.sky) is not self._set_on:
            sky.time_of_day, sky.day_length, sky.clouds = told.time_of_day, told.day_length, told.clouds
            self._set_on = sky
