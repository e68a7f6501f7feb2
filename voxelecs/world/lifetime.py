"""Opening a world, and closing it without losing an edit."""

from __future__ import annotations

import atexit
import contextlib
import os
from collections.abc import Callable, Iterator, Sized
from pathlib import Path
from typing import Any

import esper

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.components import ChunkOwner
from voxelecs.errors import StorageError
from voxelecs.features.culling.occlusion import Sight
from voxelecs.generation.generator import as_generator
from voxelecs.jobs import ThreadPoolManager
from voxelecs.streaming.pipeline import Pipeline, Settings, WorldClosed
from voxelecs.streaming.signals import log
from voxelecs.streaming.viewers import checked_distance
from voxelecs.systems.runner import Runner
from voxelecs.voxels.edits.writes import overlap
from voxelecs.voxels.saving.settings import WorldIdentity, reconcile
from voxelecs.voxels.saving.store import Store
from voxelecs.voxels.voxel_map import VoxelMap
from voxelecs.world.warming import warm_up_bound

_open: dict[Pipeline, int] = {}  # with the process that opened each: a forked child must not save it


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


def open_world(
    owner: ChunkOwner,
    asked: WorldIdentity,
    blocks: Blocks | None,
    path: Path | None,
    pool: ThreadPoolManager | None,
    light: bool,
    voxel_size: float,
    settings: Settings,
) -> tuple[Pipeline, WorldIdentity]:
    """Wire a world up. If anything raises, a save is left as it was, and a new one is not left behind."""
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
        if generator is None:
            from voxelecs.generation.terrain import Terrain

            generator = Terrain()
        identity = WorldIdentity(generator, seed, size, identity.bounds)
        checked_distance(settings.view_distance, "view_distance", size)
        bound = generator.bound_to(blocks, seed)
        warm_up_bound(bound)
        voxels = VoxelMap(size, identity.bounds, blocks, bound, store, identity.as_meta(), pool)
    except BaseException:
        if store is not None and path is not None:
            store.close()
            if store.is_new and not existed:
                path.unlink(missing_ok=True)
        raise
    world = Pipeline(owner, voxels, pool, path, generator.sky_top if light else None, voxel_size, settings)
    world.extensions.append(Sight(world))
    Runner.of(world.context).add_world(world)
    _open[world] = os.getpid()
    return world, identity


def close_world(world: Pipeline, save: bool, detach: Callable[[], None]) -> None:
    """Raises `StorageError`, and leaves the world open, if it cannot be saved."""
    if save and not world.voxels.edit_cache.is_temporary:
        _save_now(world)
    with entered(world):
        world.thread = None
        del _open[world]
        _cancel_jobs(world)
        for extension in tuple(world.extensions):
            extension.close()
        detach()
        for chunk in world.index.listed:
            chunk.delete()
            chunk.mesh.current = chunk.mesh.pending = chunk.node = None
        Runner.of(world.context).remove_world(world)
    for box in world.viewers.boxes:
        if box.pending is not None and box.pending.cancel():
            box.pending.set_running_or_notify_cancel()
    world.release()


@contextlib.contextmanager
def entered(world: Pipeline) -> Iterator[None]:
    """Be in a world's esper context, outside a tick."""
    outer, existed = esper.current_world, world.context in esper.list_worlds()
    earlier, world.switch_to = world.switch_to, None  # a switch that waits for the end of a system's turn
    if outer != world.context:
        esper.switch_world(world.context)
    try:
        with contextlib.suppress(WorldClosed):
            yield
    finally:
        outer, world.switch_to = world.switch_to or outer, earlier
        if outer != world.context:
            esper.switch_world(outer)
            if not existed:
                esper.delete_world(world.context)


def _save_now(world: Pipeline) -> None:
    saved = world.voxels.flush()
    world.voxels.edit_cache.writer.drain()  # on this thread: at exit no worker would come
    try:
        saved.result()
    except StorageError as error:
        raise StorageError(f"{error}; the world is still open, with its edits in memory") from error


def _cancel_jobs(world: Pipeline) -> None:
    world.loader.close()
    world.meshes.close()


@atexit.register  # after the pool's own hook, and so run before it
def _save_at_exit() -> None:
    """Only what matters outside the process: Panda3D may be half gone by now."""
    for world, process in list(_open.items()):
        if process == os.getpid():
            _cancel_jobs(world)
            try:
                if not world.voxels.edit_cache.is_temporary:
                    _save_now(world)
                    world.voxels.edit_cache.close()
            except StorageError as error:
                log.error("edits were lost at exit: %s", error.__cause__)
