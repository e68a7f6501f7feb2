"""A registry's textures, and which of them each block's faces use. Renderers and exporters read it."""

from __future__ import annotations

import copy

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.definition import Block
from voxelecs.blocks.images import Pixels, mean_color

FaceImages = tuple[int, ...]  # for each of the six faces, an index into `TextureTable.images`
UNTEXTURED: FaceImages = (0,) * 6


class TextureTable:
    """Main thread only. Only the registry may change it, or write to its arrays.

    Attributes:
        images: Every distinct texture as read-only RGBA, top row first. The first is one white pixel, for
            blocks that have no texture. The list only grows.
        means: The mean RGBA of each image, from 0 to 1.
        rewritten: The id of each placeholder that has been defined, in order.
    """

    def __init__(self) -> None:
        self.images: list[Pixels] = []
        self.rewritten: list[int] = []
        self._index_of_image: dict[tuple[tuple[int, ...], bytes], int] = {}
        self.means: list[NDArray[np.float64]] = []
        self._cut_out: list[bool] = []
        self._face_images = np.zeros((1, 6), np.int32)
        self._tints = np.zeros((1, 4), np.uint8)
        self._variations = np.zeros(1, np.uint8)
        self._count = 0
        self.add_image(np.full((1, 1, 4), 255, np.uint8))

    @property
    def face_images(self) -> NDArray[np.int32]:
        """``[id, face]``: an index into `images`."""
        return self._face_images[: self._count]

    @property
    def tints(self) -> NDArray[np.uint8]:
        """``[id]``: the RGBA bytes that multiply the block's images."""
        return self._tints[: self._count]

    @property
    def variations(self) -> NDArray[np.uint8]:
        """``[id]``: the block's variation, from 0 to 255."""
        return self._variations[: self._count]

    def copy(self) -> TextureTable:
        """An independent table. The images are read-only, so it shares them."""
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, (np.ndarray, list, dict)):
                setattr(twin, name, value.copy())
        return twin

    def add_image(self, image: Pixels) -> int:
        """The index of an image in `images`, to which it is added if it is new."""
        index = self._index_of_image.setdefault((image.shape, image.tobytes()), len(self.images))
        if index == len(self.images):
            image.flags.writeable = False
            self.images.append(image)
            self.means.append(mean_color(image))
            self._cut_out.append(bool(image[..., 3].min() < 128))
        return index

    def write(self, block_id: int, block: Block, faces: FaceImages) -> None:
        """Sets the row of an id that is in use, or of the next one."""
        if block_id == len(self._tints):  # full: double the arrays
            self._face_images = np.concatenate([self._face_images] * 2)
            self._tints = np.concatenate([self._tints] * 2)
            self._variations = np.concatenate([self._variations] * 2)
        if block_id < self._count:
            self.rewritten.append(block_id)
        self._count = max(self._count, block_id + 1)
        self._face_images[block_id] = faces
        self._tints[block_id] = [round(channel * 255) for channel in block.color]
        self._variations[block_id] = round(block.variation * 255)

    def is_cut_out(self, block_id: int) -> bool:
        """Whether any of a block's images has see-through pixels."""
        return any(self._cut_out[image] for image in self.face_images[block_id].tolist())

    def face_colors(self, block_id: int) -> NDArray[np.uint8]:
        """A new array ``[face, channel]``: the mean RGBA of each of a block's faces, tinted."""
        tint, faces = self.tints[block_id], self.face_images[block_id].tolist()
        colors = np.empty((6, 4), np.uint8)
        colors[:] = np.rint([self.means[image] * tint for image in faces]) if any(faces) else tint
        return colors
