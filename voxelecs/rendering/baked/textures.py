"""A texture for each of a registry's images."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from panda3d.core import SamplerState, Texture

from voxelecs.blocks.images import Pixels
from voxelecs.blocks.texture_table import TextureTable
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.rendering.images import fitted, new_texture, side_for
from voxelecs.rendering.texture_work import FEW_PIXELS, TextureWork

_Fitted = dict[int, Pixels]


class BakedTextures:
    """Makes a small texture when a mesh first needs it. A large one has its mean colour until it is fitted.

    Args:
        table: The registry's images. Its large ones are fitted at once, and later ones on `pool`.
        pool: With None, they are fitted in `refresh`.
        layout: The textures' format.
        curve: What each byte of colour becomes, if it must change.
    """

    def __init__(
        self, table: TextureTable, pool: ThreadPoolManager | None, layout: int, curve: Pixels | None
    ) -> None:
        self._table, self._layout, self._curve = table, layout, curve
        self._textures: dict[int, Texture] = {}
        self._work = TextureWork[_Fitted](pool)
        self._seen = 0  # how many images `refresh` has looked at
        self._waiting: set[int] = set()
        self.refresh(at_once=True)

    def __getitem__(self, index: int) -> Texture:
        if index not in self._textures:
            image = self._table.images[index]
            if _is_large(image):
                image = np.rint(self._table.means[index] * 255).astype(np.uint8).reshape(1, 1, 4)
            self._install(_fit([(index, image)], self._curve))
        return self._textures[index]

    def refresh(self, at_once: bool = False) -> bool:
        """Takes in a worker's textures, and then the large images that are new. False while some wait."""
        images = self._table.images
        self._waiting.update(index for index in range(self._seen, len(images)) if _is_large(images[index]))
        self._seen = len(images)
        self._install(self._work.collect())
        if self._waiting and self._work.is_free:
            large = [(index, images[index]) for index in self._waiting]
            self._install(self._work.start(at_once, _fit, large, self._curve))
        return self._work.ended or not self._waiting

    def close(self) -> None:
        self._work.close()
        for texture in self._textures.values():
            texture.release_all()  # Panda3D's caches would keep it on the graphics card

    def _install(self, ready: _Fitted | None) -> None:
        for index, pixels in (ready or {}).items():
            if index not in self._textures:
                texture = self._textures[index] = new_texture(f"block-{index}", smooth=True)
                texture.set_magfilter(SamplerState.FT_nearest)
                texture.set_minfilter(SamplerState.FT_nearest_mipmap_linear)
            texture, side = self._textures[index], len(pixels)
            texture.setup_2d_texture(side, side, Texture.T_unsigned_byte, self._layout)
            texture.set_ram_image(pixels)
            if side > 1:  # not the mean colour
                self._waiting.discard(index)


def _is_large(image: Pixels) -> bool:
    return image.size // 4 + side_for(image) ** 2 > FEW_PIXELS


def _fit(images: Sequence[tuple[int, Pixels]], curve: Pixels | None) -> _Fitted:
    """On any thread: each image as Panda3D stores it, by its index."""
    ready = {index: fitted(image, side_for(image)) for index, image in images}
    if curve is not None:
        for pixels in ready.values():
            pixels[..., :3] = curve[pixels[..., :3]]
    return ready
