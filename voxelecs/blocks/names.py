"""The names of states, turns and liquid levels.

A state is ``type[key=value,...]`` and a plain block's turn is ``name@90``. Either may end in the suffix of a
`Symmetry`, such as ``@+x+y-z``.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from voxelecs.blocks.symmetry import ALL, IDENTITY, Symmetry

TURN_SUFFIXES = ("", "@90", "@180", "@270")

_EXTRAS = {each.suffix: each for each in ALL[1:]}
_EXTRA_LENGTH = len(ALL[1].suffix)
_STATE = re.compile(r"([^\[\]@]+)\[([^\[\]]*)\]")
_LEVEL = re.compile(r"(.+)_([1-7])", re.DOTALL)


class ImportedName(str):
    """The name of a block from a Minecraft or Luanti file. A game's own block may have one like it."""

    __slots__ = ()


class NameParts(NamedTuple):
    """One reading of a name. `texts` has what stands between the brackets, if they hold properties."""

    type: str
    texts: dict[str, str] | None = None
    turn: int = 0
    extra: Symmetry = IDENTITY


def parse_name(name: str) -> list[NameParts]:
    """The readings of a name, the most literal first: a plain block's name may hold any character."""
    if "@" not in name and "[" not in name:
        return [NameParts(name)]
    extra = _EXTRAS.get(name[-_EXTRA_LENGTH:], IDENTITY)
    rest = name.removesuffix(extra.suffix)
    readings = [NameParts(name), *([NameParts(rest, extra=extra)] if rest != name else [])]
    for turn, suffix in enumerate(TURN_SUFFIXES[1:], 1):
        if rest.endswith(suffix):
            readings.append(NameParts(rest.removesuffix(suffix), None, turn, extra))
    if match := _STATE.fullmatch(rest):
        pairs = [pair.partition("=") for pair in match[2].split(",")]
        if all(sign for _, sign, _ in pairs):
            readings.append(NameParts(match[1], {k.strip(): text.strip() for k, _, text in pairs}, 0, extra))
    return readings


def text_of(value: object) -> str:
    """A property's value as it stands in a name."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def level_names(source: str) -> list[str]:
    """The names of a liquid's flowing levels, from 1 to 7."""
    return [f"{source}_{level}" for level in range(1, 8)]


def split_level(name: str) -> tuple[str, int]:
    """The source and the level that a name such as ``water_7`` has; for any other, the name and 0."""
    match = _LEVEL.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)
