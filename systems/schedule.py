"""Step 2: follows the viewers."""

from __future__ import annotations

from voxelecs.components import Phase
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.zones import left_behind
from voxelecs.systems.base import WorldSystem


class ScheduleSystem(WorldSystem):
    """Creates the chunks that viewers want, unloads those beyond the margin, and cancels work left behind.

    The queues rank themselves by the viewers' zones, so updating those ranks the backlog again.
    """

    def run(self, world: Pipeline, budget: Budget) -> None:
        plan = world.plan
        if world.viewers.boxes:
            self._finish_ready_boxes(world)
        if world.viewers.update():
            plan.make()
            plan.progress = 0.0
            self._cancel_left_behind(world)
        elif plan.stale and not plan.raising and not plan.lowering:
            plan.make()
        while plan.raising or plan.lowering:
            if plan.lowering:
                coord, level = plan.lowering.pop()
                world.chunks.lower(world.index.chunks[coord], level)
            if plan.raising and plan.may_raise():
                world.chunks.want(*plan.raising.pop())
            if budget.spent:
                return
        self._audit(world, budget)

    @staticmethod
    def _cancel_left_behind(world: Pipeline) -> None:
        """Unloading the old place takes many ticks, and its jobs must not hold up the new one meanwhile."""
        if not world.plan.lowering:
            return
        zones, size, loader = world.viewers.zones, world.voxels.size, world.loader
        for coord in left_behind(zones, list(world.meshes.lane.running), size):
            world.meshes.redo(world.index.chunks[coord])
        for route in (loader.disk, loader.generation):
            for coord in left_behind(zones, list(route.lane.running), size):
                if not loader.loads[coord].for_sky:
                    route.lane.cancel(coord)
                    route.push(loader.loads[coord])
                    world.index.set_phase(world.index.chunks[coord], Phase.WAITING)

    @staticmethod
    def _finish_ready_boxes(world: Pipeline) -> None:
        for box in [box for box in world.viewers.boxes if box.pending is not None]:
            if (finish := box.poll(world.index.chunks)) is not None:
                world.signals.call(finish)  # the future's callbacks are the game's code
        world.viewers.drop_idle_boxes()

    @staticmethod
    def _audit(world: Pipeline, budget: Budget) -> None:
        """Make again the entities that the game has deleted. While none is found, one is checked a tick."""
        plan = world.plan
        while chunk := plan.next_to_check():
            if not chunk.is_intact():
                world.chunks.entity(chunk)
                if not plan.suspects:
                    plan.suspect()
            if not plan.suspects or budget.spent:
                break
