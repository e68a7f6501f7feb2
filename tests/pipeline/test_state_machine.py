"""Any order of events, against a plain model. VOXELECS_TEST_ROUNDS multiplies the number of examples."""

import os
import random
import tempfile
import time
from pathlib import Path

import esper
import numpy as np
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkError, ChunkJobs, Flat, Generator, Phase, PoolCategory, VoxelWorld

ROUNDS = int(os.environ.get("VOXELECS_TEST_ROUNDS", "1"))
LO, HI = (-9, -9, -9), (9, 9, 9)

near = st.sampled_from([-17, -16, -8, -2, -1, 0, 1, 7, 15, 16])
heights = near | st.sampled_from([40, 70, 79, 80])
sides = st.sampled_from([1, 1, 2, 5, 20])
places = st.sampled_from([-90, -24, 0, 0, 0, 20, 45, 400])
seeds = st.integers(0, 2**16)


class WorldMachine(RuleBasedStateMachine):
    world = None
    seconds = time.monotonic()

    @initialize(
        generator=st.sampled_from([Flat(), Generator(m.hills, sky_top=80)]),
        bounds=st.sampled_from([None, None, ((-20, -7, -30), (30, 40, 90))]),
        job_seconds=st.sampled_from([0.02, 0.001]),
        start_settled=st.booleans(),
    )
    def start(self, generator, bounds, job_seconds, start_settled):
        self.folder = tempfile.TemporaryDirectory()
        self.model = m.Model(generator, bounds)
        self.pool = m.steady_pool(job_seconds)
        self.open()
        if start_settled:
            self.world.settle(60)

    def open(self):
        model, path = self.model, Path(self.folder.name, "world.db")
        world = self.world = VoxelWorld(
            model.generator, bounds=model.bounds, chunk_size=16, path=path, pool=self.pool, budget_ms=None
        )
        world._pipeline.editor.saver.clock = lambda: self.seconds
        self.scene, self.watch = m.ListScene(world), m.VersionWatch(world)
        self.viewers = [world.add_viewer((0, 0, 0), 1), world.add_viewer((0, 0, 0), 0, meshes=False)]
        self.errors = m.record(world.on_error)
        self.past, self.future = [], []  # the model's edits before each step that can be undone or redone
        self.sums, self.live = {}, set()
        ChunkJobs(world, np.sum, lambda result: self.sums.update({result.coord: result.value}))
        world.on_generated.connect(lambda event: self.live.add(event.coord))
        world.on_unloaded.connect(lambda event: self.live.remove(event.coord))

    @rule(
        lo=st.tuples(near, near, heights),
        size=st.tuples(sides, sides, sides),
        name=st.sampled_from(m.PALETTE),
    )
    def edit(self, lo, size, name):
        hi, edits = np.add(lo, size), list(self.model.edits)
        before = self.model.voxels(lo, hi)
        self.model.fill(self.world, lo, hi, name)
        if np.array_equal(before, self.model.voxels(lo, hi)):
            # Whether that was a step in the history depends on what was loaded.
            self.world.history.clear()
            self.past, self.future = [], []
        else:
            self.past, self.future = [*self.past, edits], []

    @rule(back=st.booleans())
    def undo_or_redo(self, back):
        steps, others = (self.past, self.future) if back else (self.future, self.past)
        assert (self.world.undo() if back else self.world.redo()) == bool(steps)
        if steps:
            others.append(self.model.edits)
            self.model.edits = steps.pop()

    @rule(voxel=st.tuples(near, near, heights))
    def read(self, voxel):
        truth = self.model.voxels(voxel, np.add(voxel, 1)).item()
        assert self.world.peek(*voxel) in (None, truth)
        assert self.world[voxel] == truth

    @rule(
        which=st.integers(0, 1),
        position=st.tuples(places, places, places),
        distance=st.sampled_from([0, 1, 14]),
    )
    def move(self, which, position, distance):
        self.viewers[which].position, self.viewers[which].distance = position, distance

    @rule(count=st.integers(1, 8), budget=st.sampled_from([0, None]), in_tick=st.booleans(), seed=seeds)
    def tick_and_work(self, count, budget, in_tick, seed):
        rng, pool = random.Random(seed), self.pool
        self.world.budget_ms, self.world.mesh_edits_in_tick = budget, in_tick
        for _ in range(count):
            for job in pool.held():
                rng.choice([pool.release, id])(job)
            for job in rng.sample(pool.pending(), len(pool.pending())):
                rng.choice([pool.run, pool.run, pool.run, pool.start, id])(job)
            rng.choice([voxelecs.tick, esper.process])(0)
            self.watch.look()

    @rule(count=st.integers(1, 12))
    def tick_with_all_jobs_done(self, count):
        self.world.budget_ms = None
        for _ in range(count):
            self.pool.run_all()
            voxelecs.tick(0)

    @rule(seed=seeds, error=st.sampled_from([RuntimeError, MemoryError, None]), count=st.integers(1, 4))
    def fail_or_cancel_jobs(self, seed, error, count):
        voxelecs.tick(0)
        categories = PoolCategory.WORLD_GENERATION, PoolCategory.MESH_BUILDING
        jobs = [job for job in self.pool.pending() + self.pool.held() if job.category in categories]
        for job in random.Random(seed).sample(jobs, min(count, len(jobs))):
            job.cancel() if error is None else self.pool.fail(job, error())

    @rule()
    def retry(self):
        for event in self.errors:
            assert isinstance(event.error, ChunkError), event.error
            self.world.retry(event.coord)
        self.errors.clear()

    @rule(coord=st.tuples(*[st.integers(-1, 0)] * 3))
    def mark_dirty(self, coord):
        self.world.mark_dirty(coord)

    @rule(threads=st.sampled_from([1, 2, 8]), cap=st.sampled_from([None, 1, 3]))
    def resize(self, threads, cap):
        self.pool.resize(threads)
        self.world.max_chunks_per_tick = self.world.max_uploads_per_tick = cap

    @rule(seed=seeds, immediate=st.booleans())
    def delete_an_entity(self, seed, immediate):
        if entities := sorted(m.chunk_entities(self.world)):
            esper.delete_entity(random.Random(seed).choice(entities), immediate)

    @rule(autosave=st.booleans())
    def save(self, autosave):
        if autosave:
            self.seconds += 10**6
            voxelecs.tick(0)
        else:
            self.world.save()

    @rule()
    def close_and_reopen(self):
        self.close()
        self.open()

    @invariant()
    def no_version_has_fallen_and_nothing_has_leaked(self):
        self.watch.look()
        m.assert_nothing_leaked(self.world, self.scene)

    def close(self):
        for job in self.pool.held(PoolCategory.FILE_IO):
            self.pool.release(job)
        self.world.close()
        assert not m.chunk_entities(self.world)

    def settle_and_compare(self):
        world = self.world
        self.viewers[0].position, self.viewers[0].distance = (0, 0, 0), 1
        self.pool.release_all()
        m.run_until(world, lambda: world.settled)
        self.retry()
        world.settle(60)
        assert world.debug_info()["phases"][Phase.CLEAN.name] == len(m.chunk_entities(world))
        assert self.live == set(world._pipeline.index.chunks)
        m.assert_shows(world, self.scene, self.model, LO, HI, np.array([(0, 0, 0), (-1, 3, -2), (5, -4, 8)]))
        for coord in m.chunks_of(LO, HI, 16):
            corner = np.multiply(coord, 16)
            assert self.sums[coord] == self.model.voxels(corner - 1, corner + 17).sum()
        for viewer in self.viewers:
            viewer.remove()
        world.settle(60)
        m.assert_empty(world, self.scene)

    def teardown(self):
        if self.world is not None:
            try:
                self.world.budget_ms = None
                self.world.max_chunks_per_tick = self.world.max_uploads_per_tick = None
                self.settle_and_compare()
            finally:
                self.close()
                self.pool.close()
                self.folder.cleanup()


def test_any_order_of_events_ends_in_the_models_world():
    run_state_machine_as_test(
        seed(ROUNDS)(WorldMachine),
        settings=settings(
            max_examples=12 * ROUNDS,
            stateful_step_count=50,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
