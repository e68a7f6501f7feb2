"""NBT as JSON values, with a description of the types beside them, and back.

The description of a number or an array is its type's name. That of a compound is a dict, by field. A list is
described as its items are, or by a list of descriptions if they disagree. Ints and strings need none.
"""

from __future__ import annotations

import math
import struct
from typing import Any

import numpy as np

from voxelecs.formats.schematics import tags

MAX_DEPTH = 96
"""Voxel data may be nested 100 deep, and a block entity's types lie one level below its fields."""

_KINDS = {name: kind for kind, name in enumerate(tags.KIND_NAMES)}
_NUMBERS = {kind: struct.Struct(f">{code}") for kind, code in tags.CODES.items()}
_COUNT = _NUMBERS[tags.INT]
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # JSON has no such numbers
_EMPTY_LIST = tags.KIND_NAMES[tags.LIST]
_IMPLIED = ("int", "string", _EMPTY_LIST)
_ARRAYS = tuple(tags.KIND_NAMES[kind] for kind in tags.ARRAY_ITEMS)
_MAX_FLOAT = float(np.finfo(np.float32).max)


class _Disagreement(Exception):
    """Two items of a list cannot share a description."""


def decode(payload: bytes, kind: int) -> Any:
    """Return the value of a checked payload. Raises ValueError if it is nested too deep."""
    return decode_typed(payload, kind)[0]


def decode_typed(payload: bytes, kind: int) -> tuple[Any, Any]:
    """As `decode`, and also return the description of its types, or None if it needs none."""
    value, types, _ = _read(payload, 0, kind, MAX_DEPTH)
    return value, _shortened(types)


def _read(data: bytes, at: int, kind: int, depth_left: int) -> tuple[Any, Any, int]:
    """Return a value, the description of all its types, and the offset after it."""
    if kind in _NUMBERS:
        (number,) = _NUMBERS[kind].unpack_from(data, at)
        value = number if kind <= tags.LONG else _plain_float(number, kind)
        return value, tags.KIND_NAMES[kind], at + tags.WIDTHS[kind]
    if kind == tags.STRING:
        end = at + 2 + (data[at] << 8 | data[at + 1])
        return tags.decode_string(data[at + 2 : end]), "string", end
    if depth_left == 0:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep")
    if kind == tags.COMPOUND:
        fields, types = {}, {}
        while kind := data[at]:
            start = at + 3 + (data[at + 1] << 8 | data[at + 2])
            name = tags.decode_string(data[at + 3 : start])
            fields[name], types[name], at = _read(data, start, kind, depth_left - 1)
        return fields, types, at + 1
    if kind == tags.LIST:
        return _read_list(data, at, depth_left)
    (count,), item = _COUNT.unpack_from(data, at), tags.ARRAY_ITEMS[kind]
    numbers = struct.unpack_from(f">{count}{tags.CODES[item]}", data, at + 4)
    return list(numbers), tags.KIND_NAMES[kind], at + 4 + count * tags.WIDTHS[item]


def _read_list(data: bytes, at: int, depth_left: int) -> tuple[Any, Any, int]:
    kind, (count,) = data[at], _COUNT.unpack_from(data, at + 1)
    items, types, at = [], [], at + 5
    for _ in range(count):
        item, own, at = _read(data, at, kind, depth_left - 1)
        items.append(item)
        types.append(own)
    # A list of descriptions always means one for each item, so an item's own list cannot stand for all.
    if any(isinstance(own, list) for own in types):
        return items, types, at
    try:
        return items, _shared(types) if types else _EMPTY_LIST, at
    except _Disagreement:
        return items, types, at


def _shared(descriptions: list[Any]) -> Any:
    """Return one description that fits the values of several."""
    first = descriptions[0]
    if descriptions.count(first) == len(descriptions):
        return first
    if _EMPTY_LIST in descriptions:
        # An empty list fits any description but that of an array, for which it would be taken.
        shared = _shared([each for each in descriptions if each != _EMPTY_LIST])
        if shared in _ARRAYS:
            raise _Disagreement
        return shared
    by_field: dict[str, list[Any]] = {}
    for each in descriptions:
        if not isinstance(each, dict):
            raise _Disagreement
        for name, own in each.items():
            by_field.setdefault(name, []).append(own)
    return {name: _shared(own) for name, own in by_field.items()}


def _shortened(types: Any) -> Any:
    """Leave out what the values themselves imply."""
    if isinstance(types, dict):
        return {name: short for name, own in types.items() if (short := _shortened(own))} or None
    if isinstance(types, list):
        items = list(map(_shortened, types))
        return items if any(items) else None
    return None if types in _IMPLIED else types


def _plain_float(number: float, kind: int) -> float | str:
    if not math.isfinite(number):
        return _NOT_FINITE[str(number)]
    if kind == tags.DOUBLE:
        return number
    short = float(str(np.float32(number)))  # 0.1, not 0.10000000149011612
    return short if abs(short) <= _MAX_FLOAT and float(np.float32(short)) == number else number


def encode(value: Any, types: Any = None) -> tuple[int, bytes]:
    """Return the kind and the payload of a JSON value.

    A game may have changed the value or the description, so a type is used only if the value fits it. Nulls
    are left out. Raises ValueError if a string is too long for NBT.
    """
    wanted = _KINDS.get(types, tags.END) if isinstance(types, str) else tags.END
    if isinstance(value, dict):
        return tags.COMPOUND, encode_fields(value, types) + bytes([tags.END])
    if isinstance(value, list):
        return _encode_list(value, types, wanted)
    if isinstance(value, str):
        if wanted not in (tags.FLOAT, tags.DOUBLE) or value not in _NOT_FINITE.values():
            return tags.STRING, tags.encode_string(value)
        value = float(value)
    implied = (tags.BYTE,) if isinstance(value, bool) else (tags.INT, tags.LONG, tags.DOUBLE)
    for kind in (wanted, *implied):
        if kind in _NUMBERS and (payload := _packed([value], kind)) is not None:
            return kind, payload
    return tags.STRING, tags.encode_string(str(value))  # an integer that not even a double holds


def encode_fields(fields: dict[str, Any], types: Any = None) -> bytes:
    """Return a compound's payload without its end."""
    by_field = types if isinstance(types, dict) else {}
    parts = []
    for name, value in fields.items():
        if value is not None:
            kind, payload = encode(value, by_field.get(name))
            parts += [tags.field_header(kind, name), payload]
    return b"".join(parts)


def _encode_list(values: list[Any], types: Any, wanted: int) -> tuple[int, bytes]:
    if wanted in tags.ARRAY_ITEMS and (payload := _packed(values, tags.ARRAY_ITEMS[wanted])) is not None:
        return wanted, _COUNT.pack(len(values)) + payload
    each = [*types, *[None] * len(values)] if isinstance(types, list) else [types] * len(values)
    items = [encode(value, own) for value, own in zip(values, each, strict=False) if value is not None]
    kinds = {kind for kind, _ in items}
    if len(kinds) > 1 and kinds <= _NUMBERS.keys() and wanted != (widest := _widest(kinds)):
        return _encode_list(values, tags.KIND_NAMES[widest], widest)
    if len(kinds) > 1:  # Minecraft stores a mixed list as compounds, of one field with an empty name.
        kinds, items = {tags.COMPOUND}, [_wrapped(*item) for item in items]
    header = bytes(kinds or [tags.END]) + _COUNT.pack(len(items))
    return tags.LIST, header + b"".join(payload for _, payload in items)


def _widest(kinds: set[int]) -> int:
    return max(kinds) if max(kinds) <= tags.LONG else tags.DOUBLE


def _wrapped(kind: int, payload: bytes) -> tuple[int, bytes]:
    if kind != tags.COMPOUND:
        payload = tags.field_header(kind, "") + payload + bytes([tags.END])
    return tags.COMPOUND, payload


def _packed(numbers: list[Any], kind: int) -> bytes | None:
    """Return some numbers as a kind, or None if one does not fit it."""
    try:
        return struct.pack(f">{len(numbers)}{tags.CODES[kind]}", *numbers)
    except (struct.error, OverflowError):
        return None
