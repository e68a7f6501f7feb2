"""Rule 9: the settled world depends on the generator and the edits, and on nothing else."""

import os
import random

import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import Flat, Generator, ThreadPoolManager

ROUNDS = int(os.environ.get("VOXELECS_TEST_ROUNDS", "1"))
LO, HI = (-14, -14, -12), (14, 14, 12)  # the corners of eight chunks, at any chunk size
BOUNDS = (-11, -40, -9), (21, 12, 150)

WORLDS = {
    "flat": (Flat(), None),
    "no ceiling": (Generator(m.hills, sky_top=150), None),
    "bounds": (Generator(m.hills, sky_top=256), BOUNDS),
    "radial": (m.Radial(m.ball, sky_top=40), None),
}


def random_edit(rng, radial):
    """Mostly small boxes near the borders of chunks; also roofs, and holes in them, far from any viewer."""
    if rng.random() < 0.75:
        lo = [rng.choice([-1, 0, rng.randint(-18, 16)]) for _ in range(3)]
        return lo, [start + rng.choice([1, 1, 2, 7]) for start in lo], rng.choice(m.PALETTE)
    name = rng.choice(["stone", "air"])
    side = rng.randint(15, 40) if name == "stone" else rng.randint(1, 9)
    lo = [rng.randint(-15, 15) - side // 2 for _ in range(3)]
    hi = [start + side for start in lo]
    axis = rng.randrange(3) if radial else 2
    lo[axis] = rng.choice([-41, -38, 36, 39, 40] if radial else [30, 70, 70, 140, 149, 150, 300])
    hi[axis] = lo[axis] + 1
    return lo, hi, name


def play(world, model, rng, steps, work):
    """Edits and moves at random, calling `work` in between, and ends with the window in view."""
    viewer = world.add_viewer((0, 0, 0), 1)
    world.settle(60)
    for _ in range(steps):
        for _ in range(rng.randint(1, 3)):
            model.fill(world, *random_edit(rng, model.generator.radial))
        if rng.random() < 0.3:
            viewer.position = [rng.choice([0, 0, rng.uniform(-4, 4) * world.chunk_size]) for _ in range(3)]
        if rng.random() < 0.1:  # the answers that it keeps must not outlive later edits
            world.light_at(*(rng.randint(-1, 0) for _ in range(3)))
        work()
    viewer.position = (0, 0, 0)
    return viewer


def probes(rng):
    return np.array([[rng.randrange(a, b) for a, b in zip(LO, HI, strict=True)] for _ in range(200)])


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("size", [16, 32, 64])
@pytest.mark.parametrize("kind", WORLDS)
def test_faces_shading_and_light_equal_the_oracles_after_random_edits_and_moves(make_world, kind, size, seed):
    rng = random.Random(f"{kind} {size} {seed}")
    generator, bounds = WORLDS[kind]
    pool = m.steady_pool(rng.choice([0.02, 0.001]))
    world = make_world(generator, chunk_size=size, bounds=bounds, pool=pool)
    scene, model, watch = m.ListScene(world), m.Model(generator, bounds), m.VersionWatch(world)

    def work():
        world.budget_ms, world.mesh_edits_in_tick = rng.choice([0, None, None]), rng.random() < 0.5
        for _ in range(rng.randint(0, 5)):
            voxelecs.tick(0)
            for job in rng.sample(pool.pending(), len(pool.pending())):
                rng.choice([pool.run, pool.run, pool.start, id])(job)
            for job in pool.held():
                rng.choice([pool.release, id])(job)
        watch.look()
        m.assert_nothing_leaked(world, scene)

    viewer = play(world, model, rng, 20, work)
    pool.release_all()
    world.settle(60)
    # These last edits find every chunk clean, so nothing but their own marks can put the meshes right.
    for _ in range(4):
        model.fill(world, *random_edit(rng, generator.radial))
        world.settle(60)
    assert m.assert_shows(world, scene, model, LO, HI, probes(rng)) > 300

    viewer.remove()
    world.settle(60)
    m.assert_empty(world, scene)


@pytest.mark.parametrize(("threads", "steps"), [(0, 15), (8, 40 * ROUNDS)])
def test_real_threads_and_none_give_the_same_world(make_world, tmp_path, threads, steps):
    rng = random.Random(threads)
    generator, _ = WORLDS["no ceiling"]
    with ThreadPoolManager(threads) as pool:
        world = make_world(generator, pool=pool, budget_ms=1, path=tmp_path / "world.db")
        scene, model, watch = m.ListScene(world), m.Model(generator), m.VersionWatch(world)
        errors = m.record(world.on_error)

        def work():
            world.mesh_edits_in_tick = rng.random() < 0.5
            for _ in range(rng.randint(1, 6)):
                voxelecs.tick(0)
                pool.wait_for_progress(0.05)
            if rng.random() < 0.1:
                world.save()
            watch.look()
            m.assert_nothing_leaked(world, scene)

        for done in range(0, steps, 40):
            viewer = play(world, model, rng, min(steps - done, 40), work)
            world.settle(60)
            m.assert_shows(world, scene, model, LO, HI, probes(rng))
            viewer.remove()
        assert not errors
        world.close()
