"""How far down the sun's change of mind goes, after an edit."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry
from voxelecs.storage.chunk_map import SLOTS_TYPE, Slots, find_chunk
from voxelecs.storage.palette_chunk import TRIPLE
from voxelecs.storage.planes import is_packed, voxel_at

_MAX_STEPS = 100_000  # beyond these, the answer is the floor: too many chunks are relit, never too few
_I = types.int64


@entry(SLOTS_TYPE, _I, types.uint8[::1], TRIPLE, TRIPLE, _I, _I, _I, nogil=False)
def shaft_end(
    slots: Slots,
    shift: int,
    flags: NDArray[np.uint8],
    lo: Voxel,
    hi: Voxel,
    direction: int,
    top: int,
    floor: int,
) -> int:
    """The lowest height, down to `floor`, that any column under a box reaches from `top` with nothing opaque.

    Heights are counted along `direction`. A chunk that is not in memory counts as air.
    """
    axis, last = direction >> 1, (1 << shift) - 1
    first, second = int(axis == 0), 2 - int(axis == 2)
    lowest, steps = top, 0
    for u in range(lo[first], hi[first]):
        for v in range(lo[second], hi[second]):
            height = top - 1
            while height >= floor:
                w = ~height if direction & 1 else height
                x, y, z = (w, u, v) if axis == 0 else (u, w, v) if axis == 1 else (u, v, w)
                handle = find_chunk(slots, x >> shift, y >> shift, z >> shift)
                if flags[voxel_at(handle, ((x & last) << shift | y & last) << shift | z & last)] & IS_OPAQUE:
                    break
                height = (height if is_packed(handle) else height & ~last) - 1
                steps += 1
                if steps > _MAX_STEPS:
                    return floor
            lowest = min(lowest, height + 1)
    return lowest
