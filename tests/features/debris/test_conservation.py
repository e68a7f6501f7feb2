import numpy as np
import pytest

from tests.support.debris import Yard
from voxelecs import Flat

NAMES = ("brick", "brick", "glass", "slab", "fence", "door", "chest", "torch", "trunk", "fern", "ladder")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_every_block_stays_in_the_world_or_in_a_piece_or_is_reported(server, tmp_path, seed):
    rng, reported, landings = np.random.default_rng(seed), [], []

    def opened():
        world = server(Flat(block="dirt"), path=tmp_path / "world.db")
        yard = Yard(world, solidify_after=0, force=seed == 0)
        yard.ids = [world.blocks.ensure(name) for name in NAMES]
        yard.debris.on_solidified.connect(landings.append)
        world.settle()
        return yard

    def total():
        in_pieces = sum(len(yard.debris.model_of(piece)) for piece in yard.debris.pieces)
        lost = sum(reported) + sum(len(each.left_out) + len(each.replaced) for each in landings)
        return np.count_nonzero(yard.world[-32:32, -32:32, -16:32]) + in_pieces + lost

    yard = opened()
    yard.world[-4:4, -4:4, 0:10] = np.where(
        rng.random((8, 8, 10)) < 0.45, rng.choice(yard.ids, (8, 8, 10)), 0
    )
    start = total()
    for turn in range(6):
        center = rng.uniform((-4, -4, 0), (4, 4, 6)).tolist()
        reported.append(len(yard.world.edit.explode(center, 3).voxels))
        yard.debris.detach_all(yard.world.query.islands((-16, -16, -6), (16, 16, 20)))
        yard.debris.push(center, 6, 4)
        yard.frames(45)
        if turn % 3 == 0:
            yard.world.close()
            yard = opened()
        else:
            yard.world.rebase(rng.integers(-30, 30, 3).tolist())
        assert total() == start
    assert len(landings) > 10
