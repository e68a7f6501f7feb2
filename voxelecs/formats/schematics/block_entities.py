"""Block entities as voxel data: the same JSON object from every format, and back to NBT.

    {"id": "minecraft:chest", "Items": [{"Slot": 0, ...}], "nbt_types": {"Items": {"Slot": "byte"}}}

`values` says how the types are described.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import ItemsView, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.formats.cells import Cells
from voxelecs.formats.schematics import kernels, limits, tags, values
from voxelecs.formats.schematics.legacy_ids import DATA_VERSION
from voxelecs.formats.schematics.names import type_of, with_namespace
from voxelecs.formats.schematics.nbt import Records

TYPES_KEY = "nbt_types"
LEFT_OUT_KEY = "nbt_left_out"
"""Lists the fields that voxel data has no room for."""
VERSION_KEY = "nbt_version"
"""The file's `DataVersion`, if a `.schem` would otherwise be given an older one. A world keeps it so."""
MAX_TEXT = 1 << 20
"""The most that `world.data` takes, as JSON."""

_POSITION = ("x", "y", "z")
_OWN_KEYS = ("id", TYPES_KEY, LEFT_OUT_KEY, VERSION_KEY)
_MAX_LABEL = 100  # characters of an id, or of a name in the list of fields left out
_MAX_LABELS = 32
_MAX_FIELDS = 4096  # directly in a block entity; real ones have a few dozen
_encode_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_Field = tuple[int, bytes]  # its kind and its payload
# Before 1.11, ids were in camel case. These differ from today's in more than that.
_OLD_IDS = {
    "Airportal": "end_portal", "Cauldron": "brewing_stand", "Control": "command_block",
    "DLDetector": "daylight_detector", "EnchantTable": "enchanting_table", "Music": "noteblock",
    "RecordPlayer": "jukebox", "Structure": "structure_block", "Trap": "dispenser",
}  # fmt: skip
# Litematica may leave the id out. It is then the block's type, except for types with these endings.
_SHARED_IDS = {
    "hanging_sign": "hanging_sign", "_sign": "sign", "_bed": "bed", "_banner": "banner", "_head": "skull",
    "_skull": "skull", "shulker_box": "shulker_box", "command_block": "command_block", "campfire": "campfire",
    ":spawner": "mob_spawner", "bee_nest": "beehive", "moving_piston": "piston", "copper_chest": "chest",
    "suspicious_sand": "brushable_block", "suspicious_gravel": "brushable_block", "_shelf": "shelf",
}  # fmt: skip


class Layout(NamedTuple):
    """How a format stores a block entity.

    Attributes:
        is_sponge: It has `Id` and `Pos`, where the game has `id`, `x`, `y` and `z`.
        wrapper: The name of a compound that holds the other fields, if there is one.
    """

    is_sponge: bool = False
    wrapper: str | None = None


class Entities(NamedTuple):
    """Block entities as a reader finds them: (N, 3) cells like the reader's, and each one's compound."""

    cells: NDArray[np.int64]
    payloads: list[bytes]
    layout: Layout = Layout()


NO_ENTITIES = Entities(np.empty((0, 3), np.int64), [])


def read_entities(records: Records, layout: Layout) -> Entities:
    """Read a list of block entities. Their cells are in the file's own axes."""
    # Without their positions most are equal, and are then kept and converted only once.
    if layout.is_sponge:
        positions = records.triples("Pos")
        records.erase("Pos", 12)
    else:
        positions = np.stack([records.integers(name) for name in _POSITION], axis=1)
        for name in _POSITION:
            records.erase(name, 4)
    return Entities(positions, payloads_of(records.data, records.items), layout)


def payloads_of(data: kernels.Bytes, rows: NDArray[Any]) -> list[bytes]:
    """Return a copy of the payload of each `TAG` row. Equal ones are the same object."""
    check_totals(len(rows), int((rows["end"] - rows["start"]).sum()))
    view, distinct = data.data, dict[bytes, bytes]()
    copies = (view[start:end].tobytes() for start, end in rows[["start", "end"]].tolist())
    return [distinct.setdefault(copy, copy) for copy in copies]


def check_totals(count: int, length: int) -> None:
    """Raise FormatError if a file has too many block entities, or too many bytes of them."""
    limits.check(count, limits.MAX_BLOCK_ENTITIES, "block entities")
    limits.check(length, limits.MAX_BLOCK_ENTITY_BYTES, "bytes of block entities")


class EntityTexts(Mapping[Voxel, str]):
    """The JSON of each block entity, by cell. All of it is made when any is first read.

    Args:
        cells: (N, 3), all different.
        payloads: Each one's compound.
        blocks: The name of each one's block.
        layout: That of the payloads.
        version: The file's `DataVersion`, if it has one.
    """

    def __init__(
        self,
        cells: Cells,
        payloads: Sequence[bytes],
        blocks: Sequence[str],
        layout: Layout,
        version: int | None,
    ) -> None:
        self._version = version if version and version > DATA_VERSION else None
        self._cells, self._payloads, self._blocks, self._layout = cells, payloads, blocks, layout

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Voxel]:
        return map(tuple, self._cells.tolist())

    def __getitem__(self, cell: Voxel) -> str:
        return self._texts[cell]

    def items(self) -> ItemsView[Voxel, str]:
        return self._texts.items()

    @cached_property
    def _texts(self) -> dict[Voxel, str]:
        convert = cache(lambda payload, block: _entity_text(payload, block, self._layout, self._version))
        return dict(zip(self, map(convert, self._payloads, self._blocks), strict=True))


def _entity_text(payload: bytes, block: str, layout: Layout, version: int | None) -> str:
    """Return a block entity as JSON that `world.data` accepts, whatever its checked payload holds."""
    fields = _fields(payload)
    id_field = None
    if layout.is_sponge:
        id_field, _ = fields.pop("Id", None), fields.pop("Pos", None)
    if layout.wrapper in fields and fields[layout.wrapper][0] == tags.COMPOUND:
        inner = _fields(fields.pop(layout.wrapper)[1])
        fields |= inner
    entity_id = _entity_id(id_field or fields.get("id"), block)
    for name in ("id", *_POSITION):
        fields.pop(name, None)
    decoded = _decoded(fields)
    while len(text := _text(entity_id, fields, decoded, version)) > MAX_TEXT:
        _drop_largest(decoded, len(text) - MAX_TEXT)
    return text


def simple_fields(payload: bytes) -> dict[str, int | str]:
    """Return the integers and strings that stand directly in a block entity."""
    fields = _fields(payload).items()
    return {
        name: values.decode(own, kind)
        for name, (kind, own) in fields
        if kind in (*tags.INTEGERS, tags.STRING)
    }


def _fields(payload: bytes) -> dict[str, _Field]:
    """Return a compound's first `_MAX_FIELDS` fields."""
    rows = np.empty(min(len(payload), _MAX_FIELDS + 1), kernels.TAG)
    data = np.frombuffer(payload, np.uint8)
    *_, count = kernels.scan(data, 0, tags.COMPOUND, 1, rows, limits.MAX_DEPTH, limits.MAX_TAGS)
    return {
        tags.decode_string(payload[name + 2 : start]): (kind, payload[start:end])
        for name, start, end, kind, _ in rows[1:count].tolist()
    }


def _decoded(fields: dict[str, _Field]) -> dict[str, tuple[Any, Any]]:
    """Return the value and the types of each field, except those that are plainly too large or too deep."""
    decoded, room = {}, MAX_TEXT
    for name, (kind, payload) in sorted(fields.items(), key=lambda field: len(field[1][1])):
        if name not in _OWN_KEYS and len(payload) <= room:
            room -= len(payload)
            with contextlib.suppress(ValueError):
                decoded[name] = values.decode_typed(payload, kind)
    return decoded


def _text(
    entity_id: str, fields: dict[str, _Field], decoded: dict[str, tuple[Any, Any]], version: int | None
) -> str:
    entity: dict[str, Any] = {"id": entity_id} | {
        name: decoded[name][0] for name in fields if name in decoded
    }
    if types := {name: decoded[name][1] for name in fields if name in decoded and decoded[name][1]}:
        entity[TYPES_KEY] = types
    if len(decoded) < len(fields):
        entity[LEFT_OUT_KEY] = [name[:_MAX_LABEL] for name in fields if name not in decoded][:_MAX_LABELS]
    if version:
        entity[VERSION_KEY] = version
    return _encode_json(entity)


def _drop_largest(decoded: dict[str, tuple[Any, Any]], excess: int) -> None:
    lengths = {name: len(_encode_json([name, field])) for name, field in decoded.items()}
    for name in sorted(lengths, key=lengths.__getitem__, reverse=True):
        del decoded[name]
        excess -= lengths[name]
        if excess <= 0:
            return


def _entity_id(field: _Field | None, block: str) -> str:
    given = tags.decode_string(field[1][2:]) if field and field[0] == tags.STRING else ""
    if not 0 < len(given) <= _MAX_LABEL:
        own = type_of(block)
        return next((f"minecraft:{shared}" for end, shared in _SHARED_IDS.items() if own.endswith(end)), own)
    if ":" not in given and block.startswith("minecraft:"):
        return with_namespace(_OLD_IDS.get(given) or re.sub("(?<=[a-z])(?=[A-Z])", "_", given).lower())
    return given


def newest_version(texts: Iterable[str]) -> int:
    """Return the highest `DataVersion` that some voxel data records, or 0."""
    marked = (json.loads(text) for text in set(texts) if VERSION_KEY in text)
    versions = (each.get(VERSION_KEY) for each in marked if isinstance(each, dict))
    return max((version for version in versions if type(version) is int and 0 < version < 2**31), default=0)


def sponge_fields(text: str) -> bytes | None:
    """Return the fields, except `Pos`, that Sponge version 2 has for some voxel data.

    Returns None if it is not a block entity. Raises ValueError if it holds a string too long for NBT.
    """
    entity = json.loads(text)
    if not isinstance(entity, dict) or not isinstance(entity.get("id"), str):
        return None
    fields = {name: value for name, value in entity.items() if name not in (*_OWN_KEYS, "Id", "Pos")}
    return values.encode_fields({"Id": entity["id"]}) + values.encode_fields(fields, entity.get(TYPES_KEY))
