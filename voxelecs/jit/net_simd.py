"""The SIMD operations of surface nets: the vertices and normals of eight cells at once.

A cell's corner ``c`` is its voxel at ``x = c >> 2``, ``y = c >> 1 & 1`` and ``z = c & 1``. Each lane of a
vector is one cell, so no sum crosses lanes. Only operations that IEEE 754 rounds exactly are used, so all
targets give the same bits.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir

from voxelecs.jit.operations import ARRAY, I32, I64, INT, VOID, Memory, call_llvm, operation, shuffle
from voxelecs.jit.simd import VECTOR, WORDS

CELL_LANES = 8
# Bits of a corner's *traits*. The first two are those of `BlockTables.surface`.
IS_SMOOTH, IS_RIGID, IS_BLOCKING = 1, 2, 8

_FLOATS, _INTS = ir.VectorType(ir.FloatType(), CELL_LANES), ir.VectorType(I32, CELL_LANES)
_LONGS = ir.VectorType(I64, CELL_LANES)
_STEPS = 4, 2, 1  # between the two corners of an edge, by axis
_LEAST_COSINE = 0.25  # a gradient that is further than this from the faces' direction is not used
_TINY = 1e-30


def _binary(emit: Callable[..., Any]) -> Callable[[_Lanes, _Lanes | float], _Lanes]:
    return lambda self, other: _Lanes(self.builder, emit(self.builder, self.value, self.like(other)))


class _Lanes:
    """Eight floats or booleans in LLVM IR, with operators."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    __add__, __sub__ = _binary(ir.IRBuilder.fadd), _binary(ir.IRBuilder.fsub)
    __mul__, __truediv__ = _binary(ir.IRBuilder.fmul), _binary(ir.IRBuilder.fdiv)
    __and__, __or__, __xor__ = (
        _binary(emit) for emit in (ir.IRBuilder.and_, ir.IRBuilder.or_, ir.IRBuilder.xor)
    )
    __gt__ = _binary(lambda builder, a, b: builder.fcmp_ordered(">", a, b))

    def __invert__(self) -> _Lanes:
        return _Lanes(self.builder, self.builder.not_(self.value))

    def like(self, other: _Lanes | float) -> Any:
        return other.value if isinstance(other, _Lanes) else _FLOATS([float(other)] * CELL_LANES)

    def pick(self, chosen: _Lanes | float, otherwise: _Lanes | float = 0) -> _Lanes:
        return _Lanes(self.builder, self.builder.select(self.value, self.like(chosen), self.like(otherwise)))

    def root(self) -> _Lanes:
        return _Lanes(self.builder, call_llvm(self.builder, "llvm.sqrt.v8f32", _FLOATS, self.value))

    def truncated(self) -> Any:
        return self.builder.fptosi(self.value, _INTS)


Corners = list[_Lanes]
Vector = list[_Lanes]


def _sum(terms: Iterable[_Lanes]) -> _Lanes:
    """Added in pairs, so that fewer additions wait for each other."""
    parts = list(terms)
    half = len(parts) // 2
    return _sum(parts[:half]) + _sum(parts[half:]) if half else parts[0]


def _dot(first: Vector, second: Vector) -> _Lanes:
    return _sum(a * b for a, b in zip(first, second, strict=True))


def _edges(axis: int) -> list[tuple[int, int]]:
    return [(corner, corner | _STEPS[axis]) for corner in range(8) if not corner & _STEPS[axis]]


def _mean_crossing(levels: Corners, solid: Corners) -> Vector:
    """The vertex, from 0 to 1 within its cell."""
    terms: list[list[_Lanes]] = [[], [], []]
    counts = []
    for axis in range(3):
        for a, b in _edges(axis):
            crossed = solid[a] ^ solid[b]
            counts.append(crossed.pick(1))
            terms[axis].append(crossed.pick(levels[a] / (levels[a] - levels[b])))
            for other in range(3):
                if a & _STEPS[other]:
                    terms[other].append(counts[-1])
    count = _sum(counts)
    return [_sum(along) / count for along in terms]


def _slope(levels: Corners, point: Vector, axis: int, rigid: Corners | None) -> _Lanes:
    """How fast the trilinear level falls along an axis. Edges that end in a rigid voxel are left out."""
    u, v = (point[other] for other in range(3) if other != axis)
    both = u * v
    weights = [both - u - v + 1, v - both, u - both, both]
    if rigid is not None:
        weights = [(rigid[a] | rigid[b]).pick(0, w) for w, (a, b) in zip(weights, _edges(axis), strict=True)]
    fall = _dot(weights, [levels[a] - levels[b] for a, b in _edges(axis)])
    return fall if rigid is None else fall / (_sum(weights) + _TINY)


def _facing(solid: Corners, clear: Corners, axis: int) -> _Lanes:
    """How many more of the cell's faces look forwards along an axis than backwards."""
    return _sum((solid[a] & clear[b]).pick(1) - (solid[b] & clear[a]).pick(1) for a, b in _edges(axis))


def _normal(gradient: Vector, facing: Vector) -> Vector:
    """The gradient if it agrees with the faces, or else their direction, or else up; of unit length."""
    along, size, face_size = _dot(gradient, facing), _dot(gradient, gradient), _dot(facing, facing)
    has_facing = face_size > 0
    agrees = (along > 0) & (along * along > size * face_size * _LEAST_COSINE**2)
    usable = (size > _TINY) & (agrees | ~has_facing)
    fallback = [facing[0], facing[1], has_facing.pick(facing[2], 1)]
    length = usable.pick(size, has_facing.pick(face_size, 1)).root()
    return [usable.pick(slope, other) / length for slope, other in zip(gradient, fallback, strict=True)]


def _each(kind: Any, value: int) -> Any:
    return kind([value] * CELL_LANES)


def _write(builder: Any, point: Vector, normal: Vector, places: Memory, normals: Memory, first: Any) -> None:
    place, packed = places.load(first, _LONGS), _each(_INTS, 0)
    for axis in range(3):
        offset = builder.zext((point[axis] * 256 + 0.5).truncated(), _LONGS)
        place = builder.add(place, builder.shl(offset, _each(_LONGS, 16 * axis)))
        byte = (normal[axis] * 127 + 128.5).truncated()
        packed = builder.or_(packed, builder.shl(byte, _each(_INTS, 8 * axis)))
    places.store(first, place)
    normals.store(first, packed)


def _halves(builder: Any, words: Memory, first: Any) -> list[Any]:
    """The low and the high 32 bits of eight words."""
    both = words.load(first, ir.VectorType(I32, 2 * CELL_LANES))
    return [shuffle(builder, both, [*range(half, 2 * CELL_LANES, 2)]) for half in (0, 1)]


def _bytes(builder: Any, words: Memory, first: Any, mask: int) -> list[Any]:
    """Some bits of each byte of eight words."""
    return [
        builder.and_(builder.lshr(half, _each(_INTS, shift)), _each(_INTS, mask))
        for half in _halves(builder, words, first)
        for shift in range(0, 32, 8)
    ]


@operation(VOID, ARRAY, ARRAY, ARRAY, ARRAY, INT)
def shape_ground(
    builder: Any, magnitudes: Memory, traits: Memory, places: Memory, normals: Memory, first: Any
) -> None:
    """Works out eight vertices of a world's ground, from index ``first`` of each array.

    A word of ``magnitudes`` or ``traits`` has a byte for each corner. The vertex's offset in its cell, in
    1/256 voxel, is added to the three low fields of ``places``. ``normals`` gets three bytes in a uint32.
    """
    solid, rigid, blocking = (
        [
            _Lanes(builder, builder.icmp_unsigned("!=", bits, _each(_INTS, 0)))
            for bits in _bytes(builder, traits, first, trait)
        ]
        for trait in (IS_SMOOTH, IS_RIGID, IS_SMOOTH | IS_BLOCKING)
    )
    sizes = [
        _Lanes(builder, builder.sitofp(size, _FLOATS)) for size in _bytes(builder, magnitudes, first, 255)
    ]
    levels = [
        inside.pick((size > 1).pick(size, 1), size * -1) for inside, size in zip(solid, sizes, strict=True)
    ]
    pinned = functools.reduce(operator.or_, rigid)
    point = [pinned.pick(0.5, mean) for mean in _mean_crossing(levels, solid)]
    gradient = [_slope(levels, point, axis, rigid) for axis in range(3)]
    facing = [_facing(solid, [~corner for corner in blocking], axis) for axis in range(3)]
    _write(builder, point, _normal(gradient, facing), places, normals, first)


@operation(VOID, ARRAY, INT, INT, ARRAY, ARRAY, INT)
def shape_samples(
    builder: Any, pairs: Memory, start: Any, stride: Any, places: Memory, normals: Memory, first: Any
) -> None:
    """`shape_ground` for float32 samples. ``pairs[start + k * stride]`` has corners 2k and 2k + 1."""
    levels = [
        _Lanes(builder, builder.bitcast(half, _FLOATS))
        for pair in range(4)
        for half in _halves(builder, pairs, builder.add(start, builder.mul(stride, I64(pair))))
    ]
    solid = [level > 0 for level in levels]
    ones = [corner.pick(1) for corner in solid]
    point = _mean_crossing(levels, solid)
    gradient = [_slope(levels, point, axis, None) for axis in range(3)]
    facing = [_sum(ones[a] - ones[b] for a, b in _edges(axis)) for axis in range(3)]
    _write(builder, point, _normal(gradient, facing), places, normals, first)


@operation(INT, ARRAY, INT)
def get_pair(builder: Any, array: Memory, index: Any) -> Any:
    """Two neighbouring elements as one number, with the first in the low bits."""
    return builder.zext(array.load(index, ir.IntType(2 * array.element.width)), I64)


@operation(VOID, ARRAY, INT, INT)
def put_word(builder: Any, array: Memory, index: Any, word: Any) -> None:
    """Sets the eight bytes that start at an element."""
    array.store(index, word)


@operation(INT, INT)
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@operation(INT, INT, INT)
def squared_distance(builder: Any, first: Any, second: Any) -> Any:
    """Between two points that are the three low 16-bit fields of words, and less than 2**15 apart."""
    fields = ir.VectorType(ir.IntType(16), 4)
    apart = builder.sub(builder.bitcast(first, fields), builder.bitcast(second, fields))
    apart = builder.sext(builder.and_(apart, fields([-1, -1, -1, 0])), ir.VectorType(I32, 4))
    return builder.zext(
        call_llvm(builder, "llvm.vector.reduce.add.v4i32", I32, builder.mul(apart, apart)), I64
    )


@operation(INT, ARRAY, INT)
def positive_floats(builder: Any, floats: Memory, start: Any) -> Any:
    """Bit k: the k-th of 32 float32 is above 0. Their array is of uint32."""
    row = ir.VectorType(I32, 32)
    return builder.zext(
        builder.bitcast(builder.icmp_signed(">", floats.load(start, row), row(None)), I32), I64
    )


@operation(WORDS, WORDS, WORDS)
def largest_sizes(builder: Any, largest: Any, floats: Any) -> Any:
    """For each of eight float32, the larger of ``largest`` and its size. NaN is the largest of all."""
    sizes = builder.and_(builder.bitcast(floats, _INTS), _each(_INTS, 0x7FFF_FFFF))
    return builder.bitcast(
        call_llvm(builder, "llvm.umax.v8i32", _INTS, builder.bitcast(largest, _INTS), sizes), VECTOR
    )
