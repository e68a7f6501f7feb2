"""Paints the stages of a block that is being broken."""

from __future__ import annotations

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.images import Pixels

STAGES = 10
SIDE = 32
_ARMS = 6
_FORK_EVERY = 5  # texels along a crack
_DARK, _BRIGHT = (10, 8, 8, 215), (255, 255, 255, 60)  # the bright edge shows on a dark block


def stage_of(progress: float) -> int:
    """0 for no progress, and then 1 to `STAGES` in equal parts."""
    return math.ceil(progress * STAGES - 1e-9) or int(progress > 0)


@cache
def crack_image(stage: int) -> Pixels:
    """RGBA, top row first. Each stage has all the cracks of the one before it, and as many more."""
    order = _crack_order()
    is_cracked = (order >= 0) & (order < (order.max() + 1) * stage / STAGES)
    image = np.zeros((SIDE, SIDE, 4), np.uint8)
    image[1:][is_cracked[:-1]] = _BRIGHT
    image[is_cracked] = _DARK
    image.flags.writeable = False
    return image


@cache
def _crack_order() -> NDArray[np.int64]:
    """For each texel, how many crack before it does; -1 if it never does.

    Cracks run outwards from the middle, a texel at a time, in zigzags that fork now and then.
    """
    random, order = np.random.RandomState(11), np.full((SIDE, SIDE), -1)  # the same in every numpy
    tips = [
        (SIDE / 2, SIDE / 2, math.tau * (arm + random.uniform(0, 0.6)) / _ARMS, 0) for arm in range(_ARMS)
    ]
    count = 0
    for length in range(1, SIDE):
        growing, tips = tips, []
        for x, y, heading, forks in growing:
            angle = heading + random.uniform(-0.9, 0.9)
            x, y = x + math.cos(angle), y + math.sin(angle)
            if not (0 <= x < SIDE and 0 <= y < SIDE):
                continue
            if order[int(y), int(x)] < 0:
                order[int(y), int(x)], count = count, count + 1
            tips.append((x, y, heading, forks))
            if length % _FORK_EVERY == 0 and forks < 2 and random.uniform() < 0.55:
                tips.append((x, y, heading + random.choice((-1, 1)) * random.uniform(0.6, 1.1), forks + 1))
    return order
