"""The noise behind clouds and the ground's colour variation."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import Texture

from voxelecs.blocks.painting import speckle
from voxelecs.rendering.images import new_texture

_SIDE = 256


@cache
def noise_texture() -> Texture:
    """Three channels, for clouds, foam and blocks."""
    return _texture("voxel-noise", _fractal_noise(3, (0.95, 0.75, 0.95)))


@cache
def ground_noise_texture() -> Texture:
    """For smooth ground. Red and green tilt its facets. Blue is rough noise, and alpha is smoother."""
    from voxelecs.rendering.smooth.noise import tilts

    rough, smooth, *wander = _fractal_noise(90, (0.6, 0.8, 0.8, 0.8)).astype(np.float32)
    green, red = 0.5 + tilts(np.array(wander))
    return _texture("voxel-ground-noise", np.array([rough, green, red, smooth]))


def release_noise_texture() -> None:
    """Frees the graphics card's copies of the textures that have been made."""
    for texture in (noise_texture, ground_noise_texture):
        if texture.cache_info().currsize:
            texture().release_all()


def _fractal_noise(seed: int, falloffs: tuple[float, ...]) -> NDArray[Any]:
    """Independent, tileable noises with a mean of 0.5, made by low-pass filtering."""
    frequency = np.hypot(np.fft.fftfreq(_SIDE, 1 / _SIDE)[:, None], np.fft.rfftfreq(_SIDE, 1 / _SIDE))
    white = speckle(seed, (len(falloffs) * _SIDE, _SIDE)).reshape(-1, _SIDE, _SIDE).astype(np.float32)
    falloff = np.array(falloffs)[:, None, None]
    fields = np.fft.irfft2(np.fft.rfft2(white) * ((frequency**2 + 30) ** -falloff * (frequency > 0)))
    return np.asarray(0.5 + fields / (6 * fields.std(axis=(1, 2), keepdims=True)))


def _texture(name: str, fields: NDArray[Any]) -> Texture:
    """From fields of 0 to 1: blue, green, red and perhaps alpha."""
    texture, layout = new_texture(name, smooth=True), Texture.F_rgb8 if len(fields) == 3 else Texture.F_rgba8
    texture.setup_2d_texture(_SIDE, _SIDE, Texture.T_unsigned_byte, layout)
    texture.set_ram_image(np.dstack(list(np.clip(fields, 0, 1) * 255)).astype(np.uint8, order="C"))
    return texture
