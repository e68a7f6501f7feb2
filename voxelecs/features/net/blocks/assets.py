"""`ReceivedAssets`: the textures and shapes that a client has been sent, by their numbers."""

from __future__ import annotations

import zlib
from typing import TypeVar

import numpy as np

from voxelecs.blocks.face_texture import Pictures
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.shapes import Shape
from voxelecs.features.net.blocks.definitions import floats
from voxelecs.features.net.blocks.limits import Usage
from voxelecs.features.net.blocks.messages import PART_BYTES, ImagePart, ImageSequence, NewShape

_T = TypeVar("_T")


class ReceivedAssets:
    """Every method raises `ValueError` for what the server should not have sent."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._textures: list[Pictures] = []
        self._shapes: list[Shape] = []
        self._image: Pixels | None = None  # the one whose parts are arriving
        self._filled = 0  # its bytes so far

    def texture(self, number: int) -> Pictures:
        return _numbered(self._textures, number, "texture")

    def shape(self, number: int) -> Shape:
        return _numbered(self._shapes, number, "shape")

    def add_part(self, part: ImagePart) -> None:
        if self._image is None:
            self._usage.add_texture([part.height * part.width * 4])
            self._image, self._filled = np.empty((part.height, part.width, 4), np.uint8), 0
        if self._image.shape[:2] != (part.height, part.width):
            raise ValueError("an image began before the last one was complete")
        room = self._image.reshape(-1)[self._filled : self._filled + PART_BYTES]
        room[:] = np.frombuffer(_inflated(part.pixels, len(room)), np.uint8)
        self._filled += len(room)
        if self._filled == self._image.size:
            self._textures.append(Pictures([self._image]))
            self._image = None

    def add_sequence(self, sequence: ImageSequence) -> None:
        frames = [self.texture(number).images for number in sequence.images]
        if any(len(images) > 1 for images in frames):
            raise ValueError("a sequence holds another sequence")
        if len(sequence.durations) not in (0, len(frames)):
            raise ValueError(f"an animation has {len(frames)} frames and {len(sequence.durations)} durations")
        self._usage.add_texture([images[0].nbytes for images in frames])
        self._textures.append(Pictures([images[0] for images in frames], sequence.durations))

    def add_shape(self, new: NewShape) -> None:
        quads, boxes = floats(new.quads, 4, 5), floats(new.boxes, 6)
        self._usage.add_shape(len(quads) + len(boxes))
        shape = Shape(quads, np.frombuffer(new.faces, np.uint8), boxes, new.solid)
        shape.is_carved = new.is_carved
        self._shapes.append(shape)


def _numbered(items: list[_T], number: int, what: str) -> _T:
    if not 0 <= number < len(items):
        raise ValueError(f"{what} {number} has not been sent")
    return items[number]


def _inflated(data: bytes, size: int) -> bytes:
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(data, size + 1)
    except zlib.error as error:
        raise ValueError(f"an image's pixels are damaged ({error})") from None
    if len(plain) != size or not stream.eof or stream.unused_data:
        raise ValueError(f"a part of an image does not unpack to {size:,} bytes")
    return plain
