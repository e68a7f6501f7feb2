"""Opens the save for `voxelecs serve`: as the sandbox's, or as that of a game whose code is not here."""

from __future__ import annotations

import contextlib
import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from voxelecs import Blocks, StorageError, Terrain, VoxelWorld
from voxelecs.blocks import stock
from voxelecs.blocks.names import parse_name, split_level
from voxelecs.checks import Point
from voxelecs.samples import _sandbox_world as sandbox
from voxelecs.voxels.saving.settings import saved_identity
from voxelecs.voxels.saving.store import Store

_OWN_SERVER = "serve it from the game's own code, with voxelecs.net.Server"
_MAX_SHOWN = 5

_log = logging.getLogger("voxelecs")


@dataclass
class Served:
    """A world, and where its players start. With None, that is the world's own spawn point."""

    world: VoxelWorld
    spawn: Point | None
    has_started: bool = False


@contextlib.contextmanager
def open_world(path: Path, seed: int | None, secret_seed: bool, smooth: bool = False) -> Iterator[Served]:
    """Opens or makes the save, and closes it. A new one is deleted unless `has_started` is set.

    Raises:
        StorageError: It cannot be opened, or cannot be served without its game.
    """
    existed = path.exists()
    names = _saved_blocks(path) if existed and path.stat().st_size else None
    if names is None and seed is None:
        seed = secrets.randbits(63) if secret_seed else sandbox.SEED  # anybody could guess the sandbox's
    generator = Terrain(smooth=True) if smooth and names is None else None
    served = Served(world := VoxelWorld(generator, seed=seed, path=path, light=False), None)
    try:
        if smooth and not world.generator.smooth:
            raise StorageError(f"{path} exists, and its ground is not smooth; --smooth is for a new world")
        if names is None or ("lantern" in names and _noted_place(world)):
            _set_up_sandbox(world)
            served.spawn = _noted_place(world)
        else:
            _set_up_other_game(world, path, names)
        yield served
    finally:
        world.close(save=served.has_started)
        if not (existed or served.has_started):
            path.unlink(missing_ok=True)


def _saved_blocks(path: Path) -> list[str] | None:
    """The names in a save; None if the file is an empty database."""
    with contextlib.closing(Store(path, read_only=True)) as store:
        if store.is_new:
            return None
        if saved_identity(store.meta, store.name).generator is None:
            generator = f"{store.meta['generator']['name']!r:.80}"
            raise StorageError(f"{path} needs its game's generator, {generator}; {_OWN_SERVER}")
        return list(store.block_names.values())


def _noted_place(world: VoxelWorld) -> Point | None:
    """Where the sandbox's player stood."""
    match world.notes.get("player"):
        case [int() | float() as x, int() | float() as y, int() | float() as z, _, _]:
            return x, y, z
    return None


def _set_up_sandbox(world: VoxelWorld) -> None:
    sandbox.add_blocks(world.blocks)
    world.rules.falling(["sand", "gravel"])
    world.rules.spreading("water", renew=True)
    sandbox.build_start(world)


def _set_up_other_game(world: VoxelWorld, path: Path, names: list[str]) -> None:
    """It gives no rule, since rules would use up the block updates that wait in the save for the game's."""
    blocks = world.blocks
    for name in names:
        saved, now = parse_name(name)[-1].texts, parse_name(_name_in(blocks, name))[-1].texts
        if saved and not saved.items() <= (now or {}).items():
            raise StorageError(f"{path} has {name!r:.80}, which the stock block would replace; {_OWN_SERVER}")
    for name in _stock_names(names):
        if name not in stock.SMOOTH_TWINS.values() or blocks.definition(name).smooth:  # or it is a cube
            blocks.ensure(name)
    if "entities" in vars(world):  # without their game, they would walk on as they were saved
        world.bodies.paused = True
    _log.warning("%s is another game's save, so no block updates run and no entity moves", path)
    if unknown := sorted({parse_name(name)[-1].type for name in blocks if blocks.is_placeholder(name)}):
        shown = ", ".join(f"{name!r:.40}" for name in unknown[:_MAX_SHOWN])
        more = ", ..." if len(unknown) > _MAX_SHOWN else ""
        _log.warning("these blocks of it show as placeholders, and are kept: %s%s", shown, more)


def _name_in(blocks: Blocks, saved: str) -> str:
    """What a saved block becomes in a registry."""
    return blocks.name(blocks.catalog.saved_id(saved, was_state=bool(parse_name(saved)[-1].texts)))


def _stock_names(names: list[str]) -> list[str]:
    """The saved types that `ensure` can add without renaming a saved state. A game may have its own door."""
    trial, fits = Blocks.default(), dict[str, bool]()
    for name in names:
        kind = parse_name(name)[-1].type
        source, level = split_level(kind)
        if source in (stock.LIQUIDS if level else stock.NAMES):
            trial.ensure(kind)
            fits[kind] = fits.get(kind, True) and _name_in(trial, name) == name
    return [kind for kind, is_same in fits.items() if is_same]
