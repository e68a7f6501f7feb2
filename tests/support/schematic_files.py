"""Builds NBT and building files byte by byte, and reads NBT slowly, sharing no code with the product.

A tag is a pair of its kind and its value. A plain int, str, list or dict stands for the usual kind.
"""

import gzip
import itertools
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np

BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, BYTES, STRING, LIST, COMPOUND, INTS, LONGS = range(1, 13)
CODES = {BYTE: "b", SHORT: "h", INT: "i", LONG: "q", FLOAT: "f", DOUBLE: "d"}
ARRAYS = {BYTES: "b", INTS: "i", LONGS: "q"}


class Tag(NamedTuple):
    """A value of `bytes` is the payload itself."""

    kind: int
    value: Any


def tag_of(value):
    usual = {int: INT, str: STRING, list: LIST, dict: COMPOUND, float: DOUBLE}
    return value if isinstance(value, Tag) else Tag(usual[type(value)], value)


def byte_array(data):
    return Tag(BYTES, struct.pack(">i", len(data)) + bytes(data))


def string(text):
    units = struct.iter_unpack(">H", text.encode("utf-16-be", "surrogatepass"))
    raw = b"".join(chr(unit).encode("utf-8", "surrogatepass") if unit else b"\xc0\x80" for (unit,) in units)
    return struct.pack(">H", len(raw)) + raw


def payload(tag):
    kind, value = tag_of(tag)
    if isinstance(value, bytes):
        return value
    if kind in CODES:
        return struct.pack(f">{CODES[kind]}", value)
    if kind in ARRAYS:
        return struct.pack(f">i{len(value)}{ARRAYS[kind]}", len(value), *value)
    if kind == STRING:
        return string(value)
    if kind == LIST:
        header = struct.pack(">Bi", tag_of(value[0]).kind if value else 0, len(value))
        return header + b"".join(map(payload, value))
    return b"".join(bytes([tag_of(v).kind]) + string(k) + payload(v) for k, v in value.items()) + b"\0"


def nbt(root, name=""):
    return b"\x0a" + string(name) + payload(root)


def gzipped(data):
    return gzip.compress(data, 1, mtime=0)


def parse(data):
    """The root of plain NBT, with every tag as a `Tag`. Raises ValueError if it is not sound."""
    at = 0

    def take(code):
        nonlocal at
        if at + struct.calcsize(f">{code}") > len(data):
            raise ValueError("cut short")
        values = struct.unpack_from(f">{code}", data, at)
        at += struct.calcsize(f">{code}")
        return values

    def text():
        (raw,) = take(f"{take('H')[0]}s")
        try:
            units = raw.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
        except UnicodeDecodeError:
            return "\ufffd"
        return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def count():
        if (value := take("i")[0]) < 0:
            raise ValueError("negative length")
        return value

    def read(kind):
        if kind in CODES:
            return Tag(kind, take(CODES[kind])[0])
        if kind in ARRAYS:
            return Tag(kind, list(take(f"{count()}{ARRAYS[kind]}")))
        if kind == STRING:
            return Tag(kind, text())
        if kind == LIST and (items := take("B")[0]) <= LONGS:
            return Tag(kind, [read(items) for _ in range(count())])
        if kind != COMPOUND:
            raise ValueError("unknown kind")
        fields = {}
        while own := take("B")[0]:
            name = text()
            fields[name] = read(own)
        return Tag(kind, fields)

    if take("B")[0] != COMPOUND:
        raise ValueError("not a compound")
    text()
    return read(COMPOUND)


def varints(numbers):
    data = bytearray()
    for number in numbers:
        while number >= 128:
            data.append(number % 128 + 128)
            number //= 128
        data.append(number)
    return bytes(data)


def bit_fields(numbers, bits):
    whole = sum(number << bits * place for place, number in enumerate(numbers))
    count = -(-len(numbers) * bits // 64)
    return Tag(LONGS, list(struct.unpack(f"<{count}q", whole.to_bytes(8 * count, "little"))))


def in_minecraft_order(blocks, size, default):
    """The values of a dict by the file's (x, y, z), with x changing fastest and y slowest."""
    width, height, length = size
    return [
        blocks.get((x, y, z), default) for y in range(height) for z in range(length) for x in range(width)
    ]


def size_of(blocks):
    return tuple(max(axis) + 1 for axis in zip(*blocks, strict=True)) or (1, 1, 1)


def sides(size):
    shorts = (Tag(SHORT, struct.pack(">H", side)) for side in size)
    return dict(zip(("Width", "Height", "Length"), shorts, strict=True))


def palette_entry(name):
    kind, _, rest = name.partition("[")
    return {"Name": kind} | ({"Properties": dict(p.split("=") for p in rest[:-1].split(","))} if rest else {})


def sponge(blocks, entities=(), version=2, size=None):
    """The root of a Sponge schematic. `blocks` has names by position, and `entities` fields with an `id`."""
    size = size or size_of(blocks)
    palette = {
        name: index for index, name in enumerate({**dict.fromkeys(blocks.values()), "minecraft:air": 0})
    }
    data = byte_array(varints(palette[name] for name in in_minecraft_order(blocks, size, "minecraft:air")))
    listed = []
    for at, fields in dict(entities).items():
        own = {name: value for name, value in fields.items() if name != "id"}
        listed.append({"Pos": Tag(INTS, at), "Id": fields["id"]} | ({"Data": own} if version == 3 else own))
    root = {"Version": version, **sides(size), "Offset": Tag(INTS, (-9, 70, 300))}
    if version == 1:
        return root | {"Palette": palette, "BlockData": data, "TileEntities": listed}
    if version == 2:
        return root | {"DataVersion": 2230, "Palette": palette, "BlockData": data, "BlockEntities": listed}
    inner = {"Palette": palette, "Data": data, "BlockEntities": listed}
    return {"Schematic": root | {"DataVersion": 2230, "Blocks": inner}}


def xyz(values):
    return dict(zip("xyz", values, strict=True))


def region(blocks, entities=(), position=(0, 0, 0), size=None):
    size = size or size_of(blocks)
    palette = {name: index for index, name in enumerate(dict.fromkeys(["minecraft:air", *blocks.values()]))}
    names = in_minecraft_order(blocks, tuple(map(abs, size)), "minecraft:air")
    return {
        "Position": xyz(position),
        "Size": xyz(size),
        "BlockStatePalette": list(map(palette_entry, palette)),
        "BlockStates": bit_fields([palette[name] for name in names], max(2, (len(palette) - 1).bit_length())),
        "TileEntities": [fields | xyz(at) for at, fields in dict(entities).items()],
    }


def litematic(*regions):
    return {
        "Version": 6,
        "MinecraftDataVersion": 2230,
        "Regions": {f"r{i}": r for i, r in enumerate(regions)},
    }


def structure(blocks, entities=()):
    palette, entities = {name: i for i, name in enumerate(dict.fromkeys(blocks.values()))}, dict(entities)
    listed = [
        {"pos": list(at), "state": palette[name]} | ({"nbt": entities[at]} if at in entities else {})
        for at, name in reversed(blocks.items())
    ]
    entries = list(map(palette_entry, palette))
    return {"size": list(size_of(blocks)), "palette": entries, "blocks": listed, "DataVersion": 2230}


def legacy(blocks, entities=(), size=None, world_edit=False):
    """`blocks` has an id and a data value by position."""
    size = size or size_of(blocks)
    ids, data = zip(*in_minecraft_order(blocks, size, (0, 0)), strict=True)
    root = {
        **sides(size),
        "Materials": "Alpha",
        "Blocks": byte_array([block & 255 for block in ids]),
        "Data": byte_array(data),
        "TileEntities": [fields | xyz(at) for at, fields in dict(entities).items()],
    }
    if max(ids) > 255:
        high = [block >> 8 for block in ids] + [0] * (1 + len(ids) % 2 if not world_edit else 2)
        pairs = list(zip(high[::2], high[1::2], strict=False))[: (len(ids) + 1 + world_edit) // 2]
        root["AddBlocks"] = byte_array([b << 4 | a if world_edit else a << 4 | b for a, b in pairs])
    return root | ({"WEOriginX": 0} if world_edit else {})


def mts_parts(nodes, version=4, size=None):
    """The header and the unpacked nodes. `nodes` has a name, or a name, param1 and param2, by position."""
    width, height, length = size = size or size_of(nodes)
    always = {1: 0, 4: 127}.get(version, 255)
    listed = [
        nodes.get(at[::-1], "air") for at in itertools.product(range(length), range(height), range(width))
    ]
    names, param1, param2 = zip(*((n, always, 0) if isinstance(n, str) else n for n in listed), strict=True)
    ids = {name: index for index, name in enumerate(dict.fromkeys(names))}
    header = b"MTSM" + struct.pack(">4H", version, *size) + b"\x01" * (height if version >= 3 else 0)
    header += struct.pack(">H", len(ids)) + b"".join(map(string, ids))
    return header, np.array([ids[name] for name in names], ">u2").tobytes() + bytes(param1) + bytes(param2)


def mts(nodes, version=4, size=None):
    header, body = mts_parts(nodes, version, size)
    return header + zlib.compress(body)


def names_by_cell(model):
    return dict(zip(map(tuple, model.cells.tolist()), model.names.tolist(), strict=True))


def own_names(model):
    return [material.name for material in model.palette.materials]


CHEST = {
    "id": "minecraft:chest",
    "Items": [
        {"Slot": Tag(BYTE, 0), "id": "minecraft:apple", "Count": Tag(BYTE, 3)},
        {
            "Slot": Tag(BYTE, 5),
            "id": "minecraft:bow",
            "Count": Tag(BYTE, 1),
            "tag": {"Damage": Tag(SHORT, 7)},
        },
    ],
    "Lock": "",
    "Seed": Tag(LONG, -(2**63)),
    "Speed": Tag(FLOAT, 0.25),
    "Owner": Tag(INTS, [1, -2, 3, 4]),
}


def write(folder, contents, name="building"):
    """Write a root, gzipped, or some bytes. The file has no suffix, since only its content may count."""
    path = folder / name
    path.write_bytes(contents if isinstance(contents, bytes) else gzipped(nbt(contents)))
    return path
