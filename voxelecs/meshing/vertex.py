"""The one vertex format of all five render passes.

A vertex takes 16 bytes, little-endian::

    byte  0     2     4     6       8     9     10    11    12      13      14  15
         | x   | y   | z   | block | sky | red | grn | blu | flags | shade | u | v |
          u16, in 1/256 voxel       u8, 17 for each level                   u8, in 1/240

    flags bit   7       6      5      4        3        2 1 0
              | MODEL | WAVE | SWAY | HIGH_V | HIGH_U | face |

    shade bit   7 6        5 4        3 2        1 0
              | normal z | normal y | normal x | AO       |

``face`` is 0 +x, 1 -x, 2 +y, 3 -y, 4 +z, 5 -z; with ``block`` it selects the colour and the texture.
``AO`` is the ambient occlusion level (``OPENNESS_MASK``): from 0, darkest, in a corner to 3 in the open. Each
normal field holds its component plus one, so the normal is the nearest of 26 directions and needs
normalising.

A quad is four vertices, counter-clockwise from outside, and always the triangles 0 1 2 and 0 2 3: the mesher
picks the other diagonal by rotating the corners.
"""

from __future__ import annotations

import enum
from typing import Final

import numpy as np


class RenderPass(enum.IntEnum):
    """The groups of quads in a mesh, in the order in which they are stored.

    Foliage and liquid faces are stored once and must be drawn two-sided. Model quads are one-sided.
    """

    OPAQUE = 0
    FOLIAGE = 1
    TRANSPARENT = 2
    LIQUID = 3
    MODEL = 4


PASS_COUNT: Final = len(RenderPass)

VERTEX: Final = np.dtype(
    [
        ("position", "<u2", 3),
        ("block", "<u2"),
        ("light", "u1", 4),
        ("flags", "u1"),
        ("shade", "u1"),
        ("uv", "u1", 2),
    ]
)
QUAD_INDICES: Final = (0, 1, 2, 0, 2, 3)

POSITION_UNIT: Final = 256
LIGHT_UNIT: Final = 17
# 240 and not 255, so that halves, thirds and sixteenths of a texture are exact.
UV_UNIT: Final = 240
# On a liquid's quad, ``uv`` is two signed bytes: how fast its texture moves rightwards and upwards (on a top,
# along +x and +y), in 1/64 voxel a second.
VELOCITY_UNIT: Final = 64
FLOW_SPEED: Final = 64  # down a slope
FALL_SPEED: Final = 120

FACE_MASK: Final = 7
# Set at the quad's high end along FACE_AXES[face][0] and [1]. A shader that pushes each corner outwards by a
# fraction of a pixel closes the pinholes at T-junctions. Never set on model vertices.
HIGH_U: Final = 8
HIGH_V: Final = 16
# The vertex may move in the wind, by any function of position: such faces are never merged. A model's
# vertices on the floor of their voxel do not have it.
SWAY: Final = 32
# The vertex lies on a liquid's lowered surface. Surfaces are merged, so move all such vertices alike.
WAVE: Final = 64
# ``uv`` holds the texture coordinates. Without this bit the texture tiles by position.
MODEL: Final = 128

OPENNESS_MASK: Final = 3
NORMAL_SHIFT: Final = 2

FACE_NORMALS: Final = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))
# The two axes (u, v) that a face spans, in ascending order.
FACE_AXES: Final = ((1, 2), (1, 2), (0, 2), (0, 2), (0, 1), (0, 1))

# How bright each ambient occlusion level and each step of light are, where colours are baked without a
# shader.
OPENNESS_BRIGHTNESS: Final = (0.5, 0.68, 0.84, 1.0)
LIGHT_FALLOFF: Final = 0.82
