"""The noise behind clouds and the ground's colour variation."""

from functools import cache

import numpy as np
from panda3d.core import Texture

from voxelecs.blocks.painting import speckle
from voxelecs.rendering.images import new_texture

_SIDE = 256


@cache
def noise_texture() -> Texture:
    """Three independent, tileable fractal noises with a mean of 0.5, made by low-pass filtering."""
    frequency = np.hypot(np.fft.fftfreq(_SIDE, 1 / _SIDE)[:, None], np.fft.rfftfreq(_SIDE, 1 / _SIDE))
    white = speckle(3, (3 * _SIDE, _SIDE)).reshape(3, _SIDE, _SIDE).astype(np.float32)
    falloff = np.array([0.95, 0.75, 0.95])[:, None, None]
    fields = np.fft.irfft2(np.fft.rfft2(white) * ((frequency**2 + 30) ** -falloff * (frequency > 0)))
    fields = np.clip(0.5 + fields / (6 * fields.std(axis=(1, 2), keepdims=True)), 0, 1)
    texture = new_texture("voxel-noise", smooth=True)
    texture.setup_2d_texture(_SIDE, _SIDE, Texture.T_unsigned_byte, Texture.F_rgb8)
    texture.set_ram_image(np.dstack(list(fields * 255)).astype(np.uint8, order="C"))
    return texture


def release_noise_texture() -> None:
    """Frees the graphics card's copy, if the texture has been made."""
    if noise_texture.cache_info().currsize:
        noise_texture().release_all()
