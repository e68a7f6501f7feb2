"""Keeps the caps and the plane of a cut-away height up to date."""

from voxelecs import Budget, Stage, VoxelWorld
from voxelecs.features.cut_away.layer import CutAway
from voxelecs.systems.order import PipelineSystem


class CutAwaySystem(PipelineSystem):
    """Asks for a cap for each chunk and far tile at `world.cut_away`, and moves the plane once they show."""

    stage = Stage.CUT_AWAY

    def has_work(self, world: VoxelWorld) -> bool:
        cuts = world.resources(CutAway)
        return bool(cuts) and (super().has_work(world) or cuts[0].busy)

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        cut = world.resource(CutAway)
        cut.move_plane()
        budget.repeat(cut.presenter.hide_retired)
        cut.take_up_height()
        cut.light_rooms()
        cut.follow_terrain()
        budget.repeat(cut.queue.dispatch)  # now, to show a frame sooner than by way of `MeshSystem`
        if cut.is_finished:
            cut.close()
