"""The models of the player and the animals, made of coloured boxes. They face +y."""

from __future__ import annotations

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
from panda3d.core import NodePath

from voxelecs import Model, model_node

Box = tuple[int, int, int, int, int, int, str]  # x, y and z from and to, in sixteenths of a voxel; a colour

PINK, SNOUT, WOOL, FACE, HOOF, EYE = "f0a5a2", "d97b80", "f2efe6", "4a4039", "54433c", "1d1a1c"
SKIN, HAIR, SHIRT, JEANS, LEATHER = "e2b088", "5a3a22", "c8483c", "3b5580", "7a5230"


def _both(*boxes: Box) -> list[Box]:
    """Boxes, and their mirror images."""
    return [*boxes, *((-x1, -x0, y0, y1, z0, z1, color) for x0, x1, y0, y1, z0, z1, color in boxes)]


BODIES: dict[str, list[Box]] = {
    "pig": _both(
        *((0, 5, -7, 6, 4, 12, PINK), (0, 4, 4, 11, 6, 14, PINK), (0, 2, 11, 12, 7, 10, SNOUT)),
        *((2, 3, 10, 11, 11, 12, EYE), (2, 5, 6, 8, 13, 15, SNOUT), (0, 1, -8, -7, 9, 11, SNOUT)),
    ),
    "sheep": _both(
        *((0, 6, -7, 6, 6, 14, WOOL), (0, 5, -8, 5, 7, 15, WOOL), (0, 3, 5, 12, 10, 16, FACE)),
        *((0, 3, 4, 10, 15, 18, WOOL), (1, 2, 11, 12, 13, 14, WOOL), (3, 5, 7, 9, 14, 15, FACE)),
    ),
    "player": _both(
        *((0, 4, -2, 2, 11, 21, SHIRT), (0, 4, -2, 2, 11, 12, HOOF), (0, 3, -3, 4, 21, 28, SKIN)),
        *((0, 4, -4, 0, 23, 29, HAIR), (0, 4, -4, 4, 27, 29, HAIR), (1, 2, 3, 4, 24, 25, EYE)),
        *((0, 3, -5, -2, 13, 20, LEATHER), (0, 2, -6, -5, 14, 17, HAIR)),
    ),
}
_LEG: list[Box] = [(-2, 2, -2, 2, -11, 0, JEANS), (-2, 2, -2, 3, -11, -9, HOOF)]
_ARM: list[Box] = [(-1, 2, -2, 1, -9, 1, SKIN), (-1, 2, -2, 1, -4, 1, SHIRT)]
_TROTTER: list[Box] = [(-1, 2, -1, 2, -5, 0, PINK), (-1, 2, -1, 2, -5, -4, HOOF)]
_SHANK: list[Box] = [(-1, 2, -1, 2, -7, 0, FACE)]
_HIPS = ((3, 3, 1), (-4, 3, -1), (3, -6, -1), (-4, -6, 1))
# Each limb's boxes, the joint that it hangs from, and the way that it swings first. An arm comes first.
LIMBS: dict[str, list[tuple[list[Box], tuple[int, int, int], int]]] = {
    "pig": [(_TROTTER, (x, y, 5), way) for x, y, way in _HIPS],
    "sheep": [(_SHANK, (x, y, 7), way) for x, y, way in _HIPS],
    "player": [
        (_ARM, (5, 0, 20), -1),
        (_ARM, (-6, 0, 20), 1),
        (_LEG, (2, 0, 11), 1),
        (_LEG, (-2, 0, 11), -1),
    ],
}


@cache
def _model(boxes: tuple[Box, ...]) -> NodePath[Any]:
    """A later box paints over an earlier one. Each cell is a little lighter or darker."""
    cells = {
        cell: list(bytes.fromhex(color))
        for x0, x1, y0, y1, z0, z1, color in boxes
        for cell in itertools.product(range(x0, x1), range(y0, y1), range(z0, z1))
    }
    shades = np.random.default_rng(0).choice((0.92, 1, 1, 1), (len(cells), 1))
    return model_node(Model(list(cells), (np.array(list(cells.values())) * shades).astype(int)))


class Figure:
    """A model whose limbs swing as it walks. Its feet are at the origin of `node`."""

    def __init__(self, kind: str) -> None:
        self.node: NodePath[Any] = NodePath(kind)
        self.trunk = self.node.attach_new_node("trunk")
        self.trunk.set_scale(1 / 16)
        _model(tuple(BODIES[kind])).copy_to(self.trunk)
        self.limbs, self._phase = [], 0.0
        for boxes, joint, way in LIMBS[kind]:
            hinge = self.trunk.attach_new_node("limb")
            hinge.set_pos(joint)
            _model(tuple(boxes)).copy_to(hinge)
            self.limbs.append((hinge, way))

    def walk(self, velocity: tuple[float, float, float], dt: float) -> None:
        speed = math.hypot(*velocity[:2])
        self._phase += (5 + 1.2 * speed) * dt
        for hinge, way in self.limbs:
            hinge.set_p(way * math.sin(self._phase) * min(20 * speed, 40))
