"""Turns the arguments of `Blocks.add` into one state's definition and faces."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from voxelecs import checks
from voxelecs.blocks import definition as d
from voxelecs.blocks.definition import Block, Boxes
from voxelecs.blocks.face_texture import UNTEXTURED_FACE, FaceTexture, read_faces, shared_face, with_glow
from voxelecs.blocks.shapes import Shape, transformed
from voxelecs.blocks.symmetry import IDENTITY, UP, Symmetry
from voxelecs.blocks.tables import SOURCE_LEVEL

Arguments = dict[str, Any]
Faces = tuple[FaceTexture, ...]
UNTEXTURED: Faces = (UNTEXTURED_FACE,) * 6

# The arguments that can differ between the states of a type, and that `Blocks.redefine` can change.
DEFAULTS: Mapping[str, Any] = {
    **dict.fromkeys(("color", "texture", "glow", "shape", "arm", "solid", "height", "family", "collision")),
    "kind": "opaque",
    "light": (0, 0, 0),
    "sway": False,
    "variation": 0.0,
    "climbable": False,
    "friction": 1.0,
    "speed": 1.0,
    "absorb": (0, 0, 0),
    "resistance": None,
    "smooth": False,
}


class Look(NamedTuple):
    """A definition, and what its six faces show."""

    block: Block
    faces: Faces = UNTEXTURED


def read_arguments(name: str, given: Mapping[str, Any], id_of: Callable[[object, str], int]) -> Arguments:
    """Arguments that can be kept: files are read, and nothing refers to what the game may change."""
    read = dict(given)
    for key, value in given.items():
        if key not in DEFAULTS:
            choices = difflib.get_close_matches(str(key), DEFAULTS) or sorted(DEFAULTS)
            raise TypeError(f"{key!r} cannot be set for {name!r} here; try {', '.join(choices)}")
        if value is None:
            continue
        if key == "texture":
            read[key] = tuple(read_faces(value, None, name))
        elif key == "glow":
            read[key] = [face.glow for face in with_glow(UNTEXTURED, value, name)]
        elif key in ("shape", "arm"):
            read[key] = d.checked_shape(value, key)
        elif key == "collision":
            read[key] = d.checked_collision(value)
        elif key == "family":
            read[key] = id_of(value, key)
        elif (
            key in ("color", "light", "absorb") and isinstance(value, Iterable) and not isinstance(value, str)
        ):
            read[key] = tuple(value)
    return read


def make_look(name: str, arguments: Arguments, pose: Symmetry = IDENTITY) -> Look:
    """The look that `read_arguments`' result gives, in a pose."""
    given = {**DEFAULTS, **arguments}
    kind, shape, blended = d.checked_kind(given["kind"], given["shape"])
    if given["sway"] and kind not in ("foliage", "model"):
        raise ValueError(f"sway is for foliage and models, and kind is {kind!r}")
    absorb = d.checked_levels(given["absorb"], "absorb")
    if kind == "opaque" and any(absorb):
        raise ValueError("absorb is for blocks that light passes through, and kind is 'opaque'")
    solid, collision = given["solid"], given["collision"]
    if solid is None:
        solid = collision is not None or (shape.solid if shape else kind != "liquid")
    smooth = checks.flag(given["smooth"], "smooth")
    if smooth and (kind != "opaque" or not solid or collision is not None):
        raise ValueError("smooth is for solid, opaque blocks with neither a shape nor collision boxes")
    shape = shape and transformed(shape, pose)
    block = Block(
        name,
        kind,
        d.checked_color(given["color"], given["kind"], given["texture"] is not None),
        light=d.checked_levels(given["light"], "light"),
        shape=shape,
        solid=checks.flag(solid, "solid"),
        sway=checks.flag(given["sway"], "sway"),
        height=d.checked_height(given["height"], kind),
        variation=checks.number(given["variation"], "variation", 0, 1),
        family=given["family"],
        blended=blended,
        collision=None if collision is None else _collision(collision, shape, pose),
        climbable=checks.flag(given["climbable"], "climbable"),
        friction=checks.number(given["friction"], "friction", 0.001, 1),
        speed=checks.number(given["speed"], "speed", 0.01, 10),
        absorb=absorb,
        resistance=d.checked_resistance(given["resistance"], not solid and kind != "liquid"),
        smooth=smooth,
    )
    faces = given["texture"] or UNTEXTURED
    if "glow" in arguments:
        faces = tuple(map(shared_face, (face.pictures for face in faces), given["glow"] or (None,) * 6))
    # A model's quads carry their texture coordinates with them. A cube has none, so its pictures turn.
    return Look(block, moved_faces(faces, pose, turn_pictures=shape is None))


def moved_faces(faces: Faces, pose: Symmetry, turn_pictures: bool) -> Faces:
    """Each face's texture on the face that a pose takes it to."""
    if pose == IDENTITY:
        return faces
    moved = {
        pose.face(face): texture.transformed(*pose.picture(face)) if turn_pictures else texture
        for face, texture in enumerate(faces)
    }
    return tuple(moved[face] for face in range(6))


def level_height(source: Block, level: int) -> float:
    """The height of a liquid's surface at a level from 1 to `SOURCE_LEVEL`."""
    return max(source.height * level / SOURCE_LEVEL, 1 / 256)


def waterlogged(block: Block, level: int, liquid: int, source: Block) -> Block:
    """A model that stands in some of a liquid, and so also gives and absorbs that liquid's light."""
    light: Any = tuple(map(max, block.light, source.light))
    absorb: Any = tuple(map(max, block.absorb, source.absorb))
    return dataclasses.replace(
        block, liquid=liquid, height=level_height(source, level), light=light, absorb=absorb
    )


def _collision(given: float | Boxes, shape: Shape | None, pose: Symmetry) -> Boxes:
    """The boxes in a pose. `shape` is in that pose already."""
    if isinstance(given, float):
        corners = np.array([(0, 0, 0, 1, 1, 1)] if shape is None else shape.boxes, np.float32).reshape(
            -1, 2, 3
        )
        corners[:, :, 2] = 0, given
    else:
        corners = np.array(given, np.float32)
        if pose.z != UP:  # only an upright block can reach out of its voxel
            corners = np.minimum(corners[corners[:, 0, 2] < 1], 1)
        corners = np.sort(pose.points(corners), axis=1)
    return tuple(dict.fromkeys(((a, b, c), (x, y, z)) for (a, b, c), (x, y, z) in corners.tolist()))
