"""`BlockType`: what one call of `Blocks.add` describes. It knows its states' names and looks, but no ids."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from voxelecs import checks
from voxelecs.blocks import symmetry as s
from voxelecs.blocks.looks import Arguments, Look, make_look
from voxelecs.blocks.names import TURN_SUFFIXES, text_of
from voxelecs.blocks.orientation import DIRECTIONS, ORIENTATIONS, TURN, Orientation, Value, orientation_of
from voxelecs.blocks.shape_algebra import CORNERS, cornered, joined
from voxelecs.blocks.symmetry import IDENTITY, Symmetry
from voxelecs.blocks.tables import SOURCE_LEVEL
from voxelecs.checks import Voxel

Values = Mapping[str, Value]  # by property
Properties = Mapping[str, tuple[Value, ...]]

SIDES = DIRECTIONS[:4]  # the properties of a block that connects, by face
CORNER, PART, WATER = "corner", "part", "water"
# For each way in which a block can extend: its two parts, and the step from the first to the second.
EXTENSIONS: Mapping[str, tuple[tuple[str, str], Voxel]] = {
    "up": (("lower", "upper"), (0, 0, 1)),
    "back": (("front", "back"), (0, 1, 0)),
    "right": (("left", "right"), (1, 0, 0)),
}

ARM_TURNS = {"north": 0, "west": 1, "south": 2, "east": 3}  # quarter turns from the north
_OTHER_HAND = dict(
    zip(CORNERS, ("straight", "inner_right", "inner_left", "outer_right", "outer_left"), strict=True)
)
_WORD = re.compile(r"[^\s\[\],=@]+")


class State(NamedTuple):
    """One id's place in its type.

    Attributes:
        type: The type's name.
        values: A value for each property.
        extra: A turn or mirror that the type's properties cannot express, applied before its pose.
    """

    type: str
    values: Values
    extra: Symmetry = IDENTITY


class Layer(NamedTuple):
    """Arguments for each combination of the values of some properties."""

    keys: tuple[str, ...]
    arguments: Mapping[tuple[Value, ...], Arguments]


@dataclass(frozen=True, slots=True, eq=False)
class BlockType:
    """Immutable. A plain block is a type with no properties, or with the hidden one `TURN`.

    Attributes:
        properties: The values of each, in alphabetical order of their names.
        layers: The arguments. Later layers override earlier ones.
        has_states: Whether it is more than a plain block.
        groups: The names under which it connects.
        extends: A key of `EXTENSIONS`, for a block of two voxels.
        liquid: The name of the liquid in which it can stand.
        mounted: Whether it is placed with its back to the surface that was clicked.
        imported: For one state of a type from a Minecraft or Luanti file, that type's name.
        mirrors: The results of `mirroring.image_of`, which depend on nothing else.
    """

    name: str
    orientation: Orientation
    properties: Properties
    layers: tuple[Layer, ...] = ()
    has_states: bool = False
    groups: frozenset[str] = frozenset()
    corners: bool = False
    extends: str | None = None
    liquid: str | None = None
    mounted: bool = False
    imported: str | None = None
    mirrors: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def count(self) -> int:
        """How many states it has, without extras."""
        return math.prod(map(len, self.properties.values()))

    @property
    def has_sides(self) -> bool:
        """Whether it has the properties `SIDES`, which follow its neighbours."""
        return bool(self.groups) and self.orientation.name is None

    @property
    def defaults(self) -> dict[str, Value]:
        return {key: values[0] for key, values in self.properties.items()}

    def combinations(self, keys: Iterable[str] | None = None) -> Iterator[dict[str, Value]]:
        """Every combination of the values of these properties, or of all. The defaults come first."""
        keys = tuple(self.properties if keys is None else keys)
        for values in itertools.product(*(self.properties[key] for key in keys)):
            yield dict(zip(keys, values, strict=True))

    def name_of(self, values: Values, extra: Symmetry = IDENTITY) -> str:
        if not self.has_states:
            return self.name + TURN_SUFFIXES[int(values.get(TURN, 0))] + extra.suffix
        pairs = ",".join(f"{key}={text_of(values[key])}" for key in self.properties)
        return f"{self.name}[{pairs}]{extra.suffix}"

    def checked(self, given: Mapping[str, object]) -> dict[str, Value]:
        """The values that are given, perhaps as text. Raises `ValueError` for any that the type lacks."""
        values = {}
        for key, value in given.items():
            if not self.has_states or key not in self.properties:
                has = ", ".join(self.properties) if self.has_states else "none"
                raise ValueError(f"block {self.name!r} has no property {key!r}; it has {has}")
            if (found := self._find(key, value)) is None:
                choices = ", ".join(map(repr, self.properties[key][:32]))
                raise ValueError(f"{key} of block {self.name!r} must be one of {choices}, not {value!r}")
            values[key] = found
        return values

    def nearest(self, texts: Mapping[str, str]) -> dict[str, Value]:
        """The defaults, with those of another type's values that this one has too."""
        found = {key: self._find(key, text) for key, text in texts.items()}
        return self.defaults | {key: value for key, value in found.items() if value is not None}

    def _find(self, key: str, value: object) -> Value | None:
        """The property's value that has the same text as `value`, if there is one."""
        text = text_of(value.item() if isinstance(value, np.generic) else value)
        return next(
            (each for each in self.properties.get(key, ()) if text in (text_of(each), str(each))), None
        )

    def pose(self, values: Values, extra: Symmetry = IDENTITY) -> Symmetry:
        return self.orientation.poses[tuple(values[key] for key in self.orientation.properties)].after(extra)

    def with_layer(self, layer: Layer) -> BlockType:
        """The type with more arguments. Those that they override in every state are dropped."""
        everywhere = set.intersection(*map(set, layer.arguments.values()))
        kept = []
        for keys, old in self.layers:
            rest = {at: {k: v for k, v in each.items() if k not in everywhere} for at, each in old.items()}
            if any(rest.values()):
                kept.append(Layer(keys, rest))
        return dataclasses.replace(self, layers=(*kept, layer))

    def with_variant(self, variant: object, read: Callable[[Mapping[str, Any]], Arguments]) -> BlockType:
        """The type with what a game's function returns for all values of the properties that it names."""
        if not callable(variant):
            raise TypeError(f"variant must be a function of properties, not {variant!r}")
        if not self.has_states:
            raise ValueError(f"variant needs states, and block {self.name!r} has none")
        keys, arguments = self._properties_named_by(variant), {}
        for values in self.combinations(keys):
            given = variant(**values)
            if not isinstance(given, Mapping | None):
                raise TypeError(f"variant must return a dict of arguments, not {given!r}")
            arguments[tuple(values.values())] = read(given or {})
        return self.with_layer(Layer(keys, arguments))

    def look(self, values: Values, extra: Symmetry = IDENTITY) -> Look:
        """A state's look, without the liquid that it may stand in."""
        name, pose = self.name_of(values, extra), self.pose(values, extra)
        block, faces = make_look(name, self.shaped_arguments(values, extra), pose)
        if self.liquid is not None and block.shape is None:
            raise ValueError(f"waterlogs is for models, and {name!r} has no shape")
        step = self.other_part(values, pose)
        return Look(block if step is None else dataclasses.replace(block, other_part=step), faces)

    def other_part(self, values: Values, pose: Symmetry) -> Voxel | None:
        """The step to the other voxel, if it has two."""
        if self.extends is None:
            return None
        (first, _), (x, y, z) = EXTENSIONS[self.extends]
        return pose.step((x, y, z) if values[PART] == first else (-x, -y, -z))

    def looks(self, extra: Symmetry = IDENTITY) -> list[tuple[State, Look]]:
        """Every state with this extra. The levels of water share one look, unless a variant names them."""
        is_shared = self.liquid is not None and not any(WATER in layer.keys for layer in self.layers)
        dry: dict[tuple[Value, ...], Look] = {}
        found = []
        for values in self.combinations():
            key = tuple((values | {WATER: 0} if is_shared else values).values())
            if key in dry:
                look = Look(
                    dataclasses.replace(dry[key].block, name=self.name_of(values, extra)), dry[key].faces
                )
            else:
                look = dry[key] = self.look(values, extra)
            found.append((State(self.name, values, extra), look))
        return found

    def moved_values(self, values: Values, symmetry: Symmetry) -> dict[str, Value]:
        """The values with those that follow the neighbours turned or mirrored. The pose's are left."""
        moved = dict(values)
        if self.has_sides:
            moved |= {SIDES[symmetry.face(face)]: values[side] for face, side in enumerate(SIDES)}
        if self.corners and symmetry.is_mirror != (symmetry.z == s.DOWN):
            moved[CORNER] = _OTHER_HAND[str(values[CORNER])]
        return moved

    def shaped_arguments(self, values: Values, extra: Symmetry = IDENTITY) -> Arguments:
        """A state's arguments before it is posed, with its arms or its corner in the shape."""
        if self.corners and extra.x == s.WEST:  # left and right are as they lie in the world
            values = {**values, CORNER: _OTHER_HAND[str(values[CORNER])]}
        arguments: Arguments = {}
        needs_corner = self.corners
        for keys, layer in self.layers:
            arguments |= (given := layer[tuple(values[key] for key in keys)])
            if "shape" in given:
                needs_corner = self.corners and CORNER not in keys
        shape, arm = arguments.get("shape"), arguments.pop("arm", None)
        if arm is not None:
            if not self.has_sides:
                raise ValueError("arm is for a block that connects and has no orientation")
            parts = [shape, *(arm.turned(turn) for side, turn in ARM_TURNS.items() if values[side])]
            if not any(parts):
                raise ValueError("arm needs a shape too, for when the block stands alone")
            shape = joined(*filter(None, parts))
        if needs_corner:
            if shape is None or not shape.is_carved:
                raise ValueError("corners needs a shape made of boxes, or a variant that gives each corner's")
            shape = cornered(shape, str(values[CORNER]))
        return arguments | {"shape": shape}

    def _properties_named_by(self, variant: Callable[..., object]) -> tuple[str, ...]:
        parameters = inspect.signature(variant).parameters
        for name, each in parameters.items():
            is_needed = each.default is each.empty and each.kind not in (
                each.VAR_KEYWORD,
                each.VAR_POSITIONAL,
            )
            if is_needed and name not in self.properties:
                raise TypeError(
                    f"variant takes {name!r}, and block {self.name!r} has only {', '.join(self.properties)}"
                )
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
        return tuple(key for key in self.properties if takes_all or key in parameters)


def plain_type(name: str, turns: bool) -> BlockType:
    orientation = orientation_of(TURN if turns else None)
    return BlockType(name, orientation, orientation.properties)


def declared_type(
    name: str,
    states: object,
    orientation: object,
    halves: object,
    hinged: object,
    connects: object,
    corners: object,
    extends: object,
    liquid: str | None,
    mounted: object,
) -> BlockType | None:
    """The type, with no arguments yet, that these of `Blocks.add` declare; None if it has no properties."""
    if orientation is not None and (not isinstance(orientation, str) or orientation not in ORIENTATIONS):
        raise ValueError(f"orientation must be one of {', '.join(ORIENTATIONS)}, not {orientation!r}")
    if extends is not None and (not isinstance(extends, str) or extends not in EXTENSIONS):
        raise ValueError(f"extends must be one of {', '.join(EXTENSIONS)}, not {extends!r}")
    poses = orientation_of(orientation, checks.flag(halves, "halves"), checks.flag(hinged, "hinged"))
    groups, corners, mounted = (
        _groups(connects),
        checks.flag(corners, "corners"),
        checks.flag(mounted, "mounted"),
    )
    if corners and (orientation != "facing4" or hinged or groups):
        raise ValueError("corners needs orientation 'facing4', and goes with neither hinged nor connects")
    if mounted and orientation not in ("facing4", "facing6", "rotation24"):
        raise ValueError("mounted needs an orientation with a front: facing4, facing6 or rotation24")
    if extends and (liquid or corners or (groups and not orientation)):
        raise ValueError("a block that extends cannot have waterlogs, corners or arms")
    built_in: dict[str, tuple[Value, ...]] = dict(poses.properties)
    if groups and orientation is None:
        built_in |= dict.fromkeys(SIDES, (False, True))
    if corners:
        built_in[CORNER] = CORNERS
    if extends:
        built_in[PART] = EXTENSIONS[extends][0]
    if liquid:
        built_in[WATER] = tuple(range(SOURCE_LEVEL + 1))
    own = _checked_states(states)
    if taken := sorted(own.keys() & built_in.keys()):
        raise ValueError(f"states cannot have {taken[0]!r}, since the other arguments give that property")
    if not (own or built_in):
        return None
    if any(mark in name for mark in "[]@"):
        raise ValueError(f"name of a block with states cannot hold [, ] or @, and is {name!r}")
    if mounted and "up" in built_in["facing"]:  # by default it stands on the floor
        built_in["facing"] = tuple(dict.fromkeys(("up", *built_in["facing"])))
    properties = dict(sorted((own | built_in).items()))
    return BlockType(name, poses, properties, (), True, groups, corners, extends, liquid, mounted)


def _groups(connects: object) -> frozenset[str]:
    names = [] if connects is None else connects if isinstance(connects, list | tuple | set) else [connects]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"connects must be the name of a group, or a list of them, not {connects!r}")
    return frozenset(map(str, names))


def _checked_states(states: object) -> dict[str, tuple[Value, ...]]:
    if not isinstance(states, Mapping | None):
        raise TypeError(f"states must map each property's name to its values, not {states!r}")
    checked = {}
    for key, given in (states or {}).items():
        if not (isinstance(key, str) and key.isidentifier()):
            raise ValueError(f"states: a property's name must be a Python identifier, not {key!r}")
        if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
            raise TypeError(f"states: {key} needs a list of its values, not {given!r}")
        # One more than a registry can hold is enough to be refused, and ends an endless iterator.
        values = [v.item() if isinstance(v, np.generic) else v for v in itertools.islice(given, 2**16 + 1)]
        for value in values:
            if type(value) not in (bool, int, str) or not _WORD.fullmatch(text_of(value)):
                raise ValueError(
                    f"states: a value of {key} must be a bool, an int or one word, not {value!r}"
                )
        if not values or not len(values) == len(set(values)) == len(set(map(text_of, values))):
            raise ValueError(f"states: {key} needs one or more values that all differ, not {given!r}")
        checked[key] = tuple(values)
    return checked
