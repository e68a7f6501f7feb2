"""Converts a `BlockType` to the structures of `messages`, and back."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from msgspec import UNSET
from msgspec.structs import asdict, replace

from voxelecs.blocks.block_type import BlockType, Layer, declared_type, plain_type
from voxelecs.blocks.definition import checked_collision, css_color
from voxelecs.blocks.face_texture import Pictures, shared_face
from voxelecs.blocks.shapes import Shape
from voxelecs.features.net.blocks.messages import Arguments, Declaration, Definition

FLOATS = np.dtype("<f4")


class Numbering(Protocol):
    """The sender's numbers for what arguments refer to."""

    def of_texture(self, pictures: Pictures) -> int: ...

    def of_shape(self, shape: Shape) -> int: ...


class Lookup(Protocol):
    """What the sender's numbers mean to the receiver. Each raises `ValueError` for an unknown one."""

    def texture(self, number: int) -> Pictures: ...

    def shape(self, number: int) -> Shape: ...

    def block(self, number: int) -> int: ...


def declaration_of(kind: BlockType) -> Declaration:
    if kind.imported:
        return Declaration(kind.name, waterlogs=kind.liquid, imported=True)
    if not kind.has_states:
        return Declaration(kind.name, turns=bool(kind.properties))
    posed = kind.orientation.properties
    bare = Declaration(
        kind.name,
        orientation=kind.orientation.name,
        halves="half" in posed,
        hinged="hinge" in posed,
        mounted=kind.mounted,
        connects=tuple(sorted(kind.groups)),
        corners=kind.corners,
        extends=kind.extends,
        waterlogs=kind.liquid,
    )
    built_in = _declared(bare).properties
    own = {key: values for key, values in kind.properties.items() if key not in built_in}
    return replace(bare, states=own)


def type_of(definition: Definition, lookup: Lookup) -> BlockType:
    """Raises `ValueError` or `TypeError` if it is not valid. Values are checked later, by `looks`."""
    kind, layers, rest = _declared(definition.declaration), [], iter(definition.arguments)
    for keys in definition.layers:
        if len(set(keys)) < len(keys) or not set(keys) <= (
            kind.properties.keys() if kind.has_states else set()
        ):
            raise ValueError(f"a layer depends on {keys}, which are not distinct properties of the type")
        entries = {}
        for values in kind.combinations(keys):
            if (arguments := next(rest, None)) is None:
                raise ValueError("the layers have too few sets of arguments")
            entries[tuple(values.values())] = read_arguments(arguments, lookup)
        layers.append(Layer(keys, entries))
    if next(rest, None) is not None:
        raise ValueError("the layers have too many sets of arguments")
    return dataclasses.replace(kind, layers=tuple(layers))


def written_arguments(arguments: Mapping[str, Any], numbers: Numbering) -> Arguments:
    def faces(textures: Sequence[Pictures | None]) -> tuple[int | None, ...]:
        return tuple(None if each is None else numbers.of_texture(each) for each in textures)

    fields = dict(arguments)
    for key, value in arguments.items():
        if value is None:
            continue
        if key == "texture":
            fields[key] = faces([face.pictures for face in value])
            if any(face.glow for face in value):
                fields["texture_glow"] = faces([face.glow for face in value])
        elif key == "glow":
            fields[key] = faces(value)
        elif key in ("shape", "arm"):
            fields[key] = numbers.of_shape(value)
        else:
            fields[key] = _WRITERS.get(key, float)(value)
    return Arguments(**fields)


def read_arguments(arguments: Arguments, lookup: Lookup) -> dict[str, Any]:
    def faces(numbers: Sequence[int | None]) -> list[Pictures | None]:
        return [None if each is None else lookup.texture(each) for each in numbers]

    given = {key: value for key, value in asdict(arguments).items() if value is not UNSET}
    masks = faces(given.pop("texture_glow", (None,) * 6))
    for key, value in given.items():
        if value is None:
            continue
        if key == "texture":
            if None in value:
                raise ValueError("every face needs a texture")
            given[key] = tuple(map(shared_face, map(lookup.texture, value), masks))
        elif key == "glow":
            given[key] = faces(value)
        elif key in ("shape", "arm"):
            given[key] = lookup.shape(value)
        elif key == "family":
            given[key] = lookup.block(value)
        elif key == "color" and isinstance(value, bytes):
            given[key] = tuple(channel / 255 for channel in value)
        elif key == "collision":
            given[key] = checked_collision(floats(value, 2, 3) if isinstance(value, bytes) else value)
    return given


def floats(data: bytes, *row: int) -> np.ndarray[Any, Any]:
    """Rows of numbers from 0 to 2. Anything else raises `ValueError`, before numpy could warn of it."""
    bits = np.frombuffer(data, "<u4")
    if bits.max(initial=0) > np.float32(2).view(np.uint32):
        raise ValueError("a coordinate is out of range")
    return bits.view(FLOATS).reshape(-1, *row)


def _declared(given: Declaration) -> BlockType:
    if given.imported:
        from voxelecs.blocks.imported.names import split

        return dataclasses.replace(
            plain_type(given.name, False), liquid=given.waterlogs, imported=split(given.name)[0]
        )
    kind = declared_type(
        given.name,
        given.states,
        given.orientation,
        given.halves,
        given.hinged,
        given.connects,
        given.corners,
        given.extends,
        given.waterlogs,
        given.mounted,
    )
    if kind is not None and given.turns:
        raise ValueError("turns is for a block with no states")
    return kind or plain_type(given.name, given.turns)


def _color(color: Any) -> tuple[float, ...] | bytes:
    channels = tuple(map(float, css_color(color) if isinstance(color, str) else color))
    rounded = [round(channel * 255) for channel in channels]
    return bytes(rounded) if tuple(each / 255 for each in rounded) == channels else channels


def _levels(levels: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, levels if isinstance(levels, tuple) else (levels,) * 3))


def _collision(collision: Any) -> float | bytes:
    """`abs` drops the sign of -0.0, which `floats` refuses."""
    return collision if isinstance(collision, float) else np.abs(np.array(collision, FLOATS)).tobytes()


# The arguments that are not here, and refer to nothing, are floats.
_WRITERS: Mapping[str, Callable[[Any], Any]] = {
    "color": _color,
    "collision": _collision,
    "family": int,
    "kind": str,
    **dict.fromkeys(("light", "absorb"), _levels),
    **dict.fromkeys(("solid", "sway", "climbable", "smooth"), bool),
}
