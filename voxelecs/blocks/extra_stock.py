"""The stock blocks that come only through `Blocks.ensure`. Each is described facing south (-y)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from voxelecs.blocks import extra_textures as paint
from voxelecs.blocks import stock, textures
from voxelecs.blocks.looks import Arguments
from voxelecs.blocks.shapes import Shape, transformed
from voxelecs.blocks.symmetry import EAST, SOUTH, UP, Symmetry

_Box = tuple[int, int, int, int, int, int]


def _boxes(*boxes: _Box) -> Shape:
    """Each is its low and its high corner, in sixteenths of a voxel."""
    return Shape.from_boxes(np.reshape(boxes, (-1, 2, 3)) / 16)


def _and_mirrored(*boxes: _Box) -> Shape:
    return _boxes(*boxes, *((16 - x1, y0, z0, 16 - x0, y1, z1) for x0, y0, z0, x1, y1, z1 in boxes))


def _door(open: bool, part: str) -> Arguments:
    leaf = paint.door(part)
    front, back = ("+x", "-x") if open else ("-y", "+y")
    return {
        "shape": _boxes((0, 0, 0, 3, 16, 16) if open else (0, 0, 0, 16, 3, 16)),
        "texture": {"all": paint.timber(), front: leaf, back: leaf[:, ::-1]},
    }


def _trapdoor(open: bool) -> Arguments:
    return {
        "shape": _boxes((0, 13, 0, 16, 16, 16) if open else (0, 0, 0, 16, 16, 3)),
        "texture": {"all": paint.timber()}
        | dict.fromkeys(("+y", "-y") if open else ("+z", "-z"), paint.trapdoor()),
    }


def _gate(open: bool) -> Arguments:
    post = 0, 7, 5, 2, 9, 16
    if open:
        leaf = (0, 9, 6, 2, 15, 9), (0, 9, 12, 2, 15, 15), (0, 13, 9, 2, 15, 12)
        return {"shape": _and_mirrored(post, *leaf), "solid": False}
    leaf = (2, 7, 6, 8, 9, 9), (2, 7, 12, 8, 9, 15), (6, 7, 9, 8, 9, 12)
    return {"shape": _and_mirrored(post, *leaf), "collision": 1.5}


def _wall(north: bool, east: bool, south: bool, west: bool) -> Arguments:
    """A straight run has no post."""
    if north == south != east == west:
        return {"shape": _boxes((5, 4, 0, 11, 12, 14) if north else (4, 5, 0, 12, 11, 14))}
    return {"shape": _boxes((4, 4, 0, 12, 12, 16))}


def _torch(facing: str) -> Arguments:
    """It points away from the floor or the ceiling, and leans out from a wall."""
    upright = _boxes((7, 7, 0, 9, 9, 10))
    if facing in ("up", "down"):
        return {"shape": transformed(upright, Symmetry(EAST, UP, SOUTH))}
    quads = upright.quads.copy()
    quads[..., 1] += 7 / 16 - 0.4 * quads[..., 2]
    quads[..., 2] += 3 / 16
    return {"shape": Shape(quads, upright.faces, np.divide([(6, 10, 3, 10, 16, 13)], 16))}


def _furnace(lit: bool) -> Arguments:
    fire = {"light": (13, 10, 6), "glow": {"-y": paint.FURNACE_MOUTH}} if lit else {}
    return {"texture": paint.furnace(lit), **fire}


def _wheat(age: int) -> Arguments:
    cross = Shape.cross()
    box = (2, 2, 0, 14, 14, 3 + 13 * age / 7)  # for rays
    return {
        "texture": paint.wheat(age),
        "shape": Shape(cross.quads, cross.faces, np.divide([box], 16), False),
    }


def _trunk(log: str) -> Callable[[], Arguments]:
    return lambda: stock.PLAIN[log]() | {"orientation": "axis"}


_OPENS = {"orientation": "facing4", "states": {"open": (False, True)}}

EXTRA: dict[str, Callable[[], Arguments]] = {
    "door": lambda: dict(_OPENS, variant=_door, hinged=True, extends="up"),
    "trapdoor": lambda: dict(_OPENS, variant=_trapdoor, halves=True, waterlogs=True),
    "gate": lambda: dict(
        _OPENS, variant=_gate, texture=paint.timber(), connects=("fence", "wall"), waterlogs=True
    ),
    "fence": lambda: {
        "texture": paint.timber(),
        "shape": _boxes((6, 6, 0, 10, 10, 16)),
        "arm": _boxes((7, 10, 6, 9, 16, 9), (7, 10, 12, 9, 16, 15)),
        "connects": "fence",
        "collision": 1.5,
        "waterlogs": True,
    },
    "wall": lambda: (
        stock.PLAIN["cobblestone"]()
        | {
            "variant": _wall,
            "arm": _boxes((5, 12, 0, 11, 16, 14)),
            "connects": ("wall", "pane"),
            "collision": 1.5,
            "waterlogs": True,
        }
    ),
    "pane": lambda: {
        "texture": textures.glass(),
        "kind": "transparent",
        "shape": _boxes((7, 7, 0, 9, 9, 16)),
        "arm": _boxes((7, 9, 0, 9, 16, 16)),
        "connects": "pane",
        "waterlogs": True,
    },
    "ladder": lambda: {
        "texture": paint.timber(),
        "shape": _boxes(
            (2, 14, 0, 4, 16, 16),
            (12, 14, 0, 14, 16, 16),
            *((4, 14, z, 12, 15, z + 2) for z in (1, 5, 9, 13)),
        ),
        "orientation": "facing4",
        "mounted": True,
        "solid": False,
        "climbable": True,
        "waterlogs": True,
    },
    "torch": lambda: {
        "texture": paint.torch(),
        "glow": paint.TORCH_FLAME,
        "light": (14, 12, 9),
        "variant": _torch,
        "orientation": "facing6",
        "mounted": True,
        "solid": False,
    },
    "chest": lambda: {
        "texture": paint.chest(),
        "shape": _boxes((1, 1, 0, 15, 15, 14), (7, 0, 7, 9, 1, 11)),
        "orientation": "facing4",
        "waterlogs": True,
    },
    "furnace": lambda: {"states": {"lit": (False, True)}, "variant": _furnace, "orientation": "facing4"},
    "wheat": lambda: {"states": {"age": range(8)}, "variant": _wheat, "sway": True},
    "reeds": lambda: {"texture": paint.reeds(), "shape": "cross", "sway": True, "waterlogs": True},
    "lava": lambda: {"texture": paint.lava(), "kind": "liquid", "light": (15, 10, 5)},
    "plank_slab": lambda: {"texture": paint.boards(), "shape": "slab", "halves": True, "waterlogs": True},
    "plank_stairs": lambda: {
        "texture": paint.boards(),
        "shape": "stairs",
        "orientation": "facing4",
        "halves": True,
        "corners": True,
        "waterlogs": True,
    },
    "trunk": _trunk("log"),
    "birch_trunk": _trunk("birch_log"),
    "pine_trunk": _trunk("pine_log"),
}
