"""Opening a world, and closing it without losing an edit."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sized
from pathlib import Path
from typing import Any, TypeVar, cast

import voxelecs
from voxelecs import Blocks, ChunkFlag, SaveSystem, StorageError, ThreadPoolManager, checks
from voxelecs.generation.generator import as_generator
from voxelecs.interrupts import atomic, interruptibly, uninterrupted
from voxelecs.signals import Signal, log
from voxelecs.storage.boxes import overlap
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.scheduler import Scheduler
from voxelecs.streaming.sky_columns import SkyColumns
from voxelecs.streaming.statistics import Statistics
from voxelecs.streaming.viewers import checked_distance
from voxelecs.systems import DirtySystem, GenerateSystem, MeshSystem, ScheduleSystem, SwapSystem, UploadSystem
from voxelecs.systems.dirty import EditMarker
from voxelecs.systems.schedule import Planner
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.saving.settings import WorldIdentity, reconcile
from voxelecs.voxels.saving.store import Store
from voxelecs.voxels.voxel_map import VoxelMap
from voxelecs.world import exits
from voxelecs.world.warming import warm_up_world

# A feature adds its own system when a game first uses it.
_CORE_SYSTEMS = DirtySystem, ScheduleSystem, GenerateSystem, MeshSystem, SwapSystem, UploadSystem, SaveSystem
_closing: set[WorldContext] = set()

_F = TypeVar("_F", bound=Callable[..., None])


def opens_world(init: _F) -> _F:
    """For `VoxelWorld.__init__`. If it raises, nobody gets the world, so the world must not keep its file."""
    guarded = uninterrupted(init)

    @functools.wraps(init)
    def opening(world: voxelecs.VoxelWorld, /, *args: Any, **kwargs: Any) -> None:
        try:
            guarded(world, *args, **kwargs)
        except BaseException:
            if hasattr(world, "chunks") and exits.is_open(world.chunks.context):
                world.close(save=False)
            raise

    return cast("_F", opening)


def checked_identity(generator: object, seed: object, chunk_size: object, bounds: Any) -> WorldIdentity:
    if isinstance(generator, str | os.PathLike | int):
        meant = "seed" if isinstance(generator, int) else "path"
        raise TypeError(f"generator must be a Generator or a function; did you mean {meant}={generator!r}?")
    if bounds is not None:
        if not isinstance(bounds, Sized) or len(bounds) != 2:
            raise TypeError(f"bounds must be a box, (lo, hi), not {bounds!r}")
        bounds = checks.box(bounds[0], bounds[1], "bounds", most=None)  # type: ignore[index]
        if overlap(bounds, bounds) is None:
            raise ValueError(f"bounds {bounds} hold no voxel")
    return WorldIdentity(
        None if generator is None else as_generator(generator),
        None if seed is None else checks.integer(seed, "seed"),
        None if chunk_size is None else checks.chunk_size(chunk_size),
        bounds,
    )


def open_voxels(
    context: WorldContext,
    asked: WorldIdentity,
    blocks: Blocks | None,
    path: Path | None,
    pool: ThreadPoolManager | None,
) -> tuple[VoxelMap, WorldIdentity, ThreadPoolManager]:
    """If anything raises, a save is left as it was, and a new one is not left behind."""
    if not isinstance(blocks, Blocks | None):
        raise TypeError(f"blocks must be a Blocks, not {blocks!r}")
    if not isinstance(pool, ThreadPoolManager | None):
        raise TypeError(f"pool must be a ThreadPoolManager, not {pool!r}")
    if pool is not None and pool.closed:
        raise ValueError("pool has been closed")
    blocks = Blocks.default() if blocks is None else blocks
    pool = ThreadPoolManager.shared() if pool is None else pool
    existed = path is not None and os.path.lexists(path)
    store = None if path is None else Store(path)
    try:
        identity = asked if store is None or store.is_new else reconcile(asked, store.meta, store.name)
        generator, seed, size = identity.generator, identity.seed or 0, identity.chunk_size or 64
        generator = voxelecs.Terrain() if generator is None else generator  # imported only now
        identity = WorldIdentity(generator, seed, size, identity.bounds)
        checked_distance(context.settings.view_distance, "view_distance", size)
        bound = generator.bound_to(blocks, seed)
        has_smooth = blocks.catalog.builder.has_smooth or (store is not None and store.has_smooth)
        interruptibly(warm_up_world, bound, has_smooth)
        meta, edited = identity.as_meta(), Signal[Any](context.call)
        voxels = VoxelMap(size, identity.bounds, blocks, bound, store, meta, pool, edited)
    except BaseException:
        if store is not None and path is not None:
            store.close()
            if store.is_new and not existed:
                path.unlink(missing_ok=True)
        raise
    return voxels, identity, pool


def start(world: voxelecs.VoxelWorld, light: bool) -> None:
    """Make the resources that every world has, and have the systems of the current esper context serve it."""
    context, scheduler = world.resource(WorldContext), Scheduler.current()
    for resource in (Planner, EditMarker, Statistics):
        world.resource(resource)
    if light:
        world.resource(SkyColumns)
    context.resources[Scheduler] = [scheduler]
    scheduler.add_world(context)
    for kind in _CORE_SYSTEMS:
        scheduler.require(kind)
    context.editor.saver.in_tick = Scheduler.is_any_ticking
    context.editor.saver.drop_distant_boxes = world.resource(EditMarker).drop_distant_boxes
    exits.add(context)


@uninterrupted
def close_world(world: voxelecs.VoxelWorld, save: bool, detach: Callable[[], None]) -> None:
    """Raises `StorageError`, and leaves the world open, if it cannot be saved."""
    context, editor = world.chunks.context, world.resource(Editor)
    if context in _closing:  # a handler of `on_unloaded` has called `close` too
        return
    _closing.add(context)
    try:
        _unload_and_save(world, save and not editor.voxels.edit_cache.is_temporary)
    finally:
        _closing.remove(context)
    _release(world, detach)


@atomic
def _release(world: voxelecs.VoxelWorld, detach: Callable[[], None]) -> None:
    context, editor, scheduler = world.chunks.context, world.resource(Editor), world.resource(Scheduler)
    with context.entered():
        context.thread = None
        exits.remove(context)
        for resource in reversed(context.all_resources()):
            if hasattr(resource, "close") and not getattr(resource, "closed", False):
                try:
                    resource.close()
                except Exception:
                    log.exception("%s.close raised", type(resource).__name__)
        detach()
        scheduler.remove_world(context)
    editor.history.clear()
    editor.voxels.clear()
    editor.voxels.edit_cache.close()
    context.calls.clear()
    context.resources.clear()
    context.resources[WorldContext] = [context]


def _unload_and_save(world: voxelecs.VoxelWorld, save: bool) -> None:
    """The first save shows that saving works before the game is told that its chunks are going."""
    context, editor, chunks = world.resource(WorldContext), world.resource(Editor), world.chunks
    if save:
        _save_now(editor)
    signals = world.changes.closing, world.on_unloaded, world.changes.unloading, world.changes.deactivated
    if not any(signal.handlers for signal in signals):
        return
    lifecycle, rows = world.resource(ChunkLifecycle), chunks.select(having=WorkFlag.ANNOUNCED)
    try:
        with context.entered(), world.resource(Scheduler).refusing_ticks():
            lifecycle.finish_announcing()
            world.changes.closing.emit(None)
            while len(rows):
                rows = rows[lifecycle.announce_unloading(rows) :]
        if save:
            _save_now(editor)
    except BaseException:  # the world stays open, so its chunks arrive again
        gone = chunks.select(having=ChunkFlag.LOADED, lacking=WorkFlag.ANNOUNCED)
        chunks.update(gone, on=WorkFlag.TO_ANNOUNCE)
        raise


def _save_now(editor: Editor) -> None:
    try:
        editor.save_now()
    except StorageError as error:
        raise StorageError(f"{error}; the world is still open, with its edits in memory") from error
