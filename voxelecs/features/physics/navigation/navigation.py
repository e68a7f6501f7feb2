"""`Navigation`: what a game sees of a world's navigators."""

from __future__ import annotations

from typing import Any

from voxelecs import Body, Job, Navigator, VoxelWorld
from voxelecs.checks import PointLike, Voxel
from voxelecs.features.physics import tasks
from voxelecs.features.physics.kernels import paths, steering
from voxelecs.features.physics.navigation.navigators import Navigators
from voxelecs.features.physics.navigation.requests import gravity_of
from voxelecs.features.physics.world_grid import WorldGrid


class Navigation:
    """A world's `Navigator` components, as `world.navigation`. Main thread only.

    Attributes:
        on_arrived: A `NavigationEvent`, in the tick, when a navigator reaches its goal.
        on_failed: The same when one gives up.
    """

    def __init__(self, world: VoxelWorld) -> None:
        navigators = world.resource(Navigators)
        self._world, self._requests = world, navigators.planner.requests
        self.on_arrived, self.on_failed = navigators.on_arrived, navigators.on_failed
        if world.blocks.catalog.builder.has_smooth:  # `warm_up` has no world to ask
            world.query.warm_up("find_path")

    def find_path(self, body: Body, goal: PointLike, **settings: Any) -> Job[list[Voxel] | None]:
        """A future of the path that `Navigator(goal, **settings)` would take with a body, or of None.

        It starts where the body is, and keeps to its size, step height, slope, gravity, climbing,
        buoyancy and `careful`. The result is as for `Queries.find_path`. The body need not be on an entity.

        Raises:
            ValueError: If the body is of another world, is weightless, or does not stand along +z.
        """
        grid = self._world.resource(WorldGrid)
        if not isinstance(body, Body):
            raise TypeError(f"body must be a Body, not {body!r}")
        if body.world is not self._world:
            raise ValueError("body belongs to another world")
        if not gravity_of(body):
            raise ValueError("body must have gravity along -z, since paths take z as up")
        if goal is None:
            raise TypeError("goal must be a voxel or a point, not None")
        request = self._requests.make(body, Navigator(goal, **settings), body.position)  # type: ignore[arg-type]
        return grid.spawn(tasks.find_path, grid.materials().climbable, request)

    @staticmethod
    def warm_up() -> None:
        """Compile the search and the steering now, or load them from the cache.

        Making a `Navigator` does so too, so call this only before one is first made inside a tick.
        """
        paths.advance.warm_up()
        steering.steer.warm_up()
