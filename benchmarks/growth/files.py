"""Saves, models and their files."""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np

import voxelecs
from benchmarks.growth.measuring import CHUNK, SAVED_CHUNKS, Game, Operations, Work, side_of, write_save
from voxelecs import Model, VoxelWorld

OPERATIONS = Operations()
operation = OPERATIONS.add


def _build_hills(game: Game, size: int) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    """Returns their box, of about `size` voxels."""
    side = side_of(size // 16, 2)
    x, y, z = np.ogrid[:side, :side, :16]
    solid = z < 8 + 4 * np.sin(x / 7) + 3 * np.cos(y / 5)
    game.world[-side:0, -side:0, 0:16] = solid * game.world.blocks["dirt"]
    return (-side, -side, 0), (0, 0, 16)


def _hills(game: Game, size: int) -> Model:
    return game.world.copy(*_build_hills(game, size))


def _edit_chunks(game: Game, count: int) -> None:
    """One voxel in each of so many loaded chunks, underground."""
    places = [(CHUNK * (i % 8 - 4), CHUNK * (i // 8 % 8 - 4), -CHUNK * (i // 64) - 9) for i in range(count)]
    game.world.set_many(np.array(places) + 3, "brick")


def _closed_save(game: Game) -> Path:
    """A copy of a save that is as large as the game's was at first."""
    original = game.folder / "closed.db"
    if not original.exists():
        write_save(original, game.scale * SAVED_CHUNKS)
    return shutil.copy(original, game.folder / "copy.db")


@operation("copy {} voxels", 30_000)
def _(game: Game, size: int) -> Work:
    box = _build_hills(game, size)
    yield lambda: game.world.copy(*box)


@operation("paste {} voxels, turned", 30_000)
def _(game: Game, size: int) -> Work:
    model = _hills(game, size)
    yield lambda: game.world.paste(model, (0, 0, 0), turns=1)


@operation("a model of {} voxels to an array and a node", 30_000)
def _(game: Game, size: int) -> Work:
    model, blocks = _hills(game, size), game.world.blocks
    yield lambda: (model.mirrored("x").to_array(blocks), voxelecs.model_node(model, blocks))


for _suffix in (".vox", ".glb", ".bam"):

    @operation(f"export {{}} voxels as {_suffix}", 30_000)
    def _(game: Game, size: int, suffix: str = _suffix) -> Work:
        box = _build_hills(game, size)
        yield lambda: game.world.export(game.folder / f"hills{suffix}", *box)


@operation("load a .vox of {} voxels", 30_000)
def _(game: Game, size: int) -> Work:
    voxelecs.export_model(path := game.folder / "hills.vox", _hills(game, size), game.world.blocks)
    yield lambda: voxelecs.load_vox(path)


@operation("save {} chunks", 12)
def _(game: Game, size: int) -> Work:
    _edit_chunks(game, size)
    yield lambda: game.world.save().result()


@operation("autosave {} chunks", 12)
def _(game: Game, size: int) -> Work:
    def autosave() -> None:
        game.world.saves.interval = 0
        while game.world.debug_info(quick=True)["unsaved_chunks"]:
            game.tick()

    _edit_chunks(game, size)
    yield autosave
    game.world.saves.interval = None


@operation("autosave one edit, with 10,000 scheduled ticks to each 3,000 chunks")
def _(game: Game, size: int) -> Work:
    def autosave() -> None:
        world.rules.schedule((0, 0, -1), 5000)
        world[0, 0, 5], world.saves.interval = "brick", 0
        game.tick(3, world)

    with game.other_world(path=_closed_save(game)) as world:
        world.add_viewer((0, 0, 0), 200, meshes=False)
        world.settle()
        world.rules.on_tick("stone", lambda x, y, z: None)
        for place in game.places(10_000 * game.scale, (-200, -100, -100), (-CHUNK, 100, 0)):
            world.rules.schedule(place, 10_000)
        game.tick(6, world)
        world.save().result()
        yield autosave


@operation("back up the save", covers_world=True)
def _(game: Game, size: int) -> Work:
    with game.other_world(path=_closed_save(game)) as world:
        yield lambda: world.saves.backup(game.folder / "backup.db").result()


@operation("open a save, edit a voxel and close it")
def _(game: Game, size: int) -> Work:
    def visit() -> None:
        with VoxelWorld(path=path, pool=game.world.pool) as world:
            world[0, 0, 0] = world[50_000, 0, 0]

    path = _closed_save(game)
    yield visit


@operation("edit.records of a save with {} chunks", 30)
def _(game: Game, size: int) -> Work:
    write_save(path := game.folder / "records.db", size)
    with game.other_world(path=path) as world:
        yield lambda: sum(len(record.to_bytes()) for record in world.edit.records())
    path.unlink()


@operation("far tiles: take in the save's index", covers_world=True)
def _(game: Game, size: int) -> Work:
    def look_far() -> None:
        world.far_distance = 4 * CHUNK
        game.finish(world)

    with game.other_world(path=_closed_save(game), view_distance=CHUNK) as world:
        world.add_viewer((0, 0, 0))
        world.settle()
        yield look_far


@operation("far tiles over {} edited chunks", 200)
def _(game: Game, size: int) -> Work:
    def look_far() -> None:
        world.far_distance = 64 * CHUNK
        game.finish(world)

    write_save(path := game.folder / "far.db", size)
    with game.other_world(path=path, view_distance=CHUNK) as world:
        world.add_viewer((49_000, 0, 0))
        world.settle()
        yield look_far
    path.unlink()
