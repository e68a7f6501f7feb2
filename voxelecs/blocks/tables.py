"""What kernels know about blocks, as flat arrays indexed by block id.

Faces and sides are numbered 0 +x, 1 -x, 2 +y, 3 -y, 4 +z, 5 -z.

A *side mask* has a bit for each of 16 x 16 cells of a cube's side. ``u`` and ``v`` are the two axes
that lie in the side, in ascending order, so opposite sides share one frame. Cell ``(u, v)`` is bit
``(u * 16 + v) % 64`` of word ``u // 4``.
"""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

ID_COUNT = 65536
SOURCE_LEVEL = 8  # of a liquid; levels 1 to 7 flow from it

# Values of `BlockTables.kind`.
AIR = 0
OPAQUE = 1
FOLIAGE = 2
TRANSPARENT = 3
LIQUID = 4
MODEL = 5
KIND_NAMES = ("air", "opaque", "foliage", "transparent", "liquid", "model")

# Bits of `BlockTables.flags`.
IS_OPAQUE = 1  # stops light and hides its neighbours' faces
EMITS = 2
IS_SOLID = 4  # collides
IS_LIQUID = 8
SWAYS = 16
IS_VISIBLE = 32  # anything but air
FILTERS_LIGHT = 64  # it is not opaque, but has `closed` sides or an `absorb`
WATERLOGGED = 128  # a model that stands in a liquid

# Bits of `BlockTables.surface`: what a block is to smooth ground. Air and liquids have none.
SMOOTH = 1  # it is smooth ground; to whatever ignores density it is an opaque, solid cube
RIGID = 2  # the ground's vertices around it lie on its voxel's corners, so the two meet without a gap
PLANT = 4  # it leaves the ground as it is, and stands on the surface

# Columns of `BlockTables.ground`.
FRICTION, SPEED = 0, 1


class BlockTables(NamedTuple):
    """The registry as kernels read it. Safe to read on any thread; never write to it.

    Per-id arrays have 65,536 rows, so any uint16 is a valid index; an unregistered id reads as an
    opaque magenta cube. A row that is in use never changes.

    Attributes:
        kind: ``AIR``, ``OPAQUE`` and so on, by id.
        flags: ``IS_OPAQUE`` and the other bits, by id.
        light: The red, green and blue light given off, 0 to 15, as ``[id, channel]``.
        color: sRGB and alpha as ``[id, face, channel]``; the mean of the texture, if there is one.
        height: The surface of a voxel's liquid above its floor, in 1/256 voxel, by id; 255 if it has none.
        family: Liquids and transparent blocks of one family have no faces between them.
        shape: The index of each id's shape. Shape 0 is the full cube.
        quad_start: Shape ``s`` owns quads ``quad_start[s]`` to ``quad_start[s + 1]``.
        box_start: The same for boxes.
        cover: ``[shape, side]``: the side mask of what the shape hides; empty if it is cut out.
        quads: ``[quad, corner]``: x, y, z in 0..1, then u (rightwards) and v (upwards). Corners run
            counter-clockwise from outside; a triangle repeats its last.
        quad_face: The face whose texture and colour each quad takes.
        quad_side: The side of the cube that each quad lies in, or -1.
        quad_span: The side mask of the cells that each quad touches.
        boxes: Low and high corner of each box. Rays meet those of `shape`, and bodies those of `collision`.
        render_pass: By id: the kind less one, except that a blended model is drawn with transparent blocks.
        liquid: By id: a liquid's own id, the source of the liquid that a model stands in, or 0.
        absorb: The levels of red, green and blue that light loses on entering, beyond the usual one, as
            ``[id, channel]``. Sky light loses the least of the three.
        closed: By id, a bit for each side that a model covers whole, and that light cannot cross.
        collision: By id, the index of the shape whose boxes stop bodies if the block is solid. Only these
            boxes can reach above the voxel, to 1.5.
        climbable: By id.
        ground: ``[id, FRICTION or SPEED]``: how a body that stands on it moves; 1 is ordinary.
        type: By id, the first state of its type; for a block with no states, its own id.
        surface: By id, ``SMOOTH``, ``RIGID``, ``PLANT`` or 0.
    """

    kind: NDArray[np.uint8]
    flags: NDArray[np.uint8]
    light: NDArray[np.uint8]
    color: NDArray[np.uint8]
    height: NDArray[np.uint8]
    family: NDArray[np.uint16]
    shape: NDArray[np.uint16]
    quad_start: NDArray[np.int32]
    box_start: NDArray[np.int32]
    cover: NDArray[np.uint64]
    quads: NDArray[np.float32]
    quad_face: NDArray[np.uint8]
    quad_side: NDArray[np.int8]
    quad_span: NDArray[np.uint64]
    boxes: NDArray[np.float32]
    render_pass: NDArray[np.uint8]
    liquid: NDArray[np.uint16]
    absorb: NDArray[np.uint8]
    closed: NDArray[np.uint8]
    collision: NDArray[np.uint16]
    climbable: NDArray[np.bool_]
    ground: NDArray[np.float32]
    type: NDArray[np.uint16]
    surface: NDArray[np.uint8]


TABLES_TYPE = types.NamedTuple(
    (
        types.uint8[::1],
        types.uint8[::1],
        types.uint8[:, ::1],
        types.uint8[:, :, ::1],
        types.uint8[::1],
        types.uint16[::1],
        types.uint16[::1],
        types.int32[::1],
        types.int32[::1],
        types.uint64[:, :, ::1],
        types.float32[:, :, ::1],
        types.uint8[::1],
        types.int8[::1],
        types.uint64[:, ::1],
        types.float32[:, ::1],
        types.uint8[::1],
        types.uint16[::1],
        types.uint8[:, ::1],
        types.uint8[::1],
        types.uint16[::1],
        types.boolean[::1],
        types.float32[:, ::1],
        types.uint16[::1],
        types.uint8[::1],
    ),
    BlockTables,
)
