"""Reads, writes, brushes, voxel data, undo and records."""

from __future__ import annotations

import itertools

import numpy as np

from benchmarks.growth.measuring import CHUNK, Game, Operations, Work, add_textured_blocks, side_of
from voxelecs import EditRecord

OPERATIONS = Operations()
operation = OPERATIONS.add
_unvisited = itertools.count(-100_000, -10_000)  # an x where nothing has been read or written


def _write_each(game: Game, places: list[list[int]]) -> None:
    for x, y, z in places:
        game.world[x, y, z] = "brick"


@operation("read and peek {} voxels", 2000)
def _(game: Game, size: int) -> Work:
    world, places = game.world, game.places(size)
    yield lambda: [(world[x, y, z], world.peek(x, y, z)) for x, y, z in places]


@operation("read a box of {} voxels", 250_000)
def _(game: Game, size: int) -> Work:
    side = side_of(size)
    yield lambda: game.world[0:side, 0:side, -side:0]


@operation("read {} unloaded chunks", 30)
def _(game: Game, size: int) -> Work:
    start = next(_unvisited)
    yield lambda: [game.world[start + CHUNK * x, 0, -1] for x in range(size)]


@operation("light_at in {} chunks", 3)
def _(game: Game, size: int) -> Work:
    places = [(CHUNK * (i % 6 - 3), CHUNK * (i // 6 - 3), 5) for i in range(size)]
    game.world.set_many(places, "lamp")
    yield lambda: [game.world.light_at(x + 1, y, z) for x, y, z in places]


@operation("write {} voxels", 500)
def _(game: Game, size: int) -> Work:
    places = game.places(size)
    yield lambda: _write_each(game, places)


@operation("write a voxel in each of {} ticks", 5)
def _(game: Game, size: int) -> Work:
    places = game.places(size, hi=(64, 64, 1))
    yield lambda: [(_write_each(game, [place]), game.tick()) for place in places]


@operation("write {} voxels in a batch", 500)
def _(game: Game, size: int) -> Work:
    def write() -> None:
        with game.world.batch():
            _write_each(game, places)

    places = game.places(size)
    yield write


@operation("write a box of {} voxels", 250_000)
def _(game: Game, size: int) -> Work:
    yield lambda: game.world.edit.box((1, 1, 1), (side_of(size),) * 3, "brick")


@operation("write an array of {} voxels", 100_000)
def _(game: Game, size: int) -> Work:
    side = side_of(size)
    array = game.rng.integers(1, 4, (side,) * 3, np.uint16)
    yield lambda: game.world.__setitem__(np.s_[0:side, 0:side, 0:side], array)


@operation("write a floor over {} loaded chunks", 12)
def _(game: Game, size: int) -> Work:
    half = CHUNK * side_of(size, 2) // 2
    yield lambda: game.world.edit.box((-half, -half, 5), (half, half, 6), "brick")


@operation("set_many of {} voxels", 2000)
def _(game: Game, size: int) -> Work:
    places = np.array(game.places(size))
    yield lambda: game.world.set_many(places, "brick")


@operation("write and save a floor over {} unloaded chunks", 400)
def _(game: Game, size: int) -> Work:
    def write() -> None:
        game.world.edit.box((x, 0, 5), (x + side, side, 6), "brick")
        game.world.save().result()  # the larger edit would start a save by itself

    x, side = next(_unvisited), CHUNK * side_of(size, 2)
    yield write
    game.world.history.clear()  # an undo would load them all


@operation("write and save {} scattered, unloaded voxels", 300)
def _(game: Game, size: int) -> Work:
    x = next(_unvisited)
    places = game.places(size, (x, 0, -30), (x + 5000, 5000, 30))
    yield lambda: (_write_each(game, places), game.world.save().result())
    game.world.history.clear()


@operation("brush: a sphere of {} voxels", 30_000)
def _(game: Game, size: int) -> Work:
    yield lambda: game.world.edit.sphere((0, 0, 0), side_of(size) * 0.62, "glass")


@operation("brush: a slanting cylinder, {} long", 20)
def _(game: Game, size: int) -> Work:
    half = size / 3**0.5 / 2
    yield lambda: game.world.edit.cylinder((-half,) * 3, (half,) * 3, 3, "brick")


@operation("brush: a slanting line, {} long", 30)
def _(game: Game, size: int) -> Work:
    half = size / 3**0.5 / 2
    yield lambda: game.world.edit.line((-half,) * 3, (half,) * 3, "brick")


@operation("brush: replace in {} voxels", 250_000)
def _(game: Game, size: int) -> Work:
    side = side_of(size)
    yield lambda: game.world.edit.replace((0, 0, -side), (side, side, 0), "stone", "brick")


@operation("flood fill of a pipe, {} long", 15)
def _(game: Game, size: int) -> Work:
    game.world[0:size, 5, -5] = "glass"
    yield lambda: game.world.edit.flood_fill((0, 5, -5), "brick", radius=size)


@operation("flood fill of {} voxels", 10_000)
def _(game: Game, size: int) -> Work:
    side = side_of(size)
    game.world[0:side, 0:side, 0:side] = "glass"
    yield lambda: game.world.edit.flood_fill((0, 0, 0), "brick", radius=2 * side)


@operation("voxel data: set {} values", 300)
def _(game: Game, size: int) -> Work:
    places = game.places(size, hi=(CHUNK,) * 3)
    yield lambda: [game.world.data.__setitem__(place, {"coins": 3}) for place in places]


@operation("voxel data: get, list and delete {} values", 300)
def _(game: Game, size: int) -> Work:
    def use() -> None:
        for voxel in data.within((0, 0, 0), (CHUNK,) * 3):
            data.get(voxel)
            del data[voxel]

    data = game.world.data
    for place in game.places(size, hi=(CHUNK,) * 3):
        data[place] = {"coins": 3}
    yield use


@operation("notes: set, get and save {}", 200)
def _(game: Game, size: int) -> Work:
    def use() -> None:
        for number in range(size):
            notes[f"note {number}"] = notes.get(f"note {number - 1}", 0) + 1
        game.world.save().result()

    notes = game.world.notes
    yield use
    for key in list(notes):
        del notes[key]


@operation("undo and redo {} edits", 100)
def _(game: Game, size: int) -> Work:
    _write_each(game, game.places(size))
    yield lambda: [step() for step in (game.world.undo, game.world.redo) for _ in range(size)]


@operation("undo a box of {} voxels", 250_000)
def _(game: Game, size: int) -> Work:
    game.world.edit.box((1, 1, 1), (side_of(size),) * 3, "brick")
    yield game.world.undo


@operation("records: on_edit and to_bytes for {} edits", 200)
def _(game: Game, size: int) -> Work:
    places, handler = game.places(size), game.world.on_edit.connect(lambda record: record.to_bytes())
    yield lambda: _write_each(game, places)
    game.world.on_edit.disconnect(handler)


@operation("records: from_bytes and apply {}", 200)
def _(game: Game, size: int) -> Work:
    world, sent = game.world, []
    handler = world.on_edit.connect(lambda record: sent.append(record.to_bytes()))
    _write_each(game, game.places(size))
    game.finish()
    world.on_edit.disconnect(handler)
    while world.undo():
        pass
    yield lambda: [world.apply(EditRecord.from_bytes(data), echo=True, undoable=True) for data in sent]


@operation("write {} fences and doors as one edit, and undo it", 500)
def _(game: Game, size: int) -> Work:
    world, places = game.world, game.places(size)
    ids = np.resize([world.blocks.ensure("fence"), world.blocks.ensure("door")], size)
    yield lambda: (world.set_many(places, ids), world.undo())


@operation("add {} textured blocks, and show one", 2)
def _(game: Game, size: int) -> Work:
    def add() -> None:
        add_textured_blocks(game.world.blocks, size)
        game.world[5, 5, 5] = len(game.world.blocks) - 1

    yield add


@operation("look up {} blocks", 2000)
def _(game: Game, size: int) -> Work:
    blocks = game.world.blocks
    yield lambda: [blocks.definition(blocks.name(blocks.turned("brick"))) for _ in range(size)]
