"""A registry's textures, and which of them each block's faces use. Renderers and exporters read it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.definition import Block
from voxelecs.blocks.face_texture import UNTEXTURED_FACE, FaceTexture, Pictures
from voxelecs.blocks.images import Pixels, mean_color


class FaceEntry(NamedTuple):
    """What the table knows about one distinct `FaceTexture`.

    Attributes:
        texture: The texture itself.
        images: For each of its frames or variants, an index into `TextureTable.images`.
        glow_images: The same for its glow mask; empty if it has none.
        mean: The mean RGBA of all its pictures, from 0 to 1.
        is_cut_out: Whether any of them has see-through pixels.
    """

    texture: FaceTexture
    images: tuple[int, ...]
    glow_images: tuple[int, ...]
    mean: NDArray[np.float64]
    is_cut_out: bool

    @property
    def is_plain(self) -> bool:
        """Whether it is one picture, with no glow mask."""
        return len(self.images) == 1 and not self.glow_images


class TextureTable:
    """Main thread only. Only the registry may change it, or write to its arrays.

    Attributes:
        images: Every distinct picture as read-only RGBA, top row first: textures, their frames and variants,
            and glow masks. The first is one white pixel, for blocks with no texture. The list only grows.
        means: The mean RGBA of each image, from 0 to 1.
        entries: Every distinct face texture. The first is the white pixel. The list only grows.
        all_plain: Whether every entry is plain.
        rewritten: The id of each block that has been defined again, in order.
    """

    def __init__(self) -> None:
        self.images: list[Pixels] = []
        self.means: list[NDArray[np.float64]] = []
        self.entries: list[FaceEntry] = []
        self.all_plain = True
        self.rewritten: list[int] = []
        self._index_of_image: dict[bytes, int] = {}
        self._index_of_entry: dict[FaceTexture, int] = {}
        self._face_entries = np.zeros((1, 6), np.int32)
        self._face_images = np.zeros((1, 6), np.int32)
        self._tints = np.zeros((1, 4), np.uint8)
        self._variations = np.zeros(1, np.uint8)
        self._count = 0
        self._add_entry(UNTEXTURED_FACE)

    @property
    def face_entries(self) -> NDArray[np.int32]:
        """``[id, face]``: an index into `entries`."""
        return self._face_entries[: self._count]

    @property
    def face_images(self) -> NDArray[np.int32]:
        """``[id, face]``: the index in `images` of the face's first picture."""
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

    def write(self, block_id: int, block: Block, faces: Sequence[FaceTexture]) -> None:
        """Sets the row of an id that is in use, or of the next one, and adds the textures that are new."""
        if block_id == len(self._tints):  # full: double the arrays
            self._face_entries = np.concatenate([self._face_entries] * 2)
            self._face_images = np.concatenate([self._face_images] * 2)
            self._tints = np.concatenate([self._tints] * 2)
            self._variations = np.concatenate([self._variations] * 2)
        if block_id < self._count:
            self.rewritten.append(block_id)
        self._count = max(self._count, block_id + 1)
        entries = [self._add_entry(face) for face in faces]
        self._face_entries[block_id] = entries
        self._face_images[block_id] = [self.entries[entry].images[0] for entry in entries]
        self._tints[block_id] = [round(channel * 255) for channel in block.color]
        self._variations[block_id] = round(block.variation * 255)

    def entries_of(self, block_id: int) -> list[FaceEntry]:
        """The entries of a block's six faces."""
        return [self.entries[entry] for entry in self.face_entries[block_id].tolist()]

    def faces_of(self, block_id: int) -> list[FaceTexture]:
        """The textures of a block's six faces."""
        return [entry.texture for entry in self.entries_of(block_id)]

    def is_cut_out(self, block_id: int) -> bool:
        """Whether any of a block's pictures has see-through pixels."""
        return any(entry.is_cut_out for entry in self.entries_of(block_id))

    def face_colors(self, block_id: int) -> NDArray[np.uint8]:
        """A new array ``[face, channel]``: the mean RGBA of each of a block's faces, tinted."""
        tint, faces = self.tints[block_id], self.face_entries[block_id].tolist()
        colors = np.empty((6, 4), np.uint8)
        colors[:] = np.rint([self.entries[face].mean * tint for face in faces]) if any(faces) else tint
        return colors

    def _add_entry(self, face: FaceTexture) -> int:
        index = self._index_of_entry.get(face)
        if index is None:
            images = self._add_images(face.pictures)
            glow_images = () if face.glow is None else self._add_images(face.glow)
            mean = self.means[images[0]]
            if len(images) > 1:
                mean = mean_color(np.array([self.means[image] for image in images]) * 255)
            is_cut_out = any(image[..., 3].min() < 128 for image in face.pictures.images)
            self.entries.append(FaceEntry(face, images, glow_images, mean, is_cut_out))
            self.all_plain &= self.entries[-1].is_plain
            index = self._index_of_entry[face] = len(self.entries) - 1
        return index

    def _add_images(self, pictures: Pictures) -> tuple[int, ...]:
        for digest, image in zip(pictures.digests, pictures.images, strict=True):
            if self._index_of_image.setdefault(digest, len(self.images)) == len(self.images):
                self.images.append(image)
                self.means.append(mean_color(image))
        return tuple(self._index_of_image[digest] for digest in pictures.digests)
