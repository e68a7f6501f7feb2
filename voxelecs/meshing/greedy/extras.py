"""*Extras*: finished quads that are made where smooth ground meets plants and liquids.

They are listed in an int64 array. Word `COUNT` is their number, which may exceed the room for them, and word
`MODELS_LEFT` the number of listed model quads that they do not replace. Quad i is the eight words from
``QUAD_WORDS * (i + 1)``: two for each vertex, as `cubes` describes them.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get, put, shift_down
from voxelecs.jit.simd import load_each, max_fields, splat
from voxelecs.meshing.greedy.cubes import Tally, Vertices, claim_quad, widen_bounds

Extras = NDArray[np.int64]

COUNT, MODELS_LEFT, QUAD_WORDS = 0, 1, 8


@inline
def claim_extra(extras: Extras) -> int:
    """Counts a quad, and returns the index of its first word; 0 if there is no room for it."""
    count = get(extras, COUNT) + 1
    put(extras, COUNT, count)
    return QUAD_WORDS * count if QUAD_WORDS * (count + 1) <= extras.size else 0


@stage
def write_extras(passes: NDArray[np.uint8], extras: Extras, vertices: Vertices, tally: Tally) -> None:
    """Copies each extra to the render pass of its block."""
    highest = lowest = splat(0)
    for at in range(QUAD_WORDS, QUAD_WORDS * (get(extras, COUNT) + 1), QUAD_WORDS):
        quad = claim_quad(tally, get(passes, shift_down(get(extras, at), 48)), vertices)
        for word in range(QUAD_WORDS):
            put(vertices, QUAD_WORDS * quad + word, get(extras, at + word))
        positions = load_each(extras, at, at + 2, at + 4, at + 6)
        highest, lowest = max_fields(highest, positions), max_fields(lowest, ~positions)
    widen_bounds(tally, highest, lowest)
