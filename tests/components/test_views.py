"""A chunk's components are views of its row, and still behave as the plain values that games expect."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkMesh, ChunkState, ChunkVersion, ChunkVoxels, Flat, Phase

A = (0, 0, 0)
KINDS = ChunkState, ChunkVersion, ChunkMesh


@pytest.fixture
def world(make_world):
    world = make_world(Flat(4), pool=m.steady_pool(0.001), budget_ms=None, light=False)
    world.eye = world.add_viewer((8, 8, 8), 0)
    world.settle(30)
    return world


def components(world, coord):
    return [m.component(world, coord, kind) for kind in (*KINDS, ChunkVoxels)]


@pytest.mark.parametrize("ending", ["leave", "leave and return", "close"])
def test_components_kept_after_unloading_hold_their_last_values_and_nothing_else(world, ending):
    for count, row in enumerate(range(len(world.chunks))):  # so that no two chunks have the same versions
        for _ in range(count):
            world.chunks.mark_dirty([row])
    world.settle(30)
    kept = [components(world, coord) for coord in m.coords_in(world.chunks)]
    last = [copy.copy(version) for _, version, _, _ in kept]
    if ending == "close":
        world.close()
    for x in {"leave": [1000], "leave and return": [1000, 8], "close": []}[ending]:
        world.eye.position = (x, 8, 8)
        world.settle(30)
    for (state, version, mesh, voxels), expected in zip(kept, last, strict=True):
        assert (state, version.voxels, version.data) == (ChunkState(Phase.CLEAN), 1, expected.data)
        assert (mesh, voxels.array(), voxels.palette, voxels.nbytes) == (ChunkMesh(), None, (), 0)


def test_writing_to_a_kept_component_changes_no_chunk(world):
    (state, version, mesh, _), old = components(world, A), m.component(world, A, ChunkMesh).current
    world.eye.position = (1000, 8, 8)
    world.settle(30)
    state.move_to(Phase.DIRTY)
    version.data, mesh.current = 99, old
    assert (state.phase, version.data, mesh.current) == (Phase.DIRTY, 99, old)
    assert world.settled
    assert world.chunks.data_versions.max() < 99
    assert not any(each is old for each in world.chunks.meshes)


def test_a_kept_component_follows_its_chunk_when_its_row_moves(world):
    world[1000, 8, 4] = "brick"
    world.add_viewer((1000, 8, 8), 0)
    world.settle(30)
    coord = (62, 0, 0)
    (state, _, mesh, voxels), row = components(world, coord), world.chunks.row_of(coord)
    shown = mesh.current
    world.eye.remove()
    world.settle(30)
    assert world.chunks.row_of(coord) != row
    assert mesh.current is shown is not None
    assert np.array_equal(voxels.array(), world[992:1008, 0:16, 0:16])
    state.move_to(Phase.DIRTY)
    assert m.coords_in(world.chunks, world.chunks.select(Phase.DIRTY)) == [coord]


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, dataclasses.replace, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_a_copy_holds_the_values_of_that_moment(world, duplicate):
    state, version, _, _ = components(world, A)
    copies = duplicate(state), duplicate(version)
    assert copies == (state, version)
    world.mark_dirty(A)
    assert copies == (ChunkState(Phase.CLEAN), ChunkVersion(1, 1, 1))
    assert (state, version) == (ChunkState(Phase.DIRTY), ChunkVersion(1, 2, 1))
    copies[1].data = 7
    assert version.data == 2


@pytest.mark.parametrize("unloaded", [False, True])
def test_components_print_compare_and_convert_as_dataclasses(world, unloaded):
    state, version, mesh, _ = components(world, A)
    if unloaded:
        world.eye.remove()
        voxelecs.tick(0)
    assert repr(version) == "ChunkVersion(voxels=1, data=1, mesh=1)"
    assert repr(state) == f"ChunkState(phase={Phase.CLEAN!r})"
    assert dataclasses.asdict(version) == {"voxels": 1, "data": 1, "mesh": 1}
    assert dataclasses.astuple(state) == (Phase.CLEAN,)
    assert dataclasses.replace(version, data=5) == ChunkVersion(1, 5, 1) != version
    assert type(version.data) is int
    assert copy.copy(mesh) == mesh == ChunkMesh(mesh.current)
    assert (mesh.current is None) == unloaded
