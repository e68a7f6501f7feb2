"""The caps as meshes, with no window."""

import subprocess
import sys

import esper
import numpy as np
import pytest

from voxelecs import (
    ChunkMesh,
    CutAwaySystem,
    Empty,
    FarTile,
    Flat,
    Phase,
    RenderPass,
    UsageError,
    remove_system,
    tick,
)
from voxelecs.features.cut_away.columns import CapPlace
from voxelecs.features.cut_away.layer import CutAway


def caps(world):
    """`{(x, y, is_liquid): (block, z)}` for each cell whose middle a cap covers. None is covered twice."""
    found = {}
    for _, (place, component) in esper.get_components(CapPlace, ChunkMesh):
        for render_pass in RenderPass if component.current else ():
            for quad in component.current.pass_vertices(render_pass).reshape(-1, 4):
                lo, hi = quad["position"].min(axis=0) / 256, quad["position"].max(axis=0) / 256
                x0, y0, z0 = component.current.corner
                for i in range(round(lo[0] - 0.001), round(hi[0] + 0.001)):
                    for j in range(round(lo[1] - 0.001), round(hi[1] + 0.001)):
                        key = x0 + i * place.step, y0 + j * place.step, render_pass == RenderPass.LIQUID
                        assert key not in found
                        found[key] = int(quad["block"][0]), z0 + hi[2] * place.step
    return found


def expected_caps(world, height, reach):
    blocks, wanted = world.blocks, {}
    layers = world[-reach:reach, -reach:reach, height - 1 : height + 1]
    for i, j in np.ndindex(2 * reach, 2 * reach):
        below, above = (blocks.name(block) for block in layers[i, j])
        if below in ("stone", "glass", "leaves", "gold_ore") or (below == "water" and above == "water"):
            wanted[i - reach, j - reach, below == "water"] = blocks[below]
    return wanted


@pytest.mark.parametrize("size", [16, 64])
def test_caps_equal_the_top_faces_of_the_layer_after_edits_and_changes_of_height(make_world, size):
    world, random = make_world(Empty(), chunk_size=size, view_distance=40), np.random.default_rng(size)
    names = ["air", "stone", "stone", "glass", "leaves", "gold_ore", "water", "water", "slab", "fern"]
    ids = np.array([world.blocks[name] for name in names])
    world[-9:9, -9:9, -4:4] = random.choice(ids, (18, 18, 8))
    world.add_viewer((0, 0, 0))
    for height in (2, 0, 0, -1, 1, 0):
        world.cut_away = height
        tick()
        world.set_many(random.integers((-9, -9, -2), (9, 9, 2), (60, 3)), random.choice(ids, 60))
        world.settle(60)
        found = caps(world)
        assert {key: block for key, (block, _) in found.items()} == expected_caps(world, height, 9)
        assert all(height - 0.06 < z < height - 0.01 for _, z in found.values())


def test_a_post_is_capped_and_so_is_the_water_around_it(make_world):
    world = make_world(Empty())
    post = world.blocks.state(world.blocks.ensure("fence"), water=8)
    world[0, 0, 0:2] = post
    world.add_viewer((0, 0, 0))
    world.cut_away = 1
    world.settle(60)
    assert {key: block for key, (block, _) in caps(world).items()} == {
        (0, 0, False): post,
        (0, 0, True): world.blocks["water"],
    }


def test_caps_follow_the_viewer_and_go_with_the_cut(make_world):
    world = make_world(Flat())
    viewer = world.add_viewer((0, 0, 0))
    world.add_viewer((0, 500, 0), meshes=False)
    world.cut_away = -3
    world.settle(60)
    assert (0, 0, False) in caps(world)
    viewer.position = (300, 0, 0)
    world.settle(60)
    assert (300, 0, False) in caps(world)
    assert all(abs(x - 300) < 100 and abs(y) < 100 for x, y, _ in caps(world))
    world.cut_away = None
    world.settle(60)
    assert not esper.get_component(CapPlace)
    assert not world.resources(CutAway)
    world.cut_away = -2
    world.settle(60)
    assert caps(world)[300, 0, False][1] == pytest.approx(-2, abs=0.02)


def test_far_tiles_are_capped_up_to_the_bounds_with_no_gap_and_no_overlap(make_world):
    world = make_world(Flat(), view_distance=24, far_distance=200, bounds=((-96, -96, -64), (96, 96, 64)))
    viewer = world.add_viewer((0, 0, 0))
    world.cut_away = -5
    for position in ((0, 0, 0), (70, -40, 0)):
        viewer.position = position
        world.settle(60)
        covered = np.zeros((256, 256), int)
        for _, (place, component) in esper.get_components(CapPlace, ChunkMesh):
            for quad in component.current.vertices["position"].reshape(-1, 4, 3) if component.current else ():
                points = quad / 256 * place.step + component.current.corner
                assert -5.1 < points[0, 2] < -5.01
                (x0, y0, _), (x1, y1, _) = (np.array([points.min(axis=0), points.max(axis=0)]) + 128).astype(
                    int
                )
                covered[x0:x1, y0:y1] += 1
        assert {tile.step for _, tile in esper.get_component(FarTile)} >= {2, 4}
        assert (covered[32:-32, 32:-32] == 1).all()
        assert covered.sum() == 192**2


def test_culled_caves_get_meshes(make_world):
    world = make_world(Flat(), chunk_size=32, view_distance=230, light=False)
    world[200:204, 10:14, -50:-46] = "air"
    world.add_viewer((0, 0, 5))

    def has_mesh():
        world.settle(60)
        return world.chunks.meshes[world.chunks.row_of((6, 0, -2))] is not None

    assert not has_mesh()
    world.cut_away = -48
    assert has_mesh()


def test_a_chunk_that_fails_to_load_does_not_keep_the_world_busy(make_world):
    def generator(out, region):
        if region.x == region.y == 0 and region.z == -16:
            raise RuntimeError("broken")
        out[:] = 1

    world = make_world(generator, light=False)
    world.add_viewer((0, 0, 0))
    world.cut_away = -3
    with pytest.raises(Exception, match="broken"):
        world.settle(60)
    assert world.settled
    assert world.chunks.count(Phase.FAILED) == 1
    assert (-1, 0, False) in caps(world)


def test_the_signal_tells_each_change_and_bad_heights_change_nothing(make_world):
    world, heard = make_world(), []
    world.on_cut_away.connect(heard.append)
    for height in (3, np.int64(3), None):
        world.cut_away = height
    assert heard == [3, None]
    for bad, error in ((1.5, TypeError), (True, TypeError), (2**31, ValueError)):
        with pytest.raises(error, match="cut_away"):
            world.cut_away = bad
    with pytest.raises(ValueError, match="cut_away_light"):
        world.cut_away_light = 2
    assert world.cut_away is None
    world.close()
    with pytest.raises(UsageError, match="closed"):
        world.cut_away = 1


def test_a_world_settles_without_the_system(make_world):
    world = make_world()
    world.cut_away = 0
    remove_system(CutAwaySystem)
    world.settle(10)
    assert not esper.get_component(CapPlace)


@pytest.mark.slow
def test_a_world_with_no_cut_imports_none_of_it():
    code = """
import sys, voxelecs
with voxelecs.VoxelWorld(voxelecs.Flat(), view_distance=16) as world:
    world.cut_away = None
    world.add_viewer((0, 0, 0))
    world.settle()
assert not [name for name in sys.modules if "cut_" in name or "panda3d" in name]
"""
    subprocess.run([sys.executable, "-c", code], check=True)
