"""The two textures in which shaders look up a block's images and colours."""

from __future__ import annotations

import logging

import numpy as np
from panda3d.core import Texture

from voxelecs.blocks.images import Pixels
from voxelecs.blocks.registry import Blocks
from voxelecs.rendering.images import fitted, new_texture, side_for

# The table gives each block 16 texels, 128 blocks a row, from the bottom left:
#   texel 2 * face       the tint, RGBA
#   texel 2 * face + 1   the layer's low byte, its high byte, the glow (17 a level), the block's kind
#   texel 12             the mean colour of its top, and its variation
BLOCKS_PER_ROW = 128
TEXELS_PER_BLOCK = 16
_MAX_BYTES = 256 << 20

_log = logging.getLogger("voxelecs")


class BlockTextures:
    """Keeps both textures up to date with a registry.

    Attributes:
        layers: A texture array with a layer for each of the registry's images.
        table: The tint and the layer of each block's faces.
    """

    def __init__(self, blocks: Blocks, max_layers: int, anisotropy: int) -> None:
        self._blocks = blocks
        self._max_layers = max_layers
        self._fitted: list[Pixels] = []
        self._warned = False
        self.layers = new_texture("block-layers", smooth=True)
        self.layers.set_anisotropic_degree(anisotropy)
        self.table = new_texture("block-table", smooth=False)
        self.refresh()

    def refresh(self) -> None:
        self._refresh_layers()
        self._refresh_table()

    def _refresh_layers(self) -> None:
        images = self._blocks.textures.images[: self._max_layers]
        if len(images) == len(self._fitted):
            return
        side = max(map(side_for, images))
        while len(images) * side * side * 4 > _MAX_BYTES:
            side //= 2
        if self._fitted and len(self._fitted[0]) != side:
            self._fitted.clear()
        self._fitted += [fitted(image, side) for image in images[len(self._fitted) :]]
        self.layers.setup_2d_texture_array(side, side, len(images), Texture.T_unsigned_byte, Texture.F_rgba8)
        self.layers.set_ram_image(np.stack(self._fitted))

    def _refresh_table(self) -> None:
        blocks, count = self._blocks, len(self._blocks)
        rows = 1 << ((count - 1) // BLOCKS_PER_ROW).bit_length()
        texels = np.zeros((rows * BLOCKS_PER_ROW, TEXELS_PER_BLOCK // 2, 2, 4), np.uint8)
        tint, look = texels[:count, :6, 0], texels[:count, :6, 1]
        tint[:] = blocks.tints[:, None]
        layers = blocks.textures.face_images
        if len(blocks.textures.images) > self._max_layers:
            self._warn_of_limit()
            beyond = layers >= self._max_layers
            tint[beyond] = blocks.tables.color[:count][beyond]
            layers = np.where(beyond, 0, layers)
        look[..., 0] = layers & 255
        look[..., 1] = layers >> 8
        look[..., 2] = blocks.tables.light[:count].max(axis=1, keepdims=True) * 17
        look[..., 3] = blocks.tables.kind[:count, None]
        texels[:count, 6, 0, :3] = blocks.tables.color[:count, 4, :3]
        texels[:count, 6, 0, 3] = blocks.textures.variations
        width = BLOCKS_PER_ROW * TEXELS_PER_BLOCK
        self.table.setup_2d_texture(width, rows, Texture.T_unsigned_byte, Texture.F_rgba8)
        self.table.set_ram_image_as(texels, "RGBA")

    def _warn_of_limit(self) -> None:
        if not self._warned:
            self._warned = True
            _log.warning(
                "this graphics driver holds %d block textures; later ones are drawn in their mean colour",
                self._max_layers - 1,
            )
