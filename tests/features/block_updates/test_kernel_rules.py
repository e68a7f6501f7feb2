import traceback

import pytest

import voxelecs
from tests.support.block_updates import STEP, places, rules_world, run, run_until_asleep
from voxelecs import Blocks, PoolCategory, kernel

LAMP, MOSS = Blocks.default()["lamp"], Blocks.default()["moss"]


@kernel
def rise(near, x, y, z, random):
    """Goes up a voxel. Some columns make a mistake."""
    if y == 5:
        near[3, 1, 1] = 0
    if y == 6:
        near[1, 1, 2] = 60000
    elif near[1, 1, 2] == 0:
        near[1, 1, 1], near[1, 1, 2] = 0, LAMP
    elif near[1, 1, 2] == MOSS:
        near[1, 1, 1] = MOSS
        return 3


@pytest.fixture
def world():
    world = rules_world(bounds=((-64, -64, -8), (1000, 64, 12)))
    world.rules.on_placed("lamp", rise)
    return world


def test_a_kernel_runs_on_the_pool_and_stops_at_the_bounds(world):
    world[0, 0, 0] = "lamp"
    voxelecs.tick(STEP)
    assert len(world.pool.pending(PoolCategory.PHYSICS)) == 1
    assert not world.settled
    world.settle()
    assert places(world, "lamp") == {(0, 0, 1)}
    run_until_asleep(world)
    assert places(world, "lamp") == {(0, 0, 11)}


def test_a_kernels_write_is_dropped_if_what_it_read_has_changed(world):
    world.set_many([(0, 0, 0), (4, 0, 0), (8, 0, 0), (12, 0, 0)], "lamp")
    voxelecs.tick(STEP)
    world.pool.run_all()
    world[0, 0, 1] = "brick"  # where it is going
    world[4, 0, 0] = "air"  # itself
    world[9, 1, 0] = "brick"  # only read
    world.settle()
    assert places(world, "lamp") == {(0, 0, 0), (8, 0, 0), (12, 0, 1)}
    run(world)
    assert places(world, "lamp") == {(0, 0, 0), (8, 0, 1), (12, 0, 2)}
    assert places(world, "brick") == {(0, 0, 1), (9, 1, 0)}


def test_a_kernel_schedules_a_tick_by_returning_steps(world):
    calls = []
    world.rules.on_tick("moss", lambda *voxel: calls.append((voxel, world.rules.steps)))
    world[0, 0, 0:2] = ["lamp", "moss"]
    run(world, 6)
    assert calls == [((0, 0, 0), 4)]


@pytest.mark.parametrize(("y", "kind"), [(5, IndexError), (6, ValueError)])
def test_a_kernels_mistake_is_reported_and_spares_the_other_calls(world, y, kind):
    world.set_many([(0, 0, 0), (0, y, 0), (0, 10, 0)], "lamp")
    run(world, errors=True)
    (error,) = world.errors
    assert isinstance(error, kind)
    assert kind is ValueError or "near[3, 1, 1] = 0" in "".join(traceback.format_exception(error))
    assert places(world, "lamp") == {(0, 0, 1), (0, y, 0), (0, 10, 1)}


def test_a_kernel_waits_until_all_that_it_reads_is_loaded(world):
    world.eye.position = (900, 0, 0)
    world.settle()
    near = world.ready((0, 0, 0), (16, 16, 12), meshes=False)
    near.result()
    world[15, 8, 2] = "lamp"
    run(world, 3)
    assert world[15, 8, 2] == LAMP
    beyond = world.ready((16, 0, 0), (32, 16, 12), meshes=False)
    beyond.result()
    run(world)
    assert near.done()
    assert world[15, 8, 2:4].tolist() == [0, LAMP]


def test_a_cancelled_job_is_done_in_the_tick(world):
    world[0, 0, 0] = "lamp"
    voxelecs.tick(STEP)
    (job,) = world.pool.pending(PoolCategory.PHYSICS)
    assert job.cancel()
    voxelecs.tick(0)
    assert places(world, "lamp") == {(0, 0, 1)}


def test_a_kernel_that_cannot_be_a_rule_is_refused(world):
    with pytest.raises(TypeError, match="near, x, y, z, random"):
        world.rules.on_tick("lamp", kernel(lambda x, y, z: None))
    with pytest.raises(TypeError, match="whole number of steps"):
        world.rules.on_tick("lamp", kernel(lambda near, x, y, z, random: 0.5))
    with pytest.raises(TypeError, match=r'kernel <lambda> \(File ".*", line \d+\) does not compile'):
        world.rules.on_tick("lamp", kernel(lambda near, x, y, z, random: near.missing))
