"""The ways in which a type of block can lie, and the properties that name them.

A block is defined facing south (-y), with its top up. A *pose* is a turn or mirror from there.
"""

from __future__ import annotations

import itertools
from functools import cache
from typing import NamedTuple

from voxelecs.blocks import symmetry as s
from voxelecs.blocks.symmetry import IDENTITY, MIRRORS, QUARTER_TURNS, Symmetry

Value = bool | int | str  # of a property
ORIENTATIONS = ("facing4", "facing6", "axis", "rotation24")
DIRECTIONS = ("east", "west", "north", "south", "up", "down")  # by face
TURN = "turn"  # the one property of a plain block with turns. It is not shown to games.
FRONT = s.SOUTH

_FACINGS: dict[Value, Symmetry] = {
    **dict(zip(("south", "east", "north", "west"), QUARTER_TURNS, strict=True)),
    "up": Symmetry(s.EAST, s.DOWN, s.NORTH),
    "down": Symmetry(s.EAST, s.UP, s.SOUTH),
}
_AXES: dict[Value, Symmetry] = {
    "z": IDENTITY,
    "x": Symmetry(s.DOWN, s.NORTH, s.EAST),
    "y": Symmetry(s.EAST, s.DOWN, s.NORTH),
}
_ROLLS: dict[Value, Symmetry] = {  # counter-clockwise, seen from the front
    0: IDENTITY,
    90: Symmetry(s.UP, s.NORTH, s.WEST),
    180: Symmetry(s.WEST, s.NORTH, s.DOWN),
    270: Symmetry(s.DOWN, s.NORTH, s.EAST),
}
_PROPERTIES: dict[str | None, dict[str, dict[Value, Symmetry]]] = {
    None: {},
    TURN: {TURN: dict(enumerate(QUARTER_TURNS))},
    "facing4": {"facing": dict(itertools.islice(_FACINGS.items(), 4))},
    "facing6": {"facing": _FACINGS},
    "axis": {"axis": _AXES},
    "rotation24": {"facing": _FACINGS, "roll": _ROLLS},
}


class Orientation(NamedTuple):
    """All that follows from the `orientation`, `halves` and `hinged` of `Blocks.add`.

    Attributes:
        name: One of `ORIENTATIONS`, `TURN` or None.
        properties: The values of each property that takes part in the pose.
        poses: The pose for each combination of those values.
        extras: The turns and mirrors that may be applied before the pose, simplest first. With them the
            poses can follow any turn or mirror of a model.
    """

    name: str | None
    properties: dict[str, tuple[Value, ...]]
    poses: dict[tuple[Value, ...], Symmetry]
    extras: tuple[Symmetry, ...]

    def aim(self, pose: Symmetry) -> int:
        """What a pose's properties say of it: the face that its front is on, or the axis that it lies on."""
        return pose.z >> 1 if self.name == "axis" else pose.face(FRONT)


@cache
def orientation_of(name: str | None, halves: bool = False, hinged: bool = False) -> Orientation:
    """Raises `ValueError` if the three do not go together."""
    if halves and name not in (None, "facing4"):
        raise ValueError(f"halves needs orientation None or 'facing4', not {name!r}")
    if hinged and name != "facing4":
        raise ValueError(f"hinged needs orientation 'facing4', not {name!r}")
    choices = dict(_PROPERTIES[name])
    if halves:
        choices["half"] = {"bottom": IDENTITY, "top": MIRRORS[2]}
    if hinged:
        choices["hinge"] = {"left": IDENTITY, "right": MIRRORS[0]}
    poses = {}
    for values in itertools.product(*choices.values()):
        pose = IDENTITY
        for key, value in zip(choices, values, strict=True):
            pose = pose.after(choices[key][value])
        poses[values] = pose
    return Orientation(name, {key: tuple(values) for key, values in choices.items()}, poses, _extras(name))


def _extras(name: str | None) -> tuple[Symmetry, ...]:
    if name == "axis":
        return tuple(each for each in s.ALL if each.keeps_z_axis)
    if name == "facing6":
        return tuple(each for each in s.ALL if each.y == s.NORTH)
    if name == "rotation24":
        return IDENTITY, MIRRORS[0]
    if name is None:
        return IDENTITY, MIRRORS[2]
    return IDENTITY, MIRRORS[0], MIRRORS[2], MIRRORS[0].after(MIRRORS[2])
