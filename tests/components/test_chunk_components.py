import itertools

import esper
import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkCoord, ChunkState, ChunkVoxels, Flat, Phase

# A row for the phase before and a column for the phase after, both in the order of `Phase`.
STEPS = """
.xx..xx
x.x..xx
...xxx.
..x.xxx
..x..x.
..x....
x.x..x.
""".split()  # noqa: SIM905


@pytest.mark.parametrize("before", Phase)
def test_a_phase_takes_only_the_steps_of_the_table(before):
    for after, cell in zip(Phase, STEPS[list(Phase).index(before)], strict=True):
        state = ChunkState(before)
        if cell == "x":
            state.move_to(after)
        else:
            with pytest.raises(ValueError, match=f"{before.name} to {after.name}"):
                state.move_to(after)
        assert state.phase is (after if cell == "x" else before)


def test_a_chunk_passes_through_the_phases_in_order(make_world):
    world, seen = make_world(voxelecs.Generator(m.hills, sky_top=0), pool=m.steady_pool(), budget_ms=0), []

    class Watch(esper.Processor):
        def process(self):
            seen.append(m.phase(world, (0, 0, 0)))

    for stage in (voxelecs.Stage.GENERATE, voxelecs.Stage.SWAP):
        voxelecs.add_system(type("Watch", (Watch,), {})(), stage + 1)
    world.add_viewer((8, 8, 8), 0)
    m.run_until(world, lambda: seen and seen[-1] is Phase.CLEAN)
    assert [phase for phase, _ in itertools.groupby(seen)] == list(Phase)[:6]


def test_a_coord_is_a_tuple_that_knows_its_place():
    coord = ChunkCoord(1, -2, 3)
    assert {coord: 1}[1, -2, 3] == 1
    assert (coord.y, ChunkCoord.ZERO) == (-2, (0, 0, 0))
    assert coord.neighbors() == ((2, -2, 3), (0, -2, 3), (1, -1, 3), (1, -3, 3), (1, -2, 4), (1, -2, 2))
    assert coord.center(16) == (24, -24, 56)
    assert ChunkCoord.from_voxel((31, -17, 48), 16) == coord
    assert ChunkCoord.from_world((15.9, -8.01, 24), 16, 0.5) == coord


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("voxel", lambda: ChunkCoord.from_voxel((0.5, 0, 0), 16)),
        ("chunk_size", lambda: ChunkCoord.from_voxel((0, 0, 0), 0)),
        ("point", lambda: ChunkCoord.from_world((0, 0), 16, 1)),
        ("voxel_size", lambda: ChunkCoord.from_world((0, 0, 0), 16, 0)),
    ],
)
def test_a_coord_refuses_bad_arguments(name, call):
    with pytest.raises((TypeError, ValueError), match=name):
        call()


def test_voxels_are_absent_until_generated_then_read_only_and_left_alone_by_edits(make_world):
    world = make_world(Flat(4), pool=m.steady_pool())
    world.add_viewer((8, 8, 8), 0)
    voxelecs.tick(0)
    voxels = m.component(world, (0, 0, 0), ChunkVoxels)
    assert (voxels.array(), voxels.palette) == (None, ())
    world.settle(30)
    before = voxels.array()
    world[0:16, 0:16, 0:4] = "dirt"
    assert voxels.palette == (0, m.DIRT)
    assert np.unique(before).tolist() == [0, m.STONE]
    uniform = m.component(world, (0, 0, -1), ChunkVoxels)
    assert (uniform.palette, uniform.nbytes, uniform.array().shape) == ((m.STONE,), 0, (16, 16, 16))
    assert not before.flags.writeable
    assert not uniform.array().flags.writeable
