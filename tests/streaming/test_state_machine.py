"""Any order of events, against a plain model. VOXELECS_TEST_ROUNDS multiplies the number of examples.

It observes only what a game can: signals, components, `debug_info` and the nodes under `world.root`.
"""

import gc
import math
import os
import random
import sys
import tempfile
import weakref
from collections import Counter
from pathlib import Path
from unittest import mock

import esper
import numpy as np
import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import voxelecs
from tests.support import oracle
from tests.support import world_model as m
from tests.support.graphics import uploaded_vertices
from tests.support.herd import Herd, pigs
from voxelecs import (
    Body,
    ChunkCoord,
    ChunkError,
    ChunkJobs,
    ChunkMesh,
    ChunkOwner,
    ChunkState,
    ChunkVersion,
    FarTile,
    Flat,
    Generator,
    Phase,
    PoolCategory,
    VoxelWorld,
)
from voxelecs.meshing.mesh import stored_vertices
from voxelecs.meshing.vertex import RenderPass

ROUNDS = int(os.environ.get("VOXELECS_TEST_ROUNDS", "1"))
SIZE = 16
BLENDED = np.flatnonzero(np.isin(m.BLOCKS.tables.render_pass, (RenderPass.TRANSPARENT, RenderPass.LIQUID)))
LO, HI = (-9, -9, -9), (9, 9, 9)
DT = 0.05  # one step of the rules, and three of the bodies
BUILDING = PoolCategory.WORLD_GENERATION, PoolCategory.MESH_BUILDING  # the jobs that are made to fail

# Sand and bodies fall in two columns that no edit reaches, so the model knows where they will land.
SAND_COLUMN, BODY_COLUMN = (-18, 4), (-19, 10)
YARD = (-19, 8, 0)  # a viewer here loads the two chunks that hold both columns
DROP_HEIGHT = 12
MOST_SAND = 8

near = st.sampled_from([-17, -16, -8, -2, -1, 0, 1, 7, 15, 16])
heights = near | st.sampled_from([40, 70, 79, 80])
sides = st.sampled_from([1, 1, 2, 5, 20])
places = st.sampled_from([-90, -24, 0, 0, 0, 20, 45, 400])
far_distances = st.sampled_from([40, 70, 0])  # one ring, two and none
seeds = st.integers(0, 2**16)


def owned(world, key, kind):
    """The `kind` component of each chunk (`key` is ChunkCoord) or far tile (FarTile) of a world, by place."""
    found = [
        (place, component)
        for entity, (owner, place, component) in esper.get_components(ChunkOwner, key, kind)
        if owner.world is world and esper.entity_exists(entity)
    ]
    assert len(dict(found)) == len(found), "two entities stand for one place"
    return dict(found)


def corner_chunk(tile):
    return tuple(part * tile.step for part in tile[:3])


def quads(vertices, corner, step):
    """Counts quads by all that their vertices hold, with positions in the world, whichever node has them.

    Sorting cuts blended quads into pieces, so those count by their area, under their block and face.
    """
    is_blended = np.isin(vertices["block"], BLENDED)
    corners, areas = vertices[is_blended].reshape(-1, 4), Counter()
    points, faces = corners["position"].astype(np.int64) * step, corners["flags"][:, 0] & 7
    doubled = np.abs(np.cross(points[:, 2] - points[:, 0], points[:, 3] - points[:, 1]))
    for block, face, area in zip(
        corners["block"][:, 0].tolist(), faces.tolist(), doubled.tolist(), strict=True
    ):
        areas[block, face] += area[face // 2]
    vertices = vertices[~is_blended]
    positions = vertices["position"].astype(np.int64) * step + np.multiply(corner, 256)
    rows = np.column_stack(
        [positions, *(vertices[name] for name in vertices.dtype.names if name != "position")]
    ).astype(np.int32)
    return areas + Counter(rows.ravel().view(f"V{4 * rows.shape[1] * rows.itemsize}").tolist())


def quads_of(meshes):
    """The quads of some meshes, each given under its chunk's coordinate or its `FarTile`."""
    found = Counter()
    for place, mesh in meshes.items():
        if mesh is not None:
            step = getattr(place, "step", 1)
            found.update(quads(mesh.vertices, np.multiply(place[:3], step * SIZE), step))
    return found


def nodes(world):
    return list(world.root.find_all_matches("**/+GeomNode"))


def quads_drawn(world):
    """The quads under `world.root`. It needs a renderer with shaders."""
    found = Counter()
    for node in nodes(world):
        corner = [round(part) for part in node.get_pos(world.root)]
        found.update(quads(uploaded_vertices(node.node()), corner, round(node.get_sx(world.root))))
    return found


class Observer:
    """Follows one world through its signals and components. A handler's failure goes to `on_error`.

    Attributes:
        live: The chunks that have had `on_generated`, and no `on_unloaded` since.
        shown: The mesh, or None, of the last `on_shown` of each live chunk.
        deleted: The chunks whose entities the test has deleted, which may be announced again.
        errors: The events of `on_error` that have not been retried.
    """

    def __init__(self, world):
        self.world = world
        self.live, self.shown, self.deleted = set(), {}, set()
        self.errors = m.record(world.on_error)
        self._versions = {}  # by entity and, since a live chunk outlasts a deleted entity, by coordinate
        self._ever_live = set()
        self._buffers = weakref.WeakValueDictionary()
        world.on_generated.connect(self._generated)
        world.on_shown.connect(self._shown)
        world.on_unloaded.connect(self._unloaded)

    def _generated(self, event):
        assert event.coord not in self.live or event.coord in self.deleted, "a chunk arrived twice"
        self.live.add(event.coord)
        self._ever_live.add(event.coord)

    def _shown(self, event):
        assert event.coord in self.live, "a chunk was shown before it arrived"
        self.shown[event.coord] = event.mesh

    def _unloaded(self, event):
        self.live.remove(event.coord)
        self.shown.pop(event.coord, None)
        self._versions.pop(event.coord, None)

    def check_errors(self):
        for event in self.errors:
            if not isinstance(event.error, ChunkError):
                raise event.error

    def check_versions(self):
        """No version of a chunk or a tile has fallen since the last look."""
        for entity, (owner, version, meshes) in esper.get_components(ChunkOwner, ChunkVersion, ChunkMesh):
            if owner.world is not self.world or not esper.entity_exists(entity):
                continue
            coord, now = esper.try_component(entity, ChunkCoord), (version.voxels, version.data, version.mesh)
            assert version.data >= version.mesh, (coord, now)
            for key in (entity, coord) if coord in self.live else (entity,):
                before = self._versions.get(key, now)
                assert all(new >= old for new, old in zip(now, before, strict=True)), (coord, before, now)
                self._versions[key] = now
            for mesh in filter(None, (meshes.current, meshes.pending)):
                self._buffers[id(stored_vertices(mesh))] = stored_vertices(mesh)

    def check_counts(self):
        """The entities, the signals and `debug_info` tell of the same chunks."""
        info, states = self.world.debug_info(), owned(self.world, ChunkCoord, ChunkState)
        reported, found = Counter(info["phases"]), Counter(state.phase.name for state in states.values())
        assert reported.total() == info["chunks"]
        assert found <= reported
        assert info["chunks"] - len(states) <= len(self.deleted - states.keys())
        assert self.live <= states.keys() | self.deleted

    def current(self):
        """The mesh of each chunk that has one."""
        meshes = owned(self.world, ChunkCoord, ChunkMesh)
        return {coord: mesh.current for coord, mesh in meshes.items() if mesh.current is not None}

    def check_nodes(self):
        """With no far tiles, the scene has each announced mesh that is still current, and no other.

        No signal tells that a chunk has left the view, so a mesh that is no longer current may be either.
        """
        if self.world.renderer == "baked":
            return
        drawn = quads_drawn(self.world)
        assert {count for key, count in drawn.items() if isinstance(key, bytes)} <= {1}, (
            "a quad is drawn twice"
        )
        kept = {coord: mesh for coord, mesh in self.current().items() if self.shown.get(coord) is mesh}
        missing, stray = (quads_of(kept) - drawn).total(), (drawn - quads_of(self.shown)).total()
        assert (missing, stray) == (0, 0)

    def check_settled_nodes(self):
        """The scene has exactly the current meshes of the chunks and tiles, and chunks were announced."""
        meshes = self.current()
        assert all(self.shown.get(coord) is mesh for coord, mesh in meshes.items())
        assert self.world.debug_info()["meshes"] == len(meshes)
        meshes |= {tile: mesh.current for tile, mesh in owned(self.world, FarTile, ChunkMesh).items()}
        if self.world.renderer == "baked":  # its vertices are laid out otherwise, but it merges no nodes
            assert len(nodes(self.world)) == sum(mesh is not None for mesh in meshes.values())
        else:
            drawn, expected = quads_drawn(self.world), quads_of(meshes)
            missing, stray = (expected - drawn).total(), (drawn - expected).total()
            assert (missing, stray) == (0, 0)

    def check_empty(self):
        """With no viewer, a settled world keeps nothing but its edits."""
        world, info = self.world, self.world.debug_info()
        assert not self.live
        assert not [owner for _, owner in esper.get_component(ChunkOwner) if owner.world is world]
        assert not nodes(world)
        assert (info["chunks"], info["meshes"], info["mesh_bytes"], info["jobs_in_flight"]) == (0, 0, 0, 0)
        assert not any(info["queues"].values())
        # Near the z axis, the test's own reads have brought chunks in, and those may stay.
        unread = [coord for coord in self._ever_live if max(abs(coord.x), abs(coord.y)) > 2]
        assert not [coord for coord in unread if world.peek(*np.multiply(coord, SIZE)) is not None]
        if self._buffers:
            gc.collect()
        assert not len(self._buffers), "something still holds a mesh"

    def faces(self, coords):
        """What `assert_shows` asks of a scene."""
        meshes = self.current()
        return set().union(*(oracle.mesh_faces(meshes.get(c), np.multiply(c, SIZE)) for c in coords))


class WorldMachine(RuleBasedStateMachine):
    world = None

    def __init__(self, base, far_view):
        super().__init__()
        self.base, self.far_view = base, far_view

    @initialize(
        generator=st.sampled_from([Flat(), Generator(m.hills, sky_top=80)]),
        bounds=st.sampled_from([None, None, ((-20, -7, -30), (30, 40, 90))]),
        job_seconds=st.sampled_from([0.02, 0.001]),
        far_distance=far_distances,
        start_settled=st.booleans(),
    )
    def start(self, generator, bounds, job_seconds, far_distance, start_settled):
        self.folder = tempfile.TemporaryDirectory()
        self.model = m.Model(generator, bounds)
        self.pool = m.steady_pool(job_seconds)
        self.sand = 0  # how many blocks have been poured
        self.herd = Herd()
        self.open()
        self.set_far_distance(far_distance)
        if start_settled:
            self.world.settle(60)

    def open(self):
        model, path = self.model, Path(self.folder.name, "world.db")
        # A world that is made with a stopped clock saves only when the test says so, and so a run repeats.
        with mock.patch("time.monotonic", return_value=0.0):
            world = self.world = VoxelWorld(
                model.generator,
                bounds=model.bounds,
                chunk_size=SIZE,
                path=path,
                pool=self.pool,
                view_distance=16,
                budget_ms=None,
            )
        world.saves.interval = None
        world.attach(self.base, viewer=False, sky=False)
        self.observer = Observer(world)
        self.herd.open(world)
        self.viewers = [world.add_viewer((0, 0, 0), 1), world.add_viewer((0, 0, 0), 0, meshes=False)]
        self.yard_viewer = None
        self.past, self.future = [], []  # the model's edits before each step that can be undone or redone
        self.tiles_may_remain = self.has_rules = False
        self.last_step = None  # while the rules are paused, the step that they may not pass
        self.bodies = {}  # by entity
        sums = self.sums = {}
        ChunkJobs(world, np.sum, lambda result: sums.update({result.coord: result.value}))

    # Edits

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

    # Viewers, ticks and jobs

    @rule(
        which=st.integers(0, 1),
        position=st.tuples(places, places, places),
        distance=st.sampled_from([0, 1, 14]),
    )
    def move(self, which, position, distance):
        self.viewers[which].position, self.viewers[which].distance = position, distance

    @rule(distance=far_distances)
    def set_far_distance(self, distance):
        if self.far_view:
            self.world.far_distance = distance
            self.tiles_may_remain |= distance > 0

    def tick(self, call=voxelecs.tick):
        before = [body.position for body in self.bodies.values()]
        call(DT)
        self.observer.check_versions()
        for body, position in zip(self.bodies.values(), before, strict=True):
            assert body.position[:2] == position[:2]
            assert self.ground(BODY_COLUMN) <= body.position[2] <= position[2]
            assert body.position == position or not self.world.bodies.paused
        assert self.last_step is None or self.world.rules.steps <= self.last_step

    @rule(count=st.integers(1, 8), budget=st.sampled_from([0, None]), in_tick=st.booleans(), seed=seeds)
    def tick_and_work(self, count, budget, in_tick, seed):
        rng, pool = random.Random(seed), self.pool
        self.world.budget_ms, self.world.mesh_edits_in_tick = budget, in_tick
        for _ in range(count):
            for job in pool.held():
                rng.choice([pool.release, id])(job)
            for job in rng.sample(pool.pending(), len(pool.pending())):
                rng.choice([pool.run, pool.run, pool.run, pool.start, id])(job)
            self.tick(rng.choice([voxelecs.tick, esper.process]))

    @rule(count=st.integers(1, 12))
    def tick_with_all_jobs_done(self, count):
        self.world.budget_ms = None
        for _ in range(count):
            self.pool.run_all()
            self.tick()

    @rule(seed=seeds, error=st.sampled_from([RuntimeError, MemoryError, None]), count=st.integers(1, 4))
    def fail_or_cancel_jobs(self, seed, error, count):
        self.tick()
        jobs = [job for job in self.pool.pending() + self.pool.held() if job.category in BUILDING]
        for job in random.Random(seed).sample(jobs, min(count, len(jobs))):
            job.cancel() if error is None else self.pool.fail(job, error())

    @rule()
    def retry(self):
        self.observer.check_errors()
        for event in self.observer.errors:
            self.world.retry(event.coord)
        self.observer.errors.clear()

    @rule(coord=st.tuples(*[st.integers(-1, 0)] * 3))
    def mark_dirty(self, coord):
        self.world.mark_dirty(coord)

    @rule(threads=st.sampled_from([1, 2, 8]), cap=st.sampled_from([None, 1, 3]))
    def resize(self, threads, cap):
        self.pool.resize(threads)
        self.world.max_chunks_per_tick = self.world.max_uploads_per_tick = cap

    @rule(seed=seeds, immediate=st.booleans())
    def delete_an_entity(self, seed, immediate):
        if entities := sorted(e for e in m.chunk_entities(self.world) if esper.has_component(e, ChunkCoord)):
            entity = random.Random(seed).choice(entities)
            self.observer.deleted.add(esper.component_for_entity(entity, ChunkCoord))
            esper.delete_entity(entity, immediate)

    # Rules and bodies

    def ground(self, column):
        """The lowest z above the generator's ground in a column."""
        x, y = column
        return int(np.flatnonzero(self.model.voxels((x, y, -4), (x + 1, y + 1, 4)).ravel() == 0)[0]) - 4

    def load_yard(self, loaded):
        """Without this viewer, sand and bodies move only while another happens to be near."""
        if loaded and self.yard_viewer is None:
            self.yard_viewer = self.world.add_viewer(YARD, 0)
        elif not loaded and self.yard_viewer is not None:
            self.yard_viewer.remove()
            self.yard_viewer = None

    def run_rules(self, running):
        rules = self.world.rules
        if not self.has_rules:
            rules.falling("sand")
            self.has_rules = True
        rules.paused = not running
        self.last_step = None if running else rules.steps + 1  # a step that has begun may end

    @rule(running=st.sampled_from([True, True, False]), loaded=st.sampled_from([True, True, False]))
    def pour_sand(self, running, loaded):
        self.run_rules(running)
        self.load_yard(loaded)
        column = self.world[(*SAND_COLUMN, slice(-SIZE, SIZE))]
        assert (column == self.world.blocks["sand"]).sum() == self.sand
        if self.sand < MOST_SAND and not column[SIZE + DROP_HEIGHT]:
            with self.world.batch(undoable=False):
                self.world[(*SAND_COLUMN, DROP_HEIGHT)] = "sand"
            self.sand += 1

    @rule(action=st.sampled_from(["drop", "drop", "pause", "remove"]), loaded=st.booleans())
    def change_bodies(self, action, loaded):
        if action == "remove":
            self.remove_bodies()
        elif action == "drop":
            body = Body(self.world, (*np.add(BODY_COLUMN, 0.5), DROP_HEIGHT))
            self.bodies[esper.create_entity(body)] = body
        self.world.bodies.paused = action == "pause"
        self.load_yard(loaded)
        floating = [entity for entity in pigs().values() if esper.has_component(entity, Body)]
        assert len(self.world.bodies) == len(self.bodies) + len(floating)

    @rule(seed=seeds, where=st.lists(st.tuples(places, places, places), min_size=1, max_size=4))
    def change_saved_entities(self, seed, where):
        rng = random.Random(seed)
        for place in where:
            self.herd.act(rng, place)

    def remove_bodies(self):
        while self.bodies:
            esper.delete_entity(self.bodies.popitem()[0], immediate=True)

    # Saving and closing

    @rule(autosave=st.booleans())
    def save(self, autosave):
        if autosave:
            self.world.saves.interval = 0
            self.tick()
            self.world.saves.interval = None
        else:
            self.world.save()

    @rule()
    def close_and_reopen(self):
        self.close()
        self.open()

    def close(self):
        for job in self.pool.held(PoolCategory.FILE_IO):
            self.pool.release(job)
        root = self.world.root
        self.world.close()
        self.remove_bodies()
        self.observer.check_errors()
        assert not self.observer.live
        assert not pigs()
        assert not m.chunk_entities(self.world)
        assert not root.find_all_matches("**/+GeomNode")

    # Checks

    @invariant()
    def no_version_has_fallen_and_nothing_has_leaked(self):
        self.observer.check_errors()
        self.observer.check_versions()
        self.observer.check_counts()
        self.herd.check()
        if not self.world.far_distance and self.world.settled:
            self.tiles_may_remain = False
        if not self.tiles_may_remain:
            assert not owned(self.world, FarTile, ChunkState)
            self.observer.check_nodes()

    def settle_and_retry(self):
        """Whatever has failed was reported, and is sound after a retry."""
        world = self.world
        self.pool.release_all()
        m.run_until(world, lambda: world.settled)
        states = owned(world, ChunkCoord, ChunkState)
        tiles = owned(world, FarTile, ChunkState)
        failed = {coord for coord, state in states.items() if state.phase is Phase.FAILED}
        failed |= {corner_chunk(tile) for tile, state in tiles.items() if state.phase is Phase.FAILED}
        assert failed <= {event.coord for event in self.observer.errors}
        self.retry()
        world.settle(60)

    def let_everything_land(self):
        """Sand ends in one pile, none lost or doubled, and each body stands on the ground."""
        world = self.world
        self.load_yard(True)
        if self.sand:
            self.run_rules(True)
        if self.bodies:
            world.bodies.paused = False
        self.settle_and_retry()
        for _ in range(3 * DROP_HEIGHT + MOST_SAND):
            self.tick()
            world.settle(60)
        for body in self.bodies.values():
            assert (body.position[2], body.on_ground) == (self.ground(BODY_COLUMN), True)
        if self.sand:
            assert world.rules.asleep
            foot = np.array([*SAND_COLUMN, self.ground(SAND_COLUMN)])
            self.model.edits.append((foot, np.add(foot, (1, 1, self.sand)), world.blocks["sand"]))
            m.assert_shows(world, self.observer, self.model, foot - 1, (*foot[:2] + 2, DROP_HEIGHT + 1))

    def fail_jobs_until_a_tile_fails(self):
        while Phase.FAILED not in [state.phase for state in owned(self.world, FarTile, ChunkState).values()]:
            assert not self.world.settled, "no tile failed, though every job did"
            for job in self.pool.pending():
                self.pool.fail(job) if job.category in BUILDING else self.pool.run(job)
            self.tick()

    def compare_far_view(self):
        """Each place in reach is drawn once, and tiles that were kept up to date equal ones built afresh."""
        world, far = self.world, int(self.world.far_distance) or 40
        world.far_distance = far
        world.settle(60)
        self.model.fill(world, (0, 34, 4), (8, 40, 12), "brick")  # the edits so far may all be in near chunks
        world.settle(60)
        tiles = owned(world, FarTile, ChunkMesh)
        assert world.blocks["brick"] in tiles[FarTile(0, 1, 0, 2)].current.vertices["block"]
        assert all(state.phase is Phase.CLEAN for state in owned(world, FarTile, ChunkState).values())
        covered = Counter(coord for tile in tiles for coord in m.chunks_of(*tile.box(SIZE), SIZE))
        assert set(covered.values()) <= {1}
        assert not covered.keys() & self.observer.current().keys()
        lo, hi = self.model.bounds or ((-far,) * 3, (far,) * 3)
        in_reach = {c for c in m.chunks_of(lo, hi, SIZE) if math.hypot(*ChunkCoord(*c).center(SIZE)) < far}
        assert in_reach <= covered.keys() | self.observer.shown.keys()

        kept = {tile: quads_of({tile: mesh.current}) for tile, mesh in tiles.items()}
        world.far_distance = 0
        world.settle(60)
        assert not owned(world, FarTile, ChunkState)
        self.observer.check_settled_nodes()
        world.far_distance = far
        self.fail_jobs_until_a_tile_fails()
        self.settle_and_retry()
        self.observer.check_settled_nodes()
        fresh = {t: quads_of({t: mesh.current}) for t, mesh in owned(world, FarTile, ChunkMesh).items()}
        assert any(fresh.values())
        assert not [tile for tile in kept.keys() & fresh.keys() if kept[tile] != fresh[tile]]

    def compare_chunks(self):
        world, observer = self.world, self.observer
        states = owned(world, ChunkCoord, ChunkState)
        assert all(state.phase is Phase.CLEAN for state in states.values())
        assert world.debug_info()["phases"][Phase.CLEAN.name] == world.debug_info()["chunks"] == len(states)
        assert observer.live == states.keys()
        observer.check_settled_nodes()
        m.assert_shows(world, observer, self.model, LO, HI, np.array([(0, 0, 0), (-1, 3, -2), (5, -4, 8)]))
        for coord in m.chunks_of(LO, HI, SIZE):
            corner = np.multiply(coord, SIZE)
            assert self.sums[coord] == self.model.voxels(corner - 1, corner + SIZE + 1).sum()

    def settle_and_compare(self):
        world = self.world
        self.viewers[0].position, self.viewers[0].distance = (0, 0, 0), 1
        self.settle_and_retry()
        if self.sand or self.bodies:
            self.let_everything_land()
        self.no_version_has_fallen_and_nothing_has_leaked()
        self.compare_chunks()
        if self.far_view:
            self.compare_far_view()
        self.herd.check_all_return()
        self.load_yard(False)
        for viewer in self.viewers:
            viewer.remove()
        world.settle(60)
        self.observer.check_empty()
        self.herd.check_all_leave()

    def teardown(self):
        if self.world is not None:
            try:
                self.world.budget_ms = None
                self.world.max_chunks_per_tick = self.world.max_uploads_per_tick = None
                if sys.exc_info()[0] is None:  # a second failure would hide that of a step
                    self.settle_and_compare()
            finally:
                self.close()
                self.pool.close()
                self.folder.cleanup()


# Tiles hold nodes back, so only without them can the scene be checked after every step.
@pytest.mark.parametrize("far_view", [False, True], ids=["near", "far"])
def test_any_order_of_events_ends_in_the_models_world(base, far_view):
    run_state_machine_as_test(
        seed(2 * ROUNDS + far_view)(lambda: WorldMachine(base, far_view)),
        settings=settings(
            max_examples=12 * ROUNDS,
            stateful_step_count=60,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
