"""What a registry may cost a client. The server counts alike, so it knows when it passes a limit."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from typing import Any

from voxelecs.blocks.block_type import CORNER, BlockType
from voxelecs.blocks.catalog import Catalog
from voxelecs.blocks.face_texture import Pictures
from voxelecs.blocks.looks import UNTEXTURED
from voxelecs.blocks.names import text_of
from voxelecs.blocks.shape_algebra import CORNERS
from voxelecs.blocks.shapes import MAX_QUADS
from voxelecs.blocks.symmetry import IDENTITY, Symmetry

MAX_MESSAGE_BYTES = 2**22

# For one type. They bound the time that one message takes.
MAX_NAME = 512  # characters, with a state's properties
MAX_PROPERTIES = 32  # and groups
MAX_VALUES = 1024  # of one property
MAX_LAYERS = 64
MAX_BOXES = 64  # of a shape with its arms, or of a collision
MAX_BUILT_SHAPES = 256  # from arms or corners; `shape_algebra` caches so many
MAX_TYPE_WORK = 2**18  # see `_check_work`
MAX_FACE_PAIRS = 2**12  # distinct textures times distinct glow masks

# For one connection. They bound a client's memory.
MAX_TEXTURE_BYTES = 2**29
MAX_TEXTURES = 2**16
MAX_SHAPES = 2**14
MAX_SHAPE_ROWS = 2**19  # quads and boxes
MAX_ARGUMENTS = 2**18  # sets of arguments, with those of redefinitions
MAX_STATES = 2**20  # states written, with those of redefinitions
MAX_VALUES_IN_ALL = 2**18
MAX_PLACEHOLDERS = 2**13  # a new type compares each of its own with all its values
MAX_GROUP_SETS = 256  # distinct values of `connects`

_TURNED_COPIES = 7  # a picture has eight orientations
_LEAST_PICTURE_BYTES = 256  # what it costs to keep one, however small


def check(amount: int, limit: int, what: str) -> None:
    """Raises `ValueError` if an amount is over its limit."""
    if amount > limit:
        raise ValueError(f"{amount:,} {what} are over the limit of {limit:,}")


class Usage:
    """The totals of one connection. A method raises `ValueError` if what it counts would pass a limit."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._totals: dict[str, int] = {}
        self._faces: set[tuple[Pictures, Pictures | None]] = set()
        self._turned: set[tuple[Pictures, Pictures | None]] = set()
        self._groups: set[frozenset[str]] = set()

    def add_texture(self, sizes: Collection[int]) -> None:
        """Counts an image or a sequence, given the bytes of each of its pictures."""
        self._add(1, MAX_TEXTURES, "textures")
        self._add_pixels(sizes, 1)

    def add_shape(self, rows: int) -> None:
        self._add(1, MAX_SHAPES, "shapes")
        self._add(rows, MAX_SHAPE_ROWS, "quads and boxes")

    def add_placeholder(self) -> None:
        self._add(1, MAX_PLACEHOLDERS, "placeholders")

    def add_definition(self, kind: BlockType) -> None:
        """Counts what it takes to keep a type's layers."""
        self._add(sum(len(layer.arguments) for layer in kind.layers), MAX_ARGUMENTS, "sets of arguments")
        if kind.has_states:
            self._add(sum(map(len, kind.properties.values())), MAX_VALUES_IN_ALL, "values of properties")
            longest = {
                key: max(values, key=lambda value: len(text_of(value)))
                for key, values in kind.properties.items()
            }
            check(len(kind.name_of(longest)), MAX_NAME, "characters in a state's name")
        if kind.groups:
            check(len(self._groups | {kind.groups}), MAX_GROUP_SETS, "different values of connects")
            self._groups.add(kind.groups)
        _check_work(kind, 1)

    def add_states(self, kind: BlockType, extras: Collection[Symmetry]) -> None:
        """Counts what it takes to work out and write a type's states, once for each of `extras`."""
        self._add(kind.count * len(extras), MAX_STATES, "states written")
        if len(extras) > 1:
            _check_work(kind, len(extras))
        # The tables may pass these by one type, which `_check_work` keeps well within 16-bit indices.
        shapes, rows = self._catalog.builder.shape_counts
        check(shapes, MAX_SHAPES, "shapes with their turns")
        check(rows, MAX_SHAPE_ROWS, "quads and boxes with their turns")
        is_turned = len(kind.orientation.poses) > 1 or any(extra != IDENTITY for extra in extras)
        for face in _possible_faces(kind):
            if face not in self._faces:
                self._add(1, MAX_TEXTURES, "pairs of a texture and a mask")
                self._faces.add(face)
            if is_turned and face not in self._turned:
                sizes = [image.nbytes for pictures in face if pictures for image in pictures.images]
                self._add_pixels(sizes, _TURNED_COPIES)
                self._turned.add(face)

    def _add_pixels(self, sizes: Collection[int], copies: int) -> None:
        size = copies * sum(max(each, _LEAST_PICTURE_BYTES) for each in sizes)
        self._add(size, MAX_TEXTURE_BYTES, "bytes of textures")

    def _add(self, amount: int, limit: int, what: str) -> None:
        total = self._totals.get(what, 0) + amount
        check(total, limit, what)
        self._totals[what] = total


def _given(kind: BlockType, key: str, unless_by: str | None = None) -> list[Any]:
    """Every value but None that a type's layers give to an argument."""
    layers = (layer.arguments.values() for layer in kind.layers if unless_by not in layer.keys)
    return [each[key] for layer in layers for each in layer if each.get(key) is not None]


def _possible_faces(kind: BlockType) -> Iterator[tuple[Pictures, Pictures | None]]:
    """Each texture and mask that a state could have on one face."""
    textures, glows = {UNTEXTURED, *_given(kind, "texture")}, set(map(tuple, _given(kind, "glow")))
    if len(textures) == 1 and not glows:
        return
    check((len(textures) - 1) * len(glows), MAX_FACE_PAIRS, "textures times glow masks of one type")
    for faces in textures:
        yield from ((face.pictures, face.glow) for face in faces)
        for masks in glows:
            yield from zip((face.pictures for face in faces), masks, strict=True)


def _check_work(kind: BlockType, extras: int) -> None:
    """Estimates from above what a type's states take to work out, without doing so.

    The unit is one state, quad or box, or one pair of boxes where shapes are joined: 10 to 100 microseconds.
    """
    shapes, arms, collisions = (set(_given(kind, key)) for key in ("shape", "arm", "collision"))
    states, poses = kind.count * extras, len(kind.orientation.poses) * extras
    work = states * (1 + len(kind.layers) // 8)
    if shapes or arms or collisions:
        forms = [(len(shape.quads), len(shape.boxes)) for shape in shapes]
        built = list(itertools.islice(_built_shapes(kind, forms, arms), MAX_BUILT_SHAPES + 1))
        check(len(built), MAX_BUILT_SHAPES, "shapes built from arms or corners")
        forms += [(quads, boxes) for quads, boxes, _ in built]
        most_boxes = max((boxes for _, boxes in forms), default=1)
        check(most_boxes, MAX_BOXES, "boxes in a shape with its arms or its corner")
        distinct = min(states, max(len(forms), 1) * poses)
        work += distinct * (most_boxes + max((quads for quads, _ in forms), default=0))
        work += sum(cost for _, _, cost in built)
        if collisions:
            work += states * max(most_boxes if isinstance(one, float) else len(one) for one in collisions)
        check(distinct + min(states, distinct * len(collisions)), MAX_SHAPES, "shapes of one type")
    check(work, MAX_TYPE_WORK, "states, quads and boxes of one type")


def _built_shapes(
    kind: BlockType, forms: list[tuple[int, int]], arms: Collection[Any]
) -> Iterator[tuple[int, int, int]]:
    """The most quads, boxes and work of each shape that arms or corners could make."""
    for arm, (_, boxes), sides in itertools.product(arms, forms or [(0, 0)], range(16)):
        count = boxes + sides.bit_count() * len(arm.boxes)
        yield MAX_QUADS, count, count**2
    if kind.corners:
        for shape, _ in itertools.product(set(_given(kind, "shape", CORNER)), CORNERS[1:]):
            count = len(shape.boxes)
            yield min(24 * count**2, MAX_QUADS), count, 16 * count**3
