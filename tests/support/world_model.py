"""A world's plain twin, a scene that only keeps lists, and the checks that hold a world to them."""

import itertools
import sys
from collections import Counter

import esper
import numpy as np

import voxelecs
from tests.support import oracle
from voxelecs import (
    Blocks,
    ChunkFlag,
    ChunkOwner,
    ChunkState,
    ChunkVersion,
    Generator,
    Interest,
    Phase,
    PoolCategory,
    VoxelSystem,
)
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.testing import ManualPool

BLOCKS = Blocks.default()
STONE, DIRT = BLOCKS["stone"], BLOCKS["dirt"]
PALETTE = ("air", "air", "air", "stone", "stone", "lamp", "lamp_red", "glass", "leaves", "water", "slab")
LIGHT_REACH = 15
READING = 0.00002  # the seconds that one reading of the `fake_clock` fixture takes


def grid(out, region):
    """The x, y and z of a generator's cells, ready to broadcast."""
    cells = np.indices(out.shape, sparse=True)
    return [start + region.step * index for start, index in zip(region[:3], cells, strict=True)]


def hills(out, region):
    """Stepped ground about z = 0 with tunnels in it, under floating slabs at z = 70."""
    x, y, z = grid(out, region)
    ground = (z < (x // 5 + y // 7) % 4 - 2) & ~((z % 16 == 9) & (y % 9 < 2))
    out[...] = STONE * (ground | ((z == 70) & (x % 40 < 22) & (y % 50 < 30)))


def ball(out, region):
    x, y, z = grid(out, region)
    out[...] = STONE * (x * x + y * y + z * z < 11**2)


def solid(out, region):
    out[...] = DIRT


class Radial(Generator):
    radial = True

    def bound_to(self, blocks, seed):
        bound = super().bound_to(blocks, seed)
        bound.radial = True
        return bound


def steady_pool(seconds=0.02, **options):
    """A ManualPool on which every job takes as long, so that batches do not depend on the machine.

    At 0.02 seconds a batch is one chunk; at much less, batches grow.
    """
    readings = itertools.count()
    return ManualPool(clock=lambda: seconds * next(readings), **options)


def component(world, coord, kind):
    return esper.component_for_entity(world.chunk_at(coord), kind)


def phase(world, coord):
    return component(world, coord, ChunkState).phase


def version(world, coord):
    return component(world, coord, ChunkVersion)


def run_until(world, done, most=5000):
    """Ticks, with every job finishing between ticks, until `done()`. Returns how many ticks it took."""
    for count in range(most):
        if done():
            return count
        world.pool.run_all()
        voxelecs.tick(0)
    raise AssertionError(f"not done after {most} ticks: {world.debug_info()}")


def lines_run(fn):
    """How many lines of Python a call runs."""
    lines, tracer = itertools.count(), sys.gettrace()

    def trace(frame, event, argument):
        next(lines)
        return trace

    sys.settrace(trace)
    try:
        fn()
    finally:
        sys.settrace(tracer)
    return next(lines)


def system(run, base=VoxelSystem, name="Mine", **attributes):
    """A system, of a class of its own, that calls `run(world, budget)` and then does what `base` does."""

    def both(self, world, budget):
        run(world, budget)
        if base is not VoxelSystem:
            base.run(self, world, budget)

    return type(name, (base,), {"run": both, **attributes})()


def processor(fn):
    """A plain processor, of a class of its own, that calls `fn` with what it is given."""
    return type("Mine", (esper.Processor,), {"process": lambda self, *args, **kwargs: fn(*args, **kwargs)})()


def coords_in(table, rows=None):
    """The coordinates of some rows of a table, or of all, as tuples."""
    return [tuple(coord) for coord in (table.coords if rows is None else table.coords[rows]).tolist()]


def job_of(world, category, coord):
    """The pool's job that has a chunk in its batch, or None."""
    row = world.chunks.row_of(coord)
    for queue in world.chunks.queues if row is not None else ():
        for batch in queue._batches if queue.category is category else ():
            if batch.ticket == world.chunks.column(queue._tickets)[row]:
                return batch.job
    return None


def mesh_job(world, coord):
    return job_of(world, PoolCategory.MESH_BUILDING, coord)


def generation_job(world, coord):
    return job_of(world, PoolCategory.WORLD_GENERATION, coord)


def record(signal):
    """The list to which a signal's events are added from now on."""
    events = []
    signal.connect(lambda event: events.append(event))
    return events


class Model:
    """What a world must hold: its generator's voxels, with every edit laid over them in order."""

    def __init__(self, generator, bounds=None):
        self.generator, self.bounds = generator, bounds
        self.edits = []  # (lo, hi, id)

    def fill(self, world, lo, hi, name):
        """Writes a box, cut to the bounds, here and in the world."""
        if self.bounds is not None:
            lo, hi = np.maximum(lo, self.bounds[0]), np.minimum(hi, self.bounds[1])
        if np.all(np.less(lo, hi)):
            world[tuple(map(slice, lo, hi))] = name
            self.edits.append((lo, hi, BLOCKS[name]))

    def voxels(self, lo, hi):
        lo = np.asarray(lo)
        out = self.generator.generate(lo, hi, blocks=BLOCKS)
        if self.bounds is not None:
            inside = np.zeros(out.shape, np.uint16)
            inside[_slices(*self.bounds, lo)] = 1
            out *= inside
        for first, last, block in self.edits:
            out[_slices(first, last, lo)] = block
        return out

    def light(self, lo, hi):
        """The light in a box, by flooding a wider one."""
        sky_top, radial = self.generator.sky_top, self.generator.radial
        first, last = np.subtract(lo, LIGHT_REACH), np.add(hi, LIGHT_REACH)
        if radial:
            first, last = np.minimum(first, -sky_top), np.maximum(last, sky_top)
        voxels = self.voxels(first, last)
        if not radial and last[2] < sky_top:  # one layer stands for everything between here and the sky
            above = self.voxels((*first[:2], last[2]), (*last[:2], sky_top))
            opaque = BLOCKS.tables.kind[above] == BLOCKS.tables.kind[STONE]
            shade = (opaque | (BLOCKS.tables.closed[above] >> 4 != 0)).any(axis=2)
            voxels = np.dstack([voxels, (STONE * shade).astype(np.uint16)])
        return oracle.flood_light(voxels, first, BLOCKS.tables, sky_top, radial)[_slices(lo, hi, first)]


def _slices(lo, hi, corner):
    return tuple(slice(max(a - c, 0), max(b - c, 0)) for a, b, c in zip(lo, hi, corner, strict=True))


class Node:
    def __init__(self, mesh, corner):
        self.mesh, self.corner, self.shown = mesh, corner, False


class ListScene:
    """Stands in for a world's `Scene`.

    Attributes:
        built: The nodes that have not been let go, shown or not.
        shown: The nodes in the scene, by chunk.
    """

    def __init__(self, world):
        self.size, self.now = world.chunk_size, 0
        self.built, self.shown = set(), {}
        world.resource(WorldContext).scene = self

    def prepare(self, meshes, places=None):
        pass

    def build(self, mesh, corner, step=1):
        node = Node(mesh, corner)
        self.built.add(node)
        return node

    def show(self, node):
        assert node in self.built, "a node was shown after it had been let go"
        if not node.shown:
            node.shown = True
            self.shown.setdefault(self._coord(node), []).append(node)

    def hide(self, node):
        self.built.remove(node)
        coord = self._coord(node)
        if node.shown:
            node.shown = False
            self.shown[coord].remove(node)
            if not self.shown[coord]:
                del self.shown[coord]

    blocks_behind = False

    def sync_blocks(self):
        pass

    def merge_next(self):
        return False

    def node(self, coord):
        """A chunk's one node, or None."""
        (node,) = self.shown.get(coord, [None])
        return node

    def faces(self, coords=None):
        nodes = [self.node(coord) for coord in (self.shown if coords is None else coords)]
        return set().union(*(oracle.mesh_faces(node.mesh, node.corner) for node in nodes if node))

    def _coord(self, node):
        return tuple(part // self.size for part in node.corner)


def chunks_of(lo, hi, size):
    return list(
        itertools.product(*(range(a // size, (b - 1) // size + 1) for a, b in zip(lo, hi, strict=True)))
    )


def assert_shows(world, scene, model, lo, hi, probes=()):
    """In a box that is in view, the voxels and shown faces, and the light at `probes`, are the model's."""
    first, last = np.subtract(lo, 1), np.add(hi, 1)
    voxels, light = model.voxels(first, last), model.light(first, last)
    expected = oracle.expected_faces(voxels, BLOCKS.tables, light, offset=lo)
    (a, b, c), (d, e, f) = lo, hi
    found = {
        face
        for face in scene.faces(chunks_of(lo, hi, world.chunk_size))
        if a <= face.voxel[0] < d and b <= face.voxel[1] < e and c <= face.voxel[2] < f
    }
    difference = oracle.difference(found, expected)
    assert not difference, difference
    assert np.array_equal(world[tuple(map(slice, first, last))], voxels)
    for voxel in probes:
        assert world.light_at(*voxel) == tuple(light[tuple(voxel - first)]), voxel
    return len(expected)


def chunk_entities(world):
    return [
        entity
        for entity, (owner, _) in esper.get_components(ChunkOwner, ChunkState)
        if owner.world is world and esper.entity_exists(entity)
    ]


def assert_nothing_leaked(world, scene=None):
    """Between ticks, everything that the world keeps is there for a chunk that is wanted."""
    chunks, lifecycle = world.chunks, world.resource(ChunkLifecycle)
    assert set(chunk_entities(world)) <= set(chunks.entities.tolist())
    assert Counter(chunks.phases.tolist()) == +Counter({each: chunks.count(each) for each in Phase})
    assert chunks.find(chunks.coords).tolist() == list(range(len(chunks)))

    held = [place for table in lifecycle.tables for place in table.places(table.select())]
    assert len(held) == len(set(held))
    assert lifecycle.voxels.resident.chunks.keys() - set(held) == lifecycle.voxels._spare.keys()
    for coord in chunks.places(chunks.select(Phase.MESHING)):
        assert mesh_job(world, coord) is not None

    meshed = chunks.levels == Interest.MESHED
    assert not any(chunks.meshes[~meshed])
    assert not (chunks.flags[~meshed] & (ChunkFlag.SHOWN | ChunkFlag.TO_UPLOAD)).any()
    if scene is not None:
        nodes = dict(zip(chunks.places(chunks.select()), chunks.column("nodes"), strict=True))
        assert scene.shown == {coord: [node] for coord, node in nodes.items() if node is not None}
        assert scene.built == {*nodes.values(), *chunks.column("next_nodes")} - {None}


def assert_empty(world, scene):
    """With no viewer, a settled world keeps nothing but its edits."""
    assert_nothing_leaked(world, scene)
    assert not any(map(len, world.resource(ChunkLifecycle).tables))
    assert not scene.built
    assert not any(world.debug_info()["queues"].values())


class VersionWatch:
    """Fails if a chunk's versions have fallen since the last look."""

    def __init__(self, world):
        self._chunks, self._seen = world.chunks, {}

    def look(self):
        chunks = self._chunks
        versions = np.column_stack([chunks.voxel_versions, chunks.data_versions, chunks.mesh_versions])
        seen = dict(zip(chunks.entities.tolist(), versions, strict=True))
        for entity, now in seen.items():
            assert now[1] >= now[2]
            assert (now >= self._seen.get(entity, now)).all()
        self._seen = seen
