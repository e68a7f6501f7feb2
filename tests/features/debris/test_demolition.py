import esper
import pytest
from panda3d.core import ClockObject

from voxelecs import Piece
from voxelecs.samples import demolition


@pytest.fixture
def play(base):
    mode = base.clock.get_mode()
    base.clock.set_mode(ClockObject.M_non_real_time)
    base.clock.set_dt(1 / 30)
    base.win.set_active(False)

    def frames(count):
        for _ in range(count):
            base.task_mgr.step()
        return [piece for _, piece in esper.get_component(Piece)]

    yield frames
    base.win.set_active(True)
    base.clock.set_mode(mode)
    base.ignore("x"), base.ignore("r")


@pytest.mark.slow
def test_the_tower_falls_goes_on_falling_after_a_restart_and_can_be_rebuilt(base, play, tmp_path):
    with demolition.build(base, view_distance=96, path=tmp_path / "ruins.db") as world:
        base.clock.set_frame_time(base.clock.frame_time + 60)  # loading takes a while
        world.settle()
        standing = world.query.count("brick", *demolition.SITE)
        assert (len(play(20)), len(play(55))) == (0, 3)
        assert world.query.count("brick", *demolition.SITE) == 0
    with demolition.build(base, view_distance=96, path=tmp_path / "ruins.db") as world:
        world.settle()
        assert max(piece.position[2] for piece in play(1)) > 20
        assert all(piece.position[2] < 12 for piece in play(600))
        assert world.query.count("brick", *demolition.SITE) > 0
        assert world.query.count("bunker", *demolition.SITE) == 200
        base.messenger.send("r")
        assert (play(1), world.query.count("brick", *demolition.SITE)) == ([], standing)
