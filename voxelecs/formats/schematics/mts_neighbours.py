"""Adds to the names of Luanti's nodes what its engine works out from their neighbours as it draws them."""

from __future__ import annotations

import re
from functools import partial

from voxelecs.blocks.imported.materials import is_full_cube
from voxelecs.blocks.imported.names import joined
from voxelecs.formats.schematics.names import properties_of, type_of, with_properties
from voxelecs.formats.schematics.neighbours import ALL_SIDES, DOWN, Neighbours, side_properties

_FENCE = r"[^:]+:fence_(?!gate).*|walls:.*"
_PANE = r"xpanes:(?!door_|trapdoor_).*"
# The types that grow arms, and those beside full cubes that they join.
_FAMILIES = ((_FENCE, _FENCE + "|[^:]+:(?:fence_)?gate.*"), (_PANE + "(?<!_flat)", _PANE))
_DOOR = re.compile(r"[^:]+:((?!trapdoor)\w*door\w*)")


def join_nodes(nodes: Neighbours) -> None:
    """Give fences, walls and panes their sides, and the hidden node above a door that door's name."""
    for family, kin in _FAMILIES:
        rows = nodes.where(partial(_is_of, family))
        sides = nodes.joined_sides(rows, partial(_faces, kin))
        nodes.rename(rows, sides, lambda name, sides: with_properties(name, **side_properties(sides)))
    rows = nodes.where(partial(_is_of, "doors:hidden"))
    nodes.rename(rows, nodes.beside(rows, DOWN), lambda name, below: _above(name, nodes.names[below]))


def _is_of(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, type_of(name)) is not None


def _faces(kin: str, name: str) -> int:
    return ALL_SIDES if _is_of(kin, name) or is_full_cube(name) else 0


def _above(name: str, below: str) -> str:
    door = _DOOR.fullmatch(type_of(below))
    return joined(type_of(name), {"door": door[1], **properties_of(below)}) if door else name
