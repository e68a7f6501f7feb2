"""The noise behind clouds and the ground's colour variation."""

from functools import cache

import numpy as np
from panda3d.core import Texture

from voxelecs.blocks.painting import speckle
from voxelecs.rendering.images import new_texture

_SIDE = 256


@cache
def noise_texture() -> Texture:
    """Three channels, for clouds, foam and blocks."""
    return _fractal_noise("voxel-noise", 3, (0.95, 0.75, 0.95))


@cache
def ground_noise_texture() -> Texture:
    """Four rougher channels, for smooth ground."""
    return _fractal_noise("voxel-ground-noise", 90, (0.62, 0.8, 0.62, 0.62))


def release_noise_texture() -> None:
    """Frees the graphics card's copies of the textures that have been made."""
    for texture in (noise_texture, ground_noise_texture):
        if texture.cache_info().currsize:
            texture().release_all()


def _fractal_noise(name: str, seed: int, falloffs: tuple[float, ...]) -> Texture:
    """Independent, tileable noises with a mean of 0.5, made by low-pass filtering. The first is blue."""
    frequency = np.hypot(np.fft.fftfreq(_SIDE, 1 / _SIDE)[:, None], np.fft.rfftfreq(_SIDE, 1 / _SIDE))
    white = speckle(seed, (len(falloffs) * _SIDE, _SIDE)).reshape(-1, _SIDE, _SIDE).astype(np.float32)
    falloff = np.array(falloffs)[:, None, None]
    fields = np.fft.irfft2(np.fft.rfft2(white) * ((frequency**2 + 30) ** -falloff * (frequency > 0)))
    fields = np.clip(0.5 + fields / (6 * fields.std(axis=(1, 2), keepdims=True)), 0, 1)
    texture, layout = new_texture(name, smooth=True), Texture.F_rgb8 if len(fields) == 3 else Texture.F_rgba8
    texture.setup_2d_texture(_SIDE, _SIDE, Texture.T_unsigned_byte, layout)
    texture.set_ram_image(np.dstack(list(fields * 255)).astype(np.uint8, order="C"))
    return texture
