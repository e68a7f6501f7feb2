"""The properties that Minecraft before 1.13 did not store, but worked out from a block's neighbours."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from voxelecs.blocks.imported.materials import is_full_cube
from voxelecs.formats.schematics.names import properties_of, type_of, with_properties
from voxelecs.formats.schematics.neighbours import (
    ALL_SIDES,
    DOWN,
    SIDES,
    STEPS,
    UP,
    Neighbours,
    side_properties,
)

_SHAPES = ("straight", "outer_left", "outer_right", "inner_left", "inner_right")
_OUTER, _INNER = 1, 3
_NORTH_SOUTH, _EAST_WEST = 0b0101, 0b1010


def _vanilla(pattern: str) -> Callable[[str], bool]:
    """Return a test of a whole name. A mod's blocks have only a data value, and never pass it."""
    compiled = re.compile(rf"minecraft:(?:{pattern})(?!\[data=)(?:\[.*)?")
    return lambda name: compiled.fullmatch(name) is not None


_is_door = _vanilla(r"\w+_door(?=\[)")
_is_upper_plant = _vanilla(r"\w+(?=\[half=upper\])")
_is_lower_plant = _vanilla(r"\w+(?=\[half=lower\])")
_is_stairs = _vanilla(r"\w+_stairs(?=\[)")
_is_gate = _vanilla(r"\w+_fence_gate(?=\[)")
_is_wooden_fence = _vanilla(r"(?!nether)\w+_fence")
_is_brick_fence = _vanilla("nether_brick_fence")
_is_pane = _vanilla(r"\w*glass_pane|iron_bars")
_is_wall = _vanilla(r"\w+_wall")


def join_blocks(blocks: Neighbours) -> None:
    """Complete the names of doors, tall plants, stairs, fences, panes and walls."""
    _pair_doors(blocks)
    rows = blocks.where(_is_upper_plant)
    blocks.rename(rows, blocks.beside(rows, DOWN), lambda name, below: _plant_top(name, blocks.names[below]))
    _shape_stairs(blocks)
    for family, joins_gates in ((_is_wooden_fence, True), (_is_brick_fence, True), (_is_pane, False)):
        rows = blocks.where(family)
        sides = blocks.joined_sides(rows, partial(_faces, family, joins_gates))
        blocks.rename(rows, sides, lambda name, sides: with_properties(name, **side_properties(sides)))
    _join_walls(blocks)


def _pair_doors(blocks: Neighbours) -> None:
    """A door's lower half stores its facing and whether it is open, and its upper half the rest."""

    def share(half: str, keys: tuple[str, str], name: str, number: int) -> str:
        other = properties_of(blocks.names[number])
        if type_of(blocks.names[number]) != type_of(name) or other.get("half", half) == half:
            return name
        return with_properties(name, **{key: other[key] for key in keys})

    for half, step, keys in (("lower", UP, ("hinge", "powered")), ("upper", DOWN, ("facing", "open"))):
        rows = blocks.where(partial(_is_door_half, half))
        blocks.rename(rows, blocks.beside(rows, step), partial(share, half, keys))


def _is_door_half(half: str, name: str) -> bool:
    return _is_door(name) and properties_of(name)["half"] == half


def _plant_top(name: str, below: str) -> str:
    return with_properties(below, half="upper") if _is_lower_plant(below) else name


def _shape_stairs(blocks: Neighbours) -> None:
    """Stairs form a corner with others of the same half that run across their high or their low side."""
    rows, poses = blocks.where(_is_stairs), blocks.table(_stairs_pose)
    own = poses[blocks.own(rows)]
    facing, shapes = own & 3, np.zeros(len(rows), np.int64)
    for first_shape, turn in ((_INNER, 2), (_OUTER, 0)):  # The second wins.
        other = poses[blocks.beside(rows, STEPS[facing ^ turn])]
        runs_across = (other >> 2 == own >> 2) & ((other ^ own) & 1 == 1)
        # A corner would break a straight run of equal stairs on this side.
        in_a_run = poses[blocks.beside(rows, STEPS[other & 3 ^ turn ^ 2])] == own
        is_right = other & 3 == (facing + 1) & 3
        shapes = np.where(runs_across & ~in_a_run, first_shape + is_right, shapes)
    blocks.rename(rows, shapes, lambda name, shape: with_properties(name, shape=_SHAPES[shape]))


def _stairs_pose(name: str) -> int:
    """Return the side that stairs face, plus 4 for the bottom half or 8 for the top; 0 for other blocks."""
    if not _is_stairs(name):
        return 0
    properties = properties_of(name)
    return SIDES.index(properties["facing"]) + (8 if properties["half"] == "top" else 4)


def _join_walls(blocks: Neighbours) -> None:
    rows = blocks.where(_is_wall)
    sides = blocks.joined_sides(rows, partial(_faces, _is_wall, True))
    has_post = ~np.isin(sides, (_NORTH_SOUTH, _EAST_WEST)) | (blocks.beside(rows, UP) != 0)
    blocks.rename(
        rows,
        sides + 16 * has_post,
        lambda name, code: with_properties(name, up=code >= 16, **side_properties(code, "low", "none")),
    )


def _faces(is_kin: Callable[[str], bool], joins_gates: bool, name: str) -> int:
    """Return the set of a block's sides that a fence, a pane or a wall joins."""
    if _is_gate(name):
        across = _NORTH_SOUTH if properties_of(name)["facing"] in ("east", "west") else _EAST_WEST
        return across if joins_gates else 0
    if _is_stairs(name):
        back, shape = _stairs_pose(name) & 3, properties_of(name)["shape"]
        turns = {"straight": (0,), "inner_left": (0, 3), "inner_right": (0, 1)}.get(shape, ())
        return sum(1 << (back + turn) % 4 for turn in turns)
    return ALL_SIDES if is_kin(name) or is_full_cube(name) else 0
