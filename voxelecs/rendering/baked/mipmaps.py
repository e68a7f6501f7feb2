"""Mipmaps with which a cut-out texture covers the same share of a face at every distance."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.images import ALPHA_CUTOFF, Pixels

# Smaller levels have too few texels to hold a share, so drivers that can be told to stop here are.
SMALLEST_SIDE = 4


def cut_out_mipmaps(pixels: Pixels) -> list[Pixels]:
    """Every level after a square image whose side is a power of two. Each texel is opaque or clear.

    Averaging alpha, as drivers do, would bring a sparse texture below the cutoff everywhere, and a dense one
    above it. Here the texels that cover the most are the opaque ones.
    """
    means: NDArray[np.floating] = pixels.astype(np.float32)
    means[..., 3] = pixels[..., 3] > 255 * ALPHA_CUTOFF
    coverage, levels = float(means[..., 3].mean()), []
    while (side := len(means) // 2) > 0:
        means = (means[::2, ::2] + means[::2, 1::2] + means[1::2, ::2] + means[1::2, 1::2]) / 4
        ties = (np.arange(side)[:, None] * 0.5698403 + np.arange(side) * 0.7548777) % 1  # evenly scattered
        ranks = (means[..., 3] + 1e-3 * ties).ravel()
        clear = len(ranks) - max(round(coverage * len(ranks)), int(coverage > 0))
        level = (means + 0.5).astype(np.uint8)
        level[..., 3] = 255
        level.reshape(-1, 4)[np.argpartition(ranks, max(clear - 1, 0))[:clear], 3] = 0
        levels.append(level)
    return levels
