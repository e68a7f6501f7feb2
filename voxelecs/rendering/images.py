"""Prepares block textures for the graphics card."""

from __future__ import annotations

import numpy as np
from panda3d.core import SamplerState, Texture

from voxelecs.blocks.images import Pixels, with_hidden_colors_filled

MAX_SIDE = 512
BGRA = [2, 1, 0, 3]  # the order in which Panda3D stores a texel


def side_for(image: Pixels) -> int:
    """The power of two that holds an image without loss, up to `MAX_SIDE`."""
    return min(1 << (max(image.shape[:2]) - 1).bit_length(), MAX_SIDE)


def fitted(image: Pixels, side: int) -> Pixels:
    """An image as Panda3D stores it (BGRA, bottom row first), stretched to a square."""
    image = with_hidden_colors_filled(image)
    height, width = image.shape[:2]
    if max(height, width) > side:
        from PIL import Image

        bands = [
            Image.fromarray(image[..., band]).resize((side, side), Image.Resampling.BOX) for band in BGRA
        ]
        return np.dstack([np.asarray(band)[::-1] for band in bands])
    # Nearest, so that pixel art stays sharp. Whole texels are gathered, which is far quicker than bytes.
    texels, centres = image.take(BGRA, axis=2).view(np.uint32), np.arange(side) * 2 + 1
    texels = texels.take(centres * width // (2 * side), axis=1)
    stretched: Pixels = texels.take(centres[::-1] * height // (2 * side), axis=0).view(np.uint8)
    return stretched


def new_texture(name: str, smooth: bool) -> Texture:
    """A repeating texture that the game's config can neither compress nor rescale."""
    texture = Texture(name)
    texture.set_compression(Texture.CM_off)
    texture.set_auto_texture_scale(0)
    texture.set_minfilter(SamplerState.FT_linear_mipmap_linear if smooth else SamplerState.FT_nearest)
    texture.set_magfilter(SamplerState.FT_linear if smooth else SamplerState.FT_nearest)
    texture.set_anisotropic_degree(1)
    return texture
