"""The messages that rebuild a registry of blocks. docs/protocol.md specifies them.

Textures and shapes are each numbered from 0 in the order in which they are completed. Block ids are the
server's. No list of structures holds another, so a message decodes to a small multiple of its size.
"""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

from voxelecs.blocks.face_texture import MAX_PICTURES
from voxelecs.blocks.images import MAX_SIDE
from voxelecs.blocks.shapes import MAX_QUADS
from voxelecs.blocks.tables import ID_COUNT
from voxelecs.features.net.blocks import limits
from voxelecs.features.net.wire import Message, Text

BATCH_SIZE = 8  # plain blocks in a message: more would save few bytes, and lengthen a client's step
PART_BYTES = 2**15  # of pixels in a message: about half a millisecond of compression

BlockId = Annotated[int, Meta(ge=1, lt=ID_COUNT)]
Ids = Annotated[tuple[BlockId, ...], Meta(max_length=ID_COUNT)]
Index = Annotated[int, Meta(ge=0, lt=2**31)]  # of a texture or a shape
Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME)]
Names = Annotated[tuple[Name, ...], Meta(max_length=limits.MAX_PROPERTIES)]
Values = Annotated[tuple[bool | int | Name, ...], Meta(max_length=limits.MAX_VALUES)]
Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
Seconds = Annotated[float, Meta(ge=0.01, le=2**32)]
Faces = Annotated[tuple[Index | None, ...], Meta(min_length=6, max_length=6)]
Color = Annotated[tuple[float, ...], Meta(max_length=4)]
Levels = tuple[int, int, int]
Boxes = Annotated[bytes, Meta(max_length=24 * limits.MAX_BOXES)]  # little-endian float32: [box, 6]


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A map of those arguments of `Blocks.add` that a layer sets. None brings back the default.

    Attributes:
        color: Three or four numbers from 0 to 1, or as many bytes.
        texture: A texture for each face.
        texture_glow: The masks that belong to `texture`, and that `glow` overrides.
        collision: A height, or boxes.
    """

    color: Color | Annotated[bytes, Meta(max_length=4)] | UnsetType | None = UNSET
    texture: Faces | UnsetType | None = UNSET
    texture_glow: Faces | UnsetType = UNSET
    glow: Faces | UnsetType | None = UNSET
    shape: Index | UnsetType | None = UNSET
    arm: Index | UnsetType | None = UNSET
    collision: float | Boxes | UnsetType | None = UNSET
    family: BlockId | UnsetType | None = UNSET
    kind: Name | UnsetType = UNSET
    light: Levels | UnsetType = UNSET
    absorb: Levels | UnsetType = UNSET
    solid: bool | UnsetType | None = UNSET
    sway: bool | UnsetType = UNSET
    climbable: bool | UnsetType = UNSET
    height: float | UnsetType | None = UNSET
    variation: float | UnsetType = UNSET
    friction: float | UnsetType = UNSET
    speed: float | UnsetType = UNSET
    resistance: float | UnsetType | None = UNSET
    smooth: bool | UnsetType = UNSET


class Declaration(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A map of those arguments of `Blocks.add` that decide which states a type has."""

    name: Name
    turns: bool = False
    states: Annotated[dict[Name, Values], Meta(max_length=limits.MAX_PROPERTIES)] = {}
    orientation: Name | None = None
    halves: bool = False
    hinged: bool = False
    mounted: bool = False
    connects: Names = ()
    corners: bool = False
    extends: Name | None = None
    waterlogs: Name | None = None
    imported: bool = False  # no argument of `add`: it is one state of a type from a Minecraft or Luanti file


class Definition(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    """A type.

    Attributes:
        layers: The properties on which each layer depends. Later layers override earlier ones.
        arguments: For each layer in turn, one for each combination of its properties' values.
    """

    declaration: Declaration
    layers: Annotated[tuple[Names, ...], Meta(max_length=limits.MAX_LAYERS)]
    arguments: Annotated[tuple[Arguments, ...], Meta(max_length=ID_COUNT)]


class ImagePart(Message, tag=20):
    """The next `PART_BYTES` of an RGBA image, or its rest, as a zlib stream. A whole image is a texture."""

    width: Side
    height: Side
    pixels: Annotated[bytes, Meta(max_length=2 * PART_BYTES)]


class ImageSequence(Message, tag=21):
    """A texture made of images: an animation, or random variants if there are no durations."""

    images: Annotated[tuple[Index, ...], Meta(min_length=2, max_length=MAX_PICTURES)]
    durations: Annotated[tuple[Seconds, ...], Meta(max_length=MAX_PICTURES)]


class NewShape(Message, tag=22):
    """The attributes of a `Shape`. Its numbers are little-endian float32."""

    quads: Annotated[bytes, Meta(max_length=80 * MAX_QUADS)]
    faces: Annotated[bytes, Meta(max_length=MAX_QUADS)]
    boxes: Boxes
    solid: bool
    is_carved: bool


class PlainBlocks(Message, tag=23):
    """New blocks with neither states nor turns, which have the next ids."""

    blocks: Annotated[tuple[tuple[Name, Arguments], ...], Meta(min_length=1, max_length=BATCH_SIZE)]


class NewType(Message, tag=24):
    """A new type, and the id of each of its states: the next one, or that of a placeholder."""

    definition: Definition
    ids: Ids


class NewMirror(Message, tag=25):
    """All a type's states under a symmetry that its properties cannot express. `ids` is as in `NewType`."""

    name: Name
    symmetry: tuple[int, int, int]
    ids: Ids


class NewPlaceholder(Message, tag=26):
    """A name from a save that has no definition yet. It has the next id."""

    name: Name
    was_state: bool
    was_smooth: bool = False


class Redefinition(Message, tag=27):
    """Other layers for a type that has been sent."""

    definition: Definition


class BlocksFailed(Message, tag=28):
    """The server's registry has passed a limit, so the rest of it will not come."""

    reason: Text


BlockMessage = (
    ImagePart
    | ImageSequence
    | NewShape
    | PlainBlocks
    | NewType
    | NewMirror
    | NewPlaceholder
    | Redefinition
    | BlocksFailed
)
