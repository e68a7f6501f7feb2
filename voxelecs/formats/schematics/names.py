"""The names of the blocks in a file."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.imported.names import joined
from voxelecs.errors import FormatError
from voxelecs.formats.schematics import limits

AIR = "minecraft:air"
# FastAsyncWorldEdit writes `__reserved__` where nothing was copied.
_EMPTY = {AIR, *(f"minecraft:{name}" for name in ("cave_air", "void_air", "structure_void", "__reserved__"))}
_PAIR = r"[^\[\]@,= ]+=[^\[\]@,= ]+"
_NAME = re.compile(rf"[^\[\]@]+(?:\[{_PAIR}(?:,{_PAIR})*\])?")
_QUOTED_LENGTH = 80


class Names:
    """Numbers the distinct names from 1. Air is 0."""

    def __init__(self) -> None:
        self.by_number = [AIR]
        self._numbers: dict[str, int] = {}

    def __getitem__(self, number: int) -> str:
        return self.by_number[number]

    def number(self, name: str) -> int:
        """Return a name's number, adding it if it is new."""
        if type_of(name) in _EMPTY:
            return 0
        if name not in self._numbers:
            limits.check(len(self.by_number), limits.MAX_NAMES, "different blocks")
            self._numbers[name] = len(self.by_number)
            self.by_number.append(name)
        return self._numbers[name]

    def of_palette(self, entries: list[Any]) -> NDArray[np.int32]:
        """Return the number of each entry of a litematic's or a structure's palette."""
        return np.array([self.number(_name_of(entry)) for entry in entries], np.int32)

    def of_codes(self, codes: NDArray[Any], name_of: Callable[[int], str]) -> NDArray[np.uint16]:
        """Return the number for each of some integers below 2**24, naming each distinct one once."""
        numbers = np.zeros(int(codes.max(initial=0)) + 1, np.uint16)
        numbers[codes] = 1
        used = np.flatnonzero(numbers)
        limits.check(len(used), limits.MAX_NAMES, "different blocks")
        numbers[used] = [self.number(name_of(code)) for code in used.tolist()]
        return numbers.take(codes)


def _name_of(entry: Any) -> str:
    if not isinstance(entry, dict) or not isinstance(name := entry.get("Name"), str):
        raise FormatError("an entry of its palette has no Name")
    properties = entry.get("Properties", {})
    if not isinstance(properties, dict) or not all(
        isinstance(text, str | int) and "," not in f"{key}{text}" for key, text in properties.items()
    ):
        raise FormatError(f"the properties of {quoted(name)} are not well formed")
    return joined(with_namespace(name), properties)


def with_namespace(name: str) -> str:
    """Return a Minecraft name with its namespace, and without empty brackets."""
    name = name.removesuffix("[]")
    return name if ":" in type_of(name) or not type_of(name) else f"minecraft:{name}"


def type_of(name: str) -> str:
    """Return a name without its properties."""
    return name.partition("[")[0]


def properties_of(name: str) -> dict[str, str]:
    """Return the properties in a name."""
    pairs = (pair.partition("=") for pair in name.partition("[")[2][:-1].split(",") if pair)
    return {key: text for key, _, text in pairs}


def with_properties(name: str, **changes: object) -> str:
    """Return a name with some properties added or changed, and all of them sorted."""
    return joined(type_of(name), dict(sorted({**properties_of(name), **changes}.items())))


def is_well_formed(name: str) -> bool:
    """Say whether a name is safe to print, and has only one reading as the name of a block."""
    return (
        len(name) <= limits.MAX_NAME_LENGTH
        and name.isprintable()
        and _NAME.fullmatch(name) is not None
        and len(properties_of(name)) == name.partition("[")[2].count("=")
    )


def checked_name(name: str) -> str:
    """Return a name from a file if it is well formed."""
    if len(name) > limits.MAX_NAME_LENGTH:
        raise FormatError(f"the block name {quoted(name)} has more than {limits.MAX_NAME_LENGTH} characters")
    if not is_well_formed(name):
        raise FormatError(f"the block name {quoted(name)} is not well formed")
    return name


def checked_type(name: str) -> str:
    """As `checked_name`, for a name that may have no properties."""
    if "[" in name:
        raise FormatError(f"the block name {quoted(name)} is not well formed")
    return checked_name(name)


def quoted(text: str) -> str:
    """Return the start of some text from a file, safe to print."""
    return ascii(text[:_QUOTED_LENGTH]) + "..." * (len(text) > _QUOTED_LENGTH)
