"""The texture in which shaders look up a face's frames, variants and glow mask."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import Texture

from voxelecs.blocks.face_texture import MAX_PICTURES
from voxelecs.blocks.texture_table import FaceEntry
from voxelecs.rendering.images import BGRA, new_texture
from voxelecs.rendering.playback import frame_ends, loops_per_cycle

# A texel holds two 16-bit numbers, low byte first. A face that has several pictures or a glow mask gets a row
# with two sequences, its colours and then its masks:
#   texel 0       the number of pictures, which is 0 while one lacks a layer
#   texel 1       the low and the high half of an animation's loops in a cycle; 0 for variants
#   texel 2 + i   a picture's layer, and the share of the loop at which it ends, in 1/65535
SEQUENCE_TEXELS = 2 + MAX_PICTURES
MAX_ROWS = 4096  # every driver with texture arrays has textures this high; later faces stay still

# A face's code is its row, or 0 for none, plus these flags.
CUT_OUT = MAX_ROWS
MASKED = 2 * MAX_ROWS  # some face of the block has a glow mask


class Sequences:
    """Keeps the texture up to date with a texture table's entries. Main thread only.

    Attributes:
        texture: The rows.
        rows: How many are in use, with row 0, which is empty.
    """

    def __init__(self, entries: Sequence[FaceEntry]) -> None:
        self._entries = entries
        self._codes = np.zeros(64, np.uint32)  # by entry
        self._seen = self._layer_count = 0
        self._waiting: list[int] = []  # entries whose rows lack a layer
        self.rows = 1
        self.texture = new_texture("face-sequences", smooth=False)
        self.texture.setup_2d_texture(2 * SEQUENCE_TEXELS, 1, Texture.T_unsigned_byte, Texture.F_rgba8)
        self.texture.make_ram_image()

    def codes(self, face_entries: NDArray[np.int32]) -> NDArray[np.uint32]:
        """The code of each face, given `[block, face]` indices of entries."""
        codes: NDArray[np.uint32] = self._codes[face_entries]
        codes |= (codes & MASKED).max(axis=1, keepdims=True)
        return codes

    def refresh(self, layer_count: int) -> None:
        """Takes in new entries, and the layers that have arrived."""
        due = []
        if layer_count > self._layer_count:
            due, self._waiting = self._waiting, []
        if len(self._entries) > len(self._codes):
            self._codes = np.resize(self._codes, 2 * len(self._entries))
        for index, entry in enumerate(self._entries[self._seen :], self._seen):
            self._codes[index] = CUT_OUT * entry.is_cut_out + MASKED * bool(entry.glow_images)
            if not entry.is_plain and self.rows < MAX_ROWS:
                self._codes[index] += self.rows
                self.rows += 1
                due.append(index)
        self._seen, self._layer_count = len(self._entries), layer_count
        for index in due:
            self._write(index)

    def _write(self, index: int) -> None:
        entry, numbers = self._entries[index], np.zeros((2, SEQUENCE_TEXELS, 2), "<u2")
        both = (entry.images, entry.texture.pictures), (entry.glow_images, entry.texture.glow)
        for sequence, (layers, pictures) in zip(numbers, both, strict=True):
            if pictures is not None and max(layers) < self._layer_count:
                sequence[0, 0], sequence[2 : 2 + len(layers), 0] = len(layers), layers
                if pictures.durations:
                    sequence[1, ::-1] = divmod(loops_per_cycle(pictures.durations), 1 << 16)
                    sequence[2 : 2 + len(layers), 1] = np.rint(frame_ends(pictures.durations) * 65535)
        if max(entry.images + entry.glow_images) >= self._layer_count:
            self._waiting.append(index)
        rows = writable_rows(self.texture, self.rows)
        rows[self._codes[index] % MAX_ROWS] = as_texels(numbers).ravel()


def as_texels(numbers: NDArray[np.uint16]) -> NDArray[np.uint32]:
    """Pairs of little-endian numbers, along the last axis, as Panda3D stores a texel."""
    return numbers.view(np.uint8).take(BGRA, axis=-1).view("<u4")[..., 0]


def writable_rows(texture: Any, count: int) -> NDArray[np.uint32]:
    """A texture's texels as `[row, column]`, once its height has been doubled until it has `count` rows."""
    width = texture.get_x_size()
    if count > texture.get_y_size():
        old = texture.get_ram_image()
        height = 1 << (count - 1).bit_length()
        texture.setup_2d_texture(width, height, Texture.T_unsigned_byte, Texture.F_rgba8)
        memoryview(texture.modify_ram_image())[: len(old)] = memoryview(old)
    return np.frombuffer(texture.modify_ram_image(), "<u4").reshape(-1, width)
