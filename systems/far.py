"""The far view's steps: the same six as for chunks, in what time they leave."""

from __future__ import annotations

import functools
from concurrent.futures import CancelledError

from voxelecs.checks import Voxel
from voxelecs.components import Phase
from voxelecs.components.far_tile import FarTile
from voxelecs.errors import GenerationFailed
from voxelecs.features.lod.build import Family, TileBuilder
from voxelecs.features.lod.tile import Tile, eighths
from voxelecs.features.lod.view import FarView, rings
from voxelecs.jobs import PoolCategory
from voxelecs.meshing.mesh import Mesh
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.index import NEIGHBOUR_OFFSETS
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.signals import ErrorEvent
from voxelecs.streaming.zones import Level
from voxelecs.systems.base import WorldSystem
from voxelecs.voxels.voxel_map import chunk_error

_MAX_BUILT = 64


class FarSystem(WorldSystem):
    """Keeps rings of coarser tiles around the viewers. Near work always goes first."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        view = _view_for_settings(world)
        if view is None:
            return
        _mark_edited(view, budget)
        _schedule(world, view, budget)
        if view.queued or view.lane.is_active:
            view.index_lane.collect(budget, functools.partial(_learn_index, world))
            view.lane.pump(
                budget, lambda: _dispatch(world, view, budget), functools.partial(_receive, world, view)
            )
        while view.built:
            _upload(world, view, view.built.popleft())
            if budget.spent:
                break


def _view_for_settings(world: Pipeline) -> FarView | None:
    view = world.extension(FarView) if world.viewers.paired else None
    wanted = world.settings.far_distance > world.settings.view_distance
    if view is not None and not (
        wanted and view.rings == rings(world) and view.redefinitions == world.voxels.blocks.redefinitions
    ):
        world.extensions.remove(view)
        view.close()
        view = None
    if view is None and wanted:
        view = FarView(world)
        world.extensions.append(view)
    return view


def _mark_edited(view: FarView, budget: Budget) -> None:
    while view.edited:
        x, y, z = view.edited.pop()
        # Tiles read one cell beyond their sides, to know where a wall or a floor is needed.
        for leaf in {view.tree.find((x + i, y + j, z + k)) for i, j, k in NEIGHBOUR_OFFSETS}:
            if leaf is not None and leaf.is_leaf:
                leaf.version.data += 1
                view.request(leaf)
        if budget.spent:
            break


def _schedule(world: Pipeline, view: FarView, budget: Budget) -> None:
    tree = view.tree
    if view.scene is not tree.scene:  # the world has been attached since these were built
        view.scene = tree.scene
        view.built.extend(tile for tile in tree.tiles() if tile.is_leaf and tile.mesh.current is not None)
    while tree.incomplete and not world.plan.backlog and not world.viewers.outdated:
        for coord in list(tree.incomplete.pop().awaited or ()):
            world.chunks.want(coord, Level.MESHED)
    if view.reshaping is None and view.is_out_of_shape():
        view.reshaping = view.reshape()
    for _ in view.reshaping or ():
        if budget.spent:
            return
    view.reshaping = None


def _dispatch(world: Pipeline, view: FarView, budget: Budget) -> bool:
    voxels, lane = world.voxels, view.lane
    full = lane.in_flight > world.pool.threads or len(view.built) > _MAX_BUILT or not lane.has_room()
    if full or not view.queued:
        return False
    if not voxels.edit_cache.knows_all:
        if not view.index_lane.is_active:
            view.index_lane.submit([None], [None], lambda: [voxels.edit_cache.read_index()])
        return False
    leaves: list[Tile] = []
    families: list[Family] = []
    while len(leaves) < lane.batch_size(budget) and (first := _next_leaf(world, view)):
        # With no threads the job runs in this tick, and one tile is step enough.
        members = _with_siblings(view, first, bool(world.pool.threads) or budget.blocking)
        edited = voxels.edit_cache.edited_between(*_chunks_around([leaf.place for leaf in members]))
        families.append(Family([leaf.place for leaf in members], {c: voxels.capture(c) for c in edited}))
        leaves += members
    if not leaves:
        return False
    for leaf in leaves:
        leaf.state.move_to(Phase.MESHING)
    occlusion = world.settings.ambient_occlusion
    build = TileBuilder(
        voxels.generator, voxels.size, voxels.bounds, voxels.blocks.tables, occlusion, voxels.table.lease()
    )
    on_disk = any(capture.needs_disk for family in families for capture in family.edited.values())
    versions = [leaf.version.data for leaf in leaves]
    lane.submit(
        leaves,
        versions,
        functools.partial(build, families),
        category=PoolCategory.FILE_IO if on_disk else None,
    )
    return True


def _next_leaf(world: Pipeline, view: FarView) -> Tile | None:
    """Take a leaf that near chunks wait for or, while no near chunk has work left, the nearest."""
    for leaf in view.tree.awaited_by_chunks():
        if view.take(leaf.place) is not None:
            return leaf
    if world.plan.to_create or world.loader.loads or len(world.meshes.streaming):
        return None
    return next((view.queued.pop(coord) for coord in view.queue.take(1)), None)


def _with_siblings(view: FarView, leaf: Tile, together: bool) -> list[Tile]:
    x, y, z, step = leaf.place
    places = [FarTile(*part, step) for part in eighths(FarTile(x >> 1, y >> 1, z >> 1, 2 * step))]
    return [leaf, *filter(None, map(view.take, places if together else ()))]


def _chunks_around(places: list[FarTile]) -> tuple[Voxel, Voxel]:
    """The first and last chunk of some tiles, with one more on each side."""
    (xs, ys, zs, _), step = zip(*places, strict=True), places[0].step
    first = min(xs) * step - 1, min(ys) * step - 1, min(zs) * step - 1
    return first, ((max(xs) + 1) * step, (max(ys) + 1) * step, (max(zs) + 1) * step)


def _learn_index(world: Pipeline, key: None, tag: None, result: set[Voxel] | BaseException) -> None:
    if not isinstance(result, BaseException):
        world.voxels.edit_cache.learn_all(result)
    elif isinstance(result, Exception) and not isinstance(result, CancelledError):
        world.settings.far_distance = 0.0  # without the index, tiles would be asked for in every tick
        world.signals.report(ErrorEvent(result), f"the far view is off: {result}")


def _receive(
    world: Pipeline, view: FarView, leaf: Tile, version: int, result: Mesh | BaseException | None
) -> None:
    if isinstance(result, CancelledError):
        leaf.state.move_to(Phase.DIRTY)
        view.request(leaf)
    elif isinstance(result, BaseException):
        leaf.state.move_to(Phase.FAILED)
        if not leaf.built:
            view.tree.finish(leaf, None)
        x, y, z, step = leaf.place
        corner = x * step, y * step, z * step
        world.chunks.report(corner, chunk_error(GenerationFailed, corner, world.voxels.size, result))
    else:
        leaf.state.move_to(Phase.READY_TO_SWAP)
        leaf.mesh.pending, leaf.pending_version = result, version
        view.built.append(leaf)


def _upload(world: Pipeline, view: FarView, leaf: Tile) -> None:
    if not leaf.is_leaf:
        return
    if leaf.state.phase is Phase.READY_TO_SWAP:
        leaf.mesh.current, leaf.mesh.pending, leaf.version.mesh = (
            leaf.mesh.pending,
            None,
            leaf.pending_version,
        )
        leaf.state.move_to(Phase.CLEAN)
        if leaf.version.mesh < leaf.version.data:
            view.request(leaf)
    elif leaf.mesh.current is None:  # it has been divided and merged since it was listed
        return
    mesh, scene = leaf.mesh.current, view.tree.scene
    corner = leaf.place.box(world.voxels.size)[0]
    view.tree.finish(
        leaf, None if mesh is None or scene is None else scene.build(mesh, corner, leaf.place.step)
    )
