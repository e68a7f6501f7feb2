"""The textures in which shaders look up a block's images and colours."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import Texture

from voxelecs.blocks.images import picture_span
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import SMOOTH
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.rendering.images import BGRA, new_texture
from voxelecs.rendering.shaded.block_layers import BlockLayers
from voxelecs.rendering.shaded.sequences import Sequences, as_texels, writable_rows

# The table gives each block 16 texels, 128 blocks a row, from the bottom left:
#   texel 2 * face       the tint, RGBA
#   texel 2 * face + 1   the layer's low byte, its high byte, the glow (17 a level), the block's kind;
#                        a smooth block adds `SPAN_CODE` to that for each voxel that its picture spans
#   texel 12             the mean colour of its top, and its variation
#   texels 13 to 15      for each face, the 16-bit code that sequences.py defines
BLOCKS_PER_ROW = 128
TEXELS_PER_BLOCK = 16
SPAN_CODE = 16

_log = logging.getLogger("voxelecs")


class BlockTextures:
    """Keeps the textures up to date with a registry. The other arguments are those of `BlockLayers`.

    A face whose image has no layer, or none yet, is drawn in its mean colour.

    Attributes:
        layers: A layer for each of the registry's images.
        table: The tint and the layer of each block's faces.
        sequences: The frames, variants and glow masks of the faces that have any.
    """

    def __init__(
        self,
        blocks: Blocks,
        max_layers: int,
        anisotropy: int,
        pool: ThreadPoolManager | None = None,
        one_array: bool = False,
    ) -> None:
        self._blocks = blocks
        self._max_layers = max_layers
        self._written = 0  # how many blocks are in the table
        self._rewritten = len(blocks.textures.rewritten)
        self._waiting: list[int] = []  # blocks with an image that is still to get its layer
        self._warned = False
        self.layers = BlockLayers(blocks.textures.images, max_layers, anisotropy, pool, one_array)
        self.table = new_texture("block-table", smooth=False)
        self.table.setup_2d_texture(
            BLOCKS_PER_ROW * TEXELS_PER_BLOCK, 1, Texture.T_unsigned_byte, Texture.F_rgba8
        )
        self.sequences = Sequences(blocks.textures.entries)
        self.refresh()

    @property
    def inputs(self) -> dict[str, Any]:
        """The shader inputs. They are changed in place, so they need setting only once."""
        return {
            "voxel_blocks": self.table,
            "voxel_sequences": self.sequences.texture,
            "voxel_layers": self.layers.main,
            "voxel_recent_layers": self.layers.recent,
            "voxel_recent_layout": self.layers.recent_layout,
        }

    def refresh(self) -> None:
        """Takes in the blocks that were added or redefined, and those whose layers have arrived."""
        blocks, had = self._blocks, self.layers.count
        self.layers.refresh()
        self.sequences.refresh(self.layers.count)
        again = blocks.textures.rewritten[self._rewritten :]
        if self.layers.count > had:
            again, self._waiting = again + self._waiting, []
        ids = np.concatenate([np.array(again, np.intp), np.arange(self._written, len(blocks))])
        if len(ids):
            self._write(ids)
        self._written, self._rewritten = len(blocks), len(blocks.textures.rewritten)
        if len(blocks.textures.images) > self._max_layers:
            self._warn_of_limit()

    def close(self) -> None:
        self.layers.close()
        self.table.release_all()
        self.sequences.texture.release_all()

    def _write(self, ids: NDArray[np.intp]) -> None:
        textures, tables = self._blocks.textures, self._blocks.tables
        images, means = textures.face_images[ids], _packed(tables.color[ids])
        lacking = images >= self.layers.count
        self._waiting += ids[(lacking & (images < self._max_layers)).any(axis=1)].tolist()
        layers = np.where(lacking, 0, images).astype(np.uint32)
        glow, kind = tables.light[ids].max(axis=1).astype(np.uint32) * 17, tables.kind[ids].astype(np.uint32)
        texels = np.zeros((len(ids), TEXELS_PER_BLOCK), np.uint32)
        texels[:, 0:12:2] = np.where(lacking, means, _packed(textures.tints[ids])[:, None])
        texels[:, 1:12:2] = (layers & 255) << 16 | layers & 0xFF00 | (glow | kind << 24)[:, None]
        for row in np.flatnonzero(tables.surface[ids] == SMOOTH).tolist():
            spans = np.array([picture_span(textures.images[each]) for each in images[row]], np.uint32)
            texels[row, 1:12:2] |= SPAN_CODE * spans << 24
        texels[:, 12] = means[:, 4] & 0xFFFFFF | textures.variations[ids].astype(np.uint32) << 24
        codes = self.sequences.codes(textures.face_entries[ids])
        texels[:, 13:] = as_texels(codes.astype("<u2").reshape(-1, 3, 2))
        rows = writable_rows(self.table, (len(self._blocks) - 1) // BLOCKS_PER_ROW + 1)
        rows.reshape(-1, TEXELS_PER_BLOCK)[ids] = texels

    def _warn_of_limit(self) -> None:
        if not self._warned:
            self._warned = True
            _log.warning(
                "this graphics driver holds %d block textures; later ones are drawn in their mean colour",
                self._max_layers - 1,
            )


def _packed(rgba: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Colours as texels: blue in the lowest byte, then green, red and alpha."""
    return rgba.take(BGRA, axis=-1).view("<u4")[..., 0]
