"""The ground that a running world shows does not depend on how it came to be meshed."""

import esper
import numpy as np
import pytest

from tests.support.oracle_nets import mesh_triangles
from tests.support.sculpted import edit_at_random, lay_ground
from voxelecs import ChunkCoord, ChunkMesh, Empty, ThreadPoolManager, VoxelWorld

CORNERS = [(x, y, z) for x in (-8, 8) for y in (-8, 8) for z in (-8, 8)]


def shown_ground(seed, size, order, watched):
    """Viewers arrive one by one at the chunks around the origin, before the edits if those are `watched`."""
    rng = np.random.default_rng(seed)
    with ThreadPoolManager(0) as pool, VoxelWorld(Empty(), chunk_size=size, pool=pool) as world:

        def arrive():
            for index in np.random.default_rng(order).permutation(len(CORNERS)):
                world.add_viewer(CORNERS[index], 4)
                world.settle()

        lay_ground(world, slope=0.3)
        world.sculpt.dig((0, 0, -6), 3.5)
        if watched:
            arrive()
        world[1, 0, -7] = "lamp"
        for _ in range(12):
            edit_at_random(world, rng)
            world.settle()
        if not watched:
            arrive()
        return sorted(
            triangle
            for _, (coord, mesh) in esper.get_components(ChunkCoord, ChunkMesh)
            for triangle in mesh_triangles(mesh.current, np.multiply(coord, size))
        )


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_chunk_size_and_the_order_of_loads_and_edits_do_not_matter(seed):
    expected = shown_ground(seed, 64, order=0, watched=False)
    assert len({corner[2] for triangle in expected for corner in triangle}) > 20  # the light varies
    assert shown_ground(seed, 16, order=1, watched=True) == expected
    assert shown_ground(seed, 32, order=2, watched=seed % 2 == 1) == expected
