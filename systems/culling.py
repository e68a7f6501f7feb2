"""Keeps the scene cheap."""

from __future__ import annotations

import functools

from voxelecs.checks import Voxel
from voxelecs.features.culling.occlusion import Sight
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem

_LEAST_AGE, _MAX_AGE = 15, 90  # ticks between questions
_EVERY = 5  # an idle tick need not look each time


class CullingSystem(WorldSystem):
    """Finds the unmeshed caves that have come into sight, and merges the nodes of quiet regions."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        sight = world.extension(Sight)
        if sight is not None and (sight.unseen or sight.revealed or sight.lane.is_active):
            _look(world, sight, budget)
        scene = world.stagehand.scene
        if scene is not None:
            scene.now += not budget.blocking
            while scene.merge_next() and not budget.spent:
                pass


def _look(world: Pipeline, sight: Sight, budget: Budget) -> None:
    sight.age += 1
    if sight.lane.is_active or _is_due(world, sight, budget):
        sight.lane.pump(budget, lambda: _ask(world, sight, budget), functools.partial(_answered, sight))
    while sight.revealed:
        sight.reveal(sight.revealed.pop())
        if budget.spent:
            break


def _is_due(world: Pipeline, sight: Sight, budget: Budget) -> bool:
    """A chunk that has not arrived hides nothing, so it pays to wait for a lull in loading."""
    loading = world.plan.to_create or world.loader.loads or len(world.meshes.streaming)
    if budget.blocking:
        return not loading and sight.is_outdated()
    if sight.age < _LEAST_AGE or sight.age % _EVERY:
        return False
    return (not loading or sight.age >= _MAX_AGE or sight.is_outrun()) and sight.is_outdated()


def _ask(world: Pipeline, sight: Sight, budget: Budget) -> bool:
    if (
        sight.lane.is_active
        or sight.revealed
        or not sight.lane.has_room()
        or not _is_due(world, sight, budget)
    ):
        return False
    sight.lane.submit([None], [None], sight.question())
    return True


def _answered(sight: Sight, key: None, tag: None, result: list[Voxel] | BaseException) -> None:
    # With no answer, the safe one is that all can be seen.
    sight.revealed = list(sight.unseen) if isinstance(result, BaseException) else result
