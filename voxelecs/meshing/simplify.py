"""Turns a mesh of the built-in mesher into one with fewer quads, which looks the same from afar.

Opaque and foliage quads are taken apart into unit faces, and merged again wherever their shading is nearly
equal. Foliage stops swaying. A plant's back-to-back quads become two-sided ones, and a swaying plant keeps
one of its two pictures. All other quads are copied. No surface of a cube moves, so no crack can open.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import EMITS, IS_SOLID, SWAYS
from voxelecs.jit.bits import words_at
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.jit.operations import get, low_bits, lowest_bit, put, shift_down, word_at
from voxelecs.jit.simd import LANES, load, splat, store
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.shading import FLAGS_SHIFT, SHADE_SHIFT

Words = NDArray[np.int64]
Bytes = NDArray[np.uint8]

# The words of a task. SOURCE, TARGET and PACKED are addresses: of the vertices, of room for as many, and of
# room for nine words a quad. COUNTS: the quads in each pass, which the kernel replaces with the target's.
# PATTERNS: how many it has packed; see `_pack`.
SOURCE, TARGET, PACKED, PATTERNS, COUNTS, TASK_WORDS = 0, 1, 2, 3, 4, 9
# What becomes of a model.
_COPIED, _TWO_SIDED, _THINNED = range(3)

# How far a face may differ from the first of its quad, in the sums over their four corners: by one level of
# occlusion at each corner, and by half a level of light. More would merge more, and blur the shading.
AO_TOLERANCE, LIGHT_TOLERANCE = 4, 2 * vertex.LIGHT_UNIT

MAX_PATTERNS = 1 << 16
POSITION_MASK = (1 << 48) - 1

QUAD_WORDS, _QUAD_BYTES = 8, 64
# The grid has a word for each of 65 planes and 64 rows along u, with a bit for each face along v; and then,
# for each such face, its block and its quad. The last words remember patterns by their hash.
_ROWS = 65 * 64 + 1
_HASHES = 65 * _ROWS
_HASH_BITS = 13
GRID_WORDS = _HASHES + (1 << _HASH_BITS)
# A quad's *shading* is nine words. The first has the sums over its corners, as 12-bit fields: four of light,
# then occlusion. Then come sky, red and green at each corner, and blue and occlusion at each, as 21-bit
# fields, in which 4,096 faces can be added up.
SHADING_WORDS = 9
_FIELD = (1 << 21) - 1
_EACH_SUM = sum(1 << 12 * field for field in range(5))
_TOLERANCES = LIGHT_TOLERANCE * (_EACH_SUM >> 12) | AO_TOLERANCE << 48
_SIGNS = _EACH_SUM << 11
_SHADING_BITS = 0xFFFF_FFFF | vertex.OPENNESS_MASK << SHADE_SHIFT | vertex.SWAY << FLAGS_SHIFT


@inline
def _set_word(address: int, word: int) -> None:
    words_at(address)[0] = word


@inline
def _corner_of(attributes: int) -> int:
    """Bit 0 is set at a quad's high end along u, and bit 1 along v."""
    return (attributes >> FLAGS_SHIFT + 3) & 3


@inline
def _shifts(face: int) -> tuple[int, int, int]:
    """Where a vertex's first word has the whole voxels along a face's normal, u and v."""
    return 8 + 16 * (face >> 1), 24 if face < 2 else 8, 40 if face < 4 else 24


@inline
def _voxels(position: int, shift: int) -> int:
    return min((position >> shift) & 255, 64)


@helper
def _lay_out(quad: int, index: int, face: int, grid: Words, shadings: Words) -> None:
    """Notes a quad's shading, and puts its unit faces on the grid."""
    total = low = high = 0
    for at in range(quad, quad + _QUAD_BYTES, 16):
        word = word_at(at + 8)
        sky, red, green, blue = word & 255, (word >> 8) & 255, (word >> 16) & 255, (word >> 24) & 255
        corner, ao = _corner_of(word), (word >> SHADE_SHIFT) & vertex.OPENNESS_MASK
        total += sky | red << 12 | green << 24 | blue << 36 | ao << 48
        put(shadings, SHADING_WORDS * index + 1 + corner, sky | red << 21 | green << 42)
        put(shadings, SHADING_WORDS * index + 1 + LANES + corner, blue | ao << 21)
        low, high = word_at(at) if corner == 0 else low, word_at(at) if corner == 3 else high
    put(shadings, SHADING_WORDS * index, total)
    along, along_u, along_v = _shifts(face)
    plane, v0, v1 = 64 * _voxels(low, along), _voxels(low, along_v), _voxels(high, along_v)
    for row in range(plane + _voxels(low, along_u), plane + _voxels(high, along_u)):
        put(grid, row, get(grid, row) | low_bits(v1) & ~low_bits(v0))
        for v in range(v0, v1):
            put(grid, _ROWS + 64 * row + v, low & ~POSITION_MASK | index)


@helper
def _take(grid: Words, shadings: Words, row: int, v0: int, v1: int, first: int, sums: Words) -> bool:
    """If these faces of a row are all left, and like the first, removes them and adds up their shading."""
    wanted = low_bits(v1) & ~low_bits(v0)
    if get(grid, row) & wanted != wanted:
        return False
    own, colors, others = get(shadings, SHADING_WORDS * (first & POSITION_MASK)), splat(0), splat(0)
    for cell in range(_ROWS + 64 * row + v0, _ROWS + 64 * row + v1):
        at = SHADING_WORDS * (get(grid, cell) & POSITION_MASK)
        gap = get(shadings, at) - own
        # With its top bit set beforehand, a field keeps it unless it falls below zero.
        alike = (_SIGNS + _TOLERANCES + gap) & (_SIGNS + _TOLERANCES - gap) & _SIGNS == _SIGNS
        if not alike or (get(grid, cell) ^ first) >> 48:
            return False
        colors, others = colors + load(shadings, at + 1), others + load(shadings, at + 1 + LANES)
    put(grid, row, get(grid, row) & ~wanted)
    store(sums, 0, load(sums, 0) + colors)
    store(sums, LANES, load(sums, LANES) + others)
    return True


@helper
def _merge(source: int, target: int, row: int, face: int, grid: Words, shadings: Words, sums: Words) -> None:
    """Writes the quad that grows from a row's first face. Each corner gets the mean of the faces' corners."""
    v0 = v1 = lowest_bit(get(grid, row))
    first, height = get(grid, _ROWS + 64 * row + v0), 1
    store(sums, 0, splat(0))
    store(sums, LANES, splat(0))
    while v1 < 64 and _take(grid, shadings, row, v1, v1 + 1, first, sums):
        v1 += 1
    while (row + height) & 63 and _take(grid, shadings, row + height, v0, v1, first, sums):
        height += 1
    along, along_u, along_v = _shifts(face)
    area, quad = height * (v1 - v0), source + _QUAD_BYTES * (first & POSITION_MASK)
    low = first & ~POSITION_MASK | (row >> 6) << along | (row & 63) << along_u | v0 << along_v
    share, half = -(-(1 << 40) // area), area >> 1  # dividing by multiplying, exact for these sums
    ao_left = half  # occlusion has few levels, so what is rounded off at one corner goes to the next
    for corner in range(4):
        colors, others = get(sums, corner), get(sums, LANES + corner)
        ao = (ao_left + (others >> 21)) * share >> 40
        ao_left += (others >> 21) - ao * area
        word = ao << SHADE_SHIFT | (((others & _FIELD) + half) * share >> 40) << 24
        for channel in range(3):
            word |= ((((colors >> 21 * channel) & _FIELD) + half) * share >> 40) << 8 * channel
        put(sums, corner, word)
    for at in range(0, _QUAD_BYTES, 16):
        word = word_at(quad + at + 8)
        corner = _corner_of(word)
        reach = ((corner & 1) * height << along_u) + ((corner >> 1) * (v1 - v0) << along_v)
        _set_word(target + at, low + reach)
        _set_word(target + at + 8, word & ~_SHADING_BITS | get(sums, corner))


@inline
def _copy_quad(source: int, target: int) -> int:
    """Returns the address after the copy."""
    for at in range(0, _QUAD_BYTES, 8):
        _set_word(target + at, word_at(source + at))
    return target + _QUAD_BYTES


@helper
def _merge_pass(source: int, count: int, target: int, grid: Words, shadings: Words, sums: Words) -> int:
    """Merges a pass, one direction at a time. Returns the address after the last quad that it wrote.

    A direction that would gain quads keeps those that it has.
    """
    end = source + _QUAD_BYTES * count
    while source < end:
        face, count = (word_at(source + 8) >> FLAGS_SHIFT) & vertex.FACE_MASK, 0
        quad = source
        while quad < end and (word_at(quad + 8) >> FLAGS_SHIFT) & vertex.FACE_MASK == face:
            _lay_out(quad, count, face, grid, shadings)
            quad, count = quad + _QUAD_BYTES, count + 1
        made = 0
        for row in range(_ROWS):
            while get(grid, row):
                _merge(source, target + _QUAD_BYTES * min(made, count - 1), row, face, grid, shadings, sums)
                made += 1
        for at in range(0, _QUAD_BYTES * count if made > count else 0, _QUAD_BYTES):
            _copy_quad(source + at, target + at)
        source, target = quad, target + _QUAD_BYTES * min(made, count)
    return target


@inline
def _treatment(quad: int, crosses: Bytes, shapes: NDArray[np.uint16], flags: Bytes, climbable: Bytes) -> int:
    """A plant is a cross. It is thinned if it sways, gives no light, and neither stops nor holds a body."""
    block = shift_down(word_at(quad), 48)
    is_small = get(flags, block) & (SWAYS | EMITS | IS_SOLID) | get(climbable, block) == SWAYS
    return get(crosses, get(shapes, block)) * (_THINNED if is_small else _TWO_SIDED)


@inline
def _is_kept(quad: int, treatment: int) -> bool:
    """Whether a quad of a plant is kept. Neighbours keep different pictures, so that some face every way."""
    position, normal = word_at(quad), word_at(quad + 8) >> SHADE_SHIFT + vertex.NORMAL_SHIFT
    faces_x, faces_y, is_odd = (normal >> 1) & 1, (normal >> 3) & 1, ((position >> 8) ^ (position >> 24)) & 1
    return bool(faces_y and (treatment == _TWO_SIDED or faces_x == is_odd))


@helper
def _pack(source: int, count: int, packed: int, grid: Words) -> int:
    """Stores quads in about a quarter of their room, with no loss. Returns the number of *patterns*.

    A pattern is a quad moved so that its first vertex is at the origin. First comes a word for each quad,
    with that vertex's position and, in its top 16 bits, the number of its pattern. Then come the patterns.
    """
    patterns, known = packed + 8 * count, 0
    for index in range(count):
        quad, new = source + _QUAD_BYTES * index, patterns + _QUAD_BYTES * known
        position, mixed = word_at(quad) & POSITION_MASK, np.uint64(0)
        for at in range(0, _QUAD_BYTES, 8):
            word = word_at(quad + at) - (0 if at & 8 else position)
            _set_word(new + at, word)
            mixed = ((mixed >> np.uint64(29)) ^ mixed ^ np.uint64(word)) * np.uint64(0x9E37_79B9_7F4A_7C15)
        slot = _HASHES + shift_down(np.int64(mixed), 64 - _HASH_BITS)
        pattern, differs = min(get(grid, slot), known), 0  # the slot may be left from another mesh
        for at in range(0, _QUAD_BYTES, 8):
            differs |= word_at(patterns + _QUAD_BYTES * pattern + at) ^ word_at(new + at)
        if differs or pattern == known:
            pattern, known = known, known + 1
            put(grid, slot, pattern)
        _set_word(packed + 8 * index, position | pattern << 48)
    return known


_BYTES, _WORDS = types.uint8[::1], types.int64[::1]


@entry(types.int64[:, ::1], _BYTES, types.uint16[::1], _BYTES, _BYTES, _WORDS, _WORDS, _WORDS)
def simplify_meshes(
    tasks: Words,
    crosses: Bytes,
    shapes: NDArray[np.uint16],
    flags: Bytes,
    climbable: Bytes,
    grid: Words,
    shadings: Words,
    sums: Words,
) -> None:
    """Simplifies and packs the mesh of each task. The last three arguments are scratch memory.

    `crosses` is 1 for each shape with the quads of `Shape.cross`, and the next three are of `BlockTables`.
    `grid` is zeroed at first, `shadings` has room for the largest mesh, and `sums` has eight words.
    """
    for task in range(0, tasks.size, TASK_WORDS):
        source, start, counts = get(tasks, task + SOURCE), get(tasks, task + TARGET), task + COUNTS
        opaque, foliage, models = get(tasks, counts), get(tasks, counts + 1), get(tasks, counts + 4)
        blended = get(tasks, counts + 2) + get(tasks, counts + 3)
        total = opaque + foliage + blended + models
        put(tasks, task + PATTERNS, _pack(source, total, get(tasks, task + PACKED), grid))

        opaque_end = _merge_pass(source, opaque, start, grid, shadings, sums)
        target = _merge_pass(source + _QUAD_BYTES * opaque, foliage, opaque_end, grid, shadings, sums)
        first_model, end = source + _QUAD_BYTES * (total - models), source + _QUAD_BYTES * total
        for quad in range(first_model, end, _QUAD_BYTES):  # the foliage pass is drawn two-sided
            treatment = _treatment(quad, crosses, shapes, flags, climbable)
            if treatment != _COPIED and _is_kept(quad, treatment):
                target = _copy_quad(quad, target)
        foliage_end = target
        for quad in range(first_model - _QUAD_BYTES * blended, end, _QUAD_BYTES):
            if quad < first_model or _treatment(quad, crosses, shapes, flags, climbable) == _COPIED:
                target = _copy_quad(quad, target)
        put(tasks, counts, (opaque_end - start) // _QUAD_BYTES)
        put(tasks, counts + 1, (foliage_end - opaque_end) // _QUAD_BYTES)
        put(tasks, counts + 4, (target - foliage_end) // _QUAD_BYTES - blended)
