"""Helpers that draw the stock textures: tileable square patterns, and ramps that colour them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.images import Pixels

Field = NDArray[np.float64]

SIZE = 16
ROW, COLUMN = np.indices((SIZE, SIZE))


def speckle(seed: int, shape: tuple[int, int] = (SIZE, SIZE)) -> Field:
    """Independent values from 0 to 1. They are hashed, so no numpy release can change them."""
    bits = np.arange(shape[0] * shape[1], dtype=np.uint32) + np.uint32(seed * 7919 + 1)
    for multiplier in (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D):
        bits *= np.uint32(multiplier)
        bits ^= bits >> np.uint32(15)
    return bits.reshape(shape) / 2.0**32


def clouds(seed: int, across: float = 1.0, down: float = 1.0, grain: float = 0.0, size: int = SIZE) -> Field:
    """Speckle blurred by `across` and `down` pixels, with a `grain` share left sharp; about 0 to 1."""
    field = _blur(down, size) @ speckle(seed, (size, size)) @ _blur(across, size)
    # Broad blotches would show the repeats.
    field -= _blur(3 * down, size) @ field @ _blur(3 * across, size)
    field = 0.5 + (field - field.mean()) / (4.5 * field.std())
    return np.asarray(field * (1 - grain) + speckle(seed + 500, (size, size)) * grain)


def stones(seed: int, count: int, size: int = SIZE) -> tuple[Field, Field, Field]:
    """A Voronoi pattern of about `count` x `count` cells.

    Returns, for each pixel: its cell's random value, its distance in pixels from the cell's edge, and how far
    it lies towards the cell's lit top left, from -1 to 1.
    """
    spacing, half = size / count, size // 2
    row, column = np.indices((size, size))
    rows, columns = np.indices((count, count)).reshape(2, -1)
    jitter = speckle(seed, (3, count * count))
    down = (row[:, :1, None] - (rows + 0.7 * jitter[0]) * spacing + half) % size - half
    across = (column[:1, :, None] - (columns + 0.5 * rows + 0.7 * jitter[1]) * spacing + half) % size - half
    distances = np.hypot(down, across)
    cell = distances.argmin(axis=2)
    distances.sort(axis=2)
    lit = -(down[row, 0, cell] + across[0, column, cell]) / spacing
    return jitter[2][cell], distances[..., 1] - distances[..., 0], lit


def ramp(field: Field, dark: str, light: str, steps: int = 6) -> Pixels:
    """Colours a field in flat steps between two hexadecimal colours."""
    share = np.clip(np.floor(field * steps), 0, steps - 1)[..., None] / (steps - 1)
    image: Pixels = np.rint(_rgba(dark) * (1 - share) + _rgba(light) * share).astype(np.uint8)
    return image


def over(under: Pixels, mask: NDArray[np.bool_], top: Pixels | str) -> Pixels:
    """`top`, an image or a colour, where the mask is set, and `under` elsewhere."""
    return np.where(mask[..., None], _rgba(top) if isinstance(top, str) else top, under).astype(np.uint8)


def shaded(image: Pixels, mask: NDArray[np.bool_], factor: float) -> Pixels:
    return over(image, mask, np.minimum(image * (factor, factor, factor, 1), 255).astype(np.uint8))


def sprite(drawing: str, **colors: str) -> Pixels:
    """A picture from rows of letters, standing on the bottom edge and centred. A dot is empty."""
    rows = drawing.split()
    rows = ["." * SIZE] * (SIZE - len(rows)) + [row.center(SIZE, ".") for row in rows]
    letters = np.array([list(row) for row in rows])
    image = np.zeros((SIZE, SIZE, 4), np.uint8)
    for letter, color in colors.items():
        image[letters == letter] = _rgba(color)
    return image


def _rgba(color: str) -> Field:
    return np.array(list(bytes.fromhex(color.ljust(8, "f"))), np.float64)


def _blur(radius: float, size: int) -> Field:
    distance = (np.arange(size)[:, None] - np.arange(size) + size // 2) % size - size // 2
    weights: Field = np.exp(-0.5 * (distance / max(radius, 0.01)) ** 2)
    weights /= weights[0].sum()
    return weights
