"""Damages building files below their compression. A reader must give a sound model or a FormatError.

For a long run under a memory cap: `python -m tests.support.schematic_fuzzer PARSER SECONDS [FIRST_SEED]`,
where PARSER is a key of `PARSERS`.
"""

import contextlib
import functools
import io
import json
import math
import pickle
import random
import struct
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

import numpy as np

from tests.support import schematic_files as build
from tests.support import vox_files, vox_fuzzer
from tests.support.schematic_files import Tag
from voxelecs.blocks.names import parse_name
from voxelecs.errors import FormatError
from voxelecs.formats.loading import load_model
from voxelecs.formats.schematics import values
from voxelecs.formats.schematics.nbt import read_nbt
from voxelecs.formats.schematics.writer import write_schem
from voxelecs.voxels.edits.codec import TEXT_LIMIT, canonical_json

ADDRESS_SPACE = 2 << 30
EDGES = [0, 1, 2, 3, 4, 5, -1, -2, 127, 128, 255, 256, 2**15, 2**16, 2**20, 2**29, 2**30, 2**31 - 1, -(2**31)]
EDGES += [-(2**30), 2**40, 2**63 - 1, -(2**63)]
TEXTS = [
    "",
    " ",
    "a@90",
    "a[",
    "a[]",
    "a[b]",
    "a[b=c]",
    "a[b=c,b=d]",
    "[b=c]",
    "\0",
    "\x1b[2J",
    "\ud800",
    "😀",
    ":",
]
TEXTS += [
    "x" * 600,
    "NaN",
    "Alpha",
    "air",
    "minecraft:air",
    "oak_door",
    "a,b",
    "a=b",
    "#ff0000",
    "Chest",
    "²",
]
KEYS = ["id", "Id", "Pos", "x", "y", "z", "Data", "nbt", "TileNBT", "nbt_types", "Name", "Properties"]
KEYS += ["Blocks", "BlockData", "Palette", "Add", "AddBlocks"]
KEYS += ["palettes", "Schematic", "Metadata", "voxelecs:box", "Item", "color", "Base", "SkullType", "Rot"]
NAMES = [
    "minecraft:stone",
    "dirt",
    "minecraft:air",
    "minecraft:oak_stairs[half=top,facing=north]",
    "mod:thing[a=1]",
]
NAMES += ["minecraft:chest[facing=west]", "minecraft:structure_void", "minecraft:light[level=7]"]
NODES = ["default:stone", "default:fence_wood", "walls:cobble", "xpanes:pane", "xpanes:pane_flat", "ignore"]
NODES += ["doors:hidden", "doors:door_wood_a", "stairs:stair_wood", "default:torch", "default:grass_3"]
OLD_IDS = [1, 26, 53, 64, 85, 101, 107, 108, 139, 140, 144, 175, 176, 217, 300]


def integer(kind, number):
    bits = 8 * struct.calcsize(f">{build.CODES[kind]}")
    return Tag(kind, (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1))


def random_tag(rng, kind=None, depth=3):
    kind = kind or rng.randint(1, 12)
    count = rng.choice((0, 1, 2, 3, 3, 6)) if depth else 0
    if kind <= build.LONG:
        return integer(kind, rng.choice(EDGES))
    if kind <= build.DOUBLE:
        return Tag(kind, rng.choice((0.0, -0.0, 0.1, 1e-45, 3.4028234e38, math.nan, math.inf, -math.inf)))
    if kind in build.ARRAYS:
        item = {build.BYTES: build.BYTE, build.INTS: build.INT, build.LONGS: build.LONG}[kind]
        return Tag(kind, [random_tag(rng, item).value for _ in range(count)])
    if kind == build.STRING:
        return Tag(kind, rng.choice(TEXTS + NAMES))
    if kind == build.LIST:
        items = rng.choice((build.LIST, build.COMPOUND, rng.randint(1, 12)))
        return Tag(kind, [random_tag(rng, items, depth - 1) for _ in range(count)])
    keys = rng.choice(("ab", KEYS, TEXTS))
    return Tag(kind, {rng.choice(keys): random_tag(rng, None, depth - 1) for _ in range(count)})


def changed(tag, rng):
    """A tag of the same kind, with one thing in it different."""
    kind, value = tag = build.tag_of(tag)
    if isinstance(value, bytes) and kind == build.BYTES:
        return build.byte_array(damaged(value[4:], rng))
    if isinstance(value, bytes) or not isinstance(value, list | dict) or not value or rng.random() < 0.05:
        if kind <= build.LONG and isinstance(value, int) and rng.random() < 0.5:
            return integer(kind, rng.choice((value + 1, value - 1, -value)))
        return random_tag(rng, kind)
    value, roll = value.copy(), rng.random()
    key = rng.choice(list(value)) if kind == build.COMPOUND else rng.randrange(len(value))
    if roll < 0.08:
        del value[key]
    elif kind in build.ARRAYS:
        value[key] = integer(build.INT if kind != build.BYTES else build.BYTE, rng.choice(EDGES)).value
    elif kind == build.LIST and roll < 0.2:
        value.append(value[key])
    elif kind == build.COMPOUND and roll < 0.15:
        value[rng.choice(KEYS + TEXTS)] = value.pop(key)
    elif kind == build.COMPOUND and roll < 0.3:
        value[rng.choice((key, rng.choice(KEYS)))] = nested(rng) if roll < 0.16 else random_tag(rng)
    else:
        value[key] = changed(value[key], rng)
    return Tag(kind, value)


def nested(rng):
    depth = rng.choice((90, 94, 95, 96, 97, 200, 600))
    return Tag(build.LIST, b"\x09\0\0\0\x01" * depth + b"\x01\0\0\0\x01\x07")


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at, roll = rng.randint(0, len(data)), rng.random()
        if roll < 0.65:
            data[at : at + 1] = [rng.choice((rng.randrange(14), rng.randrange(256), 128, 255))]
        elif roll < 0.8:
            number = build.payload(integer(rng.choice((build.SHORT, build.INT)), rng.choice(EDGES)))
            data[at : at + len(number)] = number
        elif roll < 0.95:
            other = rng.randint(0, len(data))
            data[at : at + rng.randrange(9)] = data[other : other + rng.randrange(40)]
        else:
            del data[at:]
    return bytes(data)


def scattered(rng, choose):
    size = [rng.choice((1, 2, 3, 4, 7)) for _ in range(3)]
    return {tuple(map(rng.randrange, size)): choose() for _ in range(rng.choice((1, 5, 30, 200)))}


def contents(rng):
    many = rng.random() < 0.1
    blocks = scattered(rng, lambda: f"mod:b{rng.randrange(400)}" if many else rng.choice(NAMES))
    return blocks, entities_for(blocks, rng)


def entities_for(blocks, rng):
    places = rng.sample(list(blocks), min(len(blocks), rng.randrange(4)))
    return {
        at: rng.choice((build.CHEST, random_tag(rng, build.COMPOUND).value | {"id": "a"})) for at in places
    }


def packed(root, rng):
    for _ in range(rng.choice((0, 1, 1, 1, 2, 4))):
        root = changed(root, rng)
    data = build.nbt(root)
    data = damaged(data, rng) if rng.random() < 0.2 else data
    data = rng.choice((build.gzipped, zlib.compress, bytes))(data)
    return damaged(data, rng) if rng.random() < 0.03 else data


def sponge_case(rng):
    root = build.sponge(*contents(rng), version=rng.randint(1, 3))
    if rng.random() < 0.3:
        lo = [rng.choice((0, -5, 2**30 - 7, -(2**30))) for _ in range(3)]
        root.get("Schematic", root)["Metadata"] = {"voxelecs:box": Tag(build.INTS, lo + [n + 7 for n in lo])}
    return packed(root, rng)


def litematic_case(rng):
    regions = []
    for _ in range(rng.choice((1, 1, 2, 4))):
        blocks, entities = contents(rng)
        position = [rng.choice(EDGES[:19]) if rng.random() < 0.1 else rng.randint(-3, 3) for _ in range(3)]
        size = [side * rng.choice((1, -1)) for side in build.size_of(blocks)]
        regions.append(build.region(blocks, entities, position, size))
    return packed(build.litematic(*regions), rng)


def structure_case(rng):
    root = build.structure(*contents(rng))
    if rng.random() < 0.2:
        root["palettes"] = [root.pop("palette")] * 2
    return packed(root, rng)


def legacy_case(rng):
    ids = rng.choice((OLD_IDS, OLD_IDS, rng.sample(OLD_IDS, 2), range(256), range(4096)))
    blocks = scattered(rng, lambda: (rng.choice(ids), rng.randrange(16)))
    root = build.legacy(blocks, entities_for(blocks, rng), world_edit=rng.random() < 0.5)
    listed = {rng.choice(NAMES + TEXTS + NODES): rng.choice(ids) for _ in range(3)}
    by_id = {str(block): name for name, block in listed.items()}
    return packed(root | rng.choice(({}, {}, {"SchematicaMapping": listed}, {"BlockIDs": by_id})), rng)


def mts_case(rng):
    names = NODES + rng.choice(([], [], [], [rng.choice(TEXTS + NAMES)]))
    nodes = scattered(rng, lambda: (rng.choice(names), rng.choice((0, 1, 127, 128, 255)), rng.randrange(256)))
    header, body = build.mts_parts(nodes, rng.randint(1, 4))
    header, body = (damaged(part, rng) if rng.random() < 0.3 else part for part in (header, body))
    return header + (damaged(zlib.compress(body), rng) if rng.random() < 0.05 else zlib.compress(body))


def tdcz_case(rng):
    chunks = []
    for _ in range(rng.choice((1, 1, 2))):
        size = [rng.choice((0, 1, 2, 3, 5, 5, 9)) for _ in range(3)]
        size[rng.randrange(3)] = rng.choice((4, 4, 256, 257, 700))
        data = bytes(rng.choices((0, 0, 0, 1, 2, 255), k=math.prod(size)))
        if rng.random() < 0.15:
            size[rng.randrange(3)] = rng.choice(vox_fuzzer.NUMBERS)
        data = damaged(data, rng) if rng.random() < 0.15 else data
        chunk = vox_files.compressed_model(size, data, ended=rng.random() < 0.5)
        chunks.append(damaged(chunk, rng) if rng.random() < 0.3 else chunk)
    if rng.random() < 0.5:
        place = {"t": "5 -3 2", "r": rng.choice((4, 17, 20, 105))}
        chunks += [vox_files.transform(0, 1, place), vox_files.shape(1, len(chunks) - 1)]
    return vox_files.vox(*chunks)


def nbt_case(rng):
    data = build.nbt(random_tag(rng, build.COMPOUND, rng.choice((2, 4, 5))))
    return damaged(data, rng) if rng.random() < 0.7 else data


def check_nbt(data, path):
    """The kernel must accept what the slow reader does, and values must come back with their types."""
    try:
        expected = build.parse(data)
    except ValueError:
        expected = None
    try:
        root = read_nbt(io.BytesIO(data), lambda fraction: None)
    except FormatError:
        assert expected is None
        return False
    assert expected is not None
    decoded = values.decode_typed(data[root.start : root.end], build.COMPOUND)
    _, again = values.encode(*json.loads(canonical_json(decoded)))
    if "\ufffd" not in repr(expected):  # The readers may replace a broken string differently.
        assert repr(build.parse(b"\x0a\0\0" + again)) == repr(expected)
    return True


def check_building(data, path):
    """Return whether the file was accepted."""
    path.write_bytes(data)
    try:
        model = load_model(path)
    except FormatError as error:
        message = str(error).removeprefix(f"cannot read {path}")
    else:
        check_model(pickle.loads(pickle.dumps(model)), path)
        return True
    assert message.isprintable()
    assert len(message) < 5000
    return False


def check_model(model, path):
    cells = list(map(tuple, model.cells.tolist()))
    assert cells == sorted(set(cells))
    assert ((model.cells >= model.lo) & (model.cells < model.hi)).all()
    assert np.abs(model.cells.astype(np.int64)).max(initial=0) <= 2**30
    names = build.own_names(model)
    for name in names:
        assert name.isprintable()
        assert parse_name(name)[-1].type == name.partition("[")[0]
    for cell, text in (model.texts or {}).items():
        assert cell in cells
        assert canonical_json(json.loads(text)) == text
        assert len(text) <= TEXT_LIMIT
    if math.prod(model.size) < 10**5 and max(model.size) < 2**16:
        with open(path, "wb") as file:
            write_schem(file, model, names, lambda fraction: None)
        again = load_model(path)
        if all(":" in name.partition("[")[0] for name in names):
            assert build.names_by_cell(again) == build.names_by_cell(model)
            assert (again.texts or {}).keys() == (model.texts or {}).keys()
        assert (again.lo, again.hi) == (model.lo, model.hi)


PARSERS = {
    "nbt": (nbt_case, check_nbt),
    "sponge": (sponge_case, check_building),
    "litematic": (litematic_case, check_building),
    "structure": (structure_case, check_building),
    "legacy": (legacy_case, check_building),
    "mts": (mts_case, check_building),
    "tdcz": (tdcz_case, lambda data, path: vox_fuzzer.check(data, 0)),
}


def play_round(parser, seed, path):
    """Return whether the file was accepted."""
    case, check = PARSERS[parser]
    return check(case(random.Random(seed)), path)


def main(parser, seconds, first=0):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder:
        play = functools.partial(play_round, parser, path=Path(folder, "case"))
        for warming in range(50):  # so that compiling counts neither as fuzzing nor as the slowest file
            with contextlib.suppress(Exception):
                play(warming)
        vox_fuzzer.run_rounds(play, float(seconds), int(first))


if __name__ == "__main__":
    main(*sys.argv[1:])
