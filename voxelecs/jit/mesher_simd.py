"""The mesher's SIMD operations: on rows of 64 cells, on ``Words`` as bytes, and on a quad's corners."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core.registry import cpu_target

from voxelecs.jit.operations import (
    ARRAY,
    I8,
    I16,
    I32,
    I64,
    INT,
    VOID,
    Memory,
    call_llvm,
    operation,
    repeat,
    shuffle,
)
from voxelecs.jit.simd import FIELDS, VECTOR, WORDS

_BYTES = ir.VectorType(I8, 32)


def _half(builder: Any, cells: Memory, start: Any, skip: int) -> Any:
    return cells.load(builder.add(start, I64(skip)), ir.VectorType(cells.element, 32))


def _as_word(builder: Any, test: Callable[[int], Any]) -> Any:
    """The 64 bits of a test on both halves of a row.

    The empty assembly hides where the word came from. Otherwise LLVM carries it across branches as a vector
    of 64 booleans, a byte at a time, and classifying takes ten times as long.
    """
    lower, upper = (builder.zext(builder.bitcast(test(skip), I32), I64) for skip in (0, 32))
    word = builder.or_(lower, builder.shl(upper, I64(32)))
    return builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [word], side_effect=False)


@operation(INT, ARRAY, INT, INT)
def rows_equal(builder: Any, cells: Memory, *starts: Any) -> Any:
    """Bit k: the k-th cells from two starts are equal."""
    return _as_word(
        builder, lambda skip: builder.icmp_unsigned("==", *(_half(builder, cells, at, skip) for at in starts))
    )


@operation(INT, ARRAY, INT, INT)
def row_holds(builder: Any, cells: Memory, start: Any, value: Any) -> Any:
    """Bit k: ``cells[start + k] == value``."""
    wanted = repeat(builder, builder.trunc(value, cells.element), 32)
    return _as_word(
        builder, lambda skip: builder.icmp_unsigned("==", _half(builder, cells, start, skip), wanted)
    )


def _look_up(builder: Any, table: Any, indices: Any) -> Any:
    """32 bytes of a 16-byte table, by the low four bits of indices that are below 128."""
    if "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2].split(","):
        twice = shuffle(builder, table, [*range(16)] * 2)
        return call_llvm(builder, "llvm.x86.avx2.pshuf.b", _BYTES, twice, indices)
    indices = builder.and_(indices, _BYTES([15] * 32))
    halves = []
    for start in (0, 16):  # LLVM knows this pattern, 16 bytes at a time, as a table instruction
        half, found = shuffle(builder, indices, [*range(start, start + 16)]), table
        for k in map(I32, range(16)):
            byte = builder.extract_element(table, builder.extract_element(half, k))
            found = builder.insert_element(found, byte, k)
        halves.append(found)
    return shuffle(builder, halves[0], [*range(32)], halves[1])


@operation(INT, ARRAY, INT, WORDS)
def row_in_filter(builder: Any, cells: Memory, start: Any, id_filter: Any) -> Any:
    """Bit k: with c the k-th cell, bit ``(c >> 4) & 7`` of byte ``c & 15`` of the filter."""
    table = shuffle(builder, builder.bitcast(id_filter, _BYTES), [*range(16)])
    powers = table.type([1 << (k & 7) for k in range(16)])

    def test(skip: int) -> Any:
        low = builder.and_(_half(builder, cells, start, skip), _BYTES([127] * 32))
        bit = _look_up(builder, powers, builder.lshr(low, _BYTES([4] * 32)))
        return builder.icmp_unsigned("==", builder.and_(_look_up(builder, table, low), bit), bit)

    return _as_word(builder, test)


@operation(WORDS, WORDS, WORDS)
def look_up(builder: Any, table: Any, indices: Any) -> Any:
    """For each byte of ``indices``, which is below 16, that byte of the table."""
    table = shuffle(builder, builder.bitcast(table, _BYTES), [*range(16)])
    return builder.bitcast(_look_up(builder, table, builder.bitcast(indices, _BYTES)), VECTOR)


@operation(WORDS, WORDS, WORDS)
def equal_bytes(builder: Any, first: Any, second: Any) -> Any:
    """All ones in the bytes that are equal."""
    equal = builder.icmp_unsigned("==", builder.bitcast(first, _BYTES), builder.bitcast(second, _BYTES))
    return builder.bitcast(builder.sext(equal, _BYTES), VECTOR)


@operation(WORDS, INT, INT)
def bits_as_bytes(builder: Any, word: Any, half: Any) -> Any:
    """A byte, 0 or 1, for each bit of a word's lower (0) or upper (1) half."""
    copies = builder.bitcast(repeat(builder, word, 4), _BYTES)
    # A one-instruction byte shuffle cannot cross 16-byte halves, so each half reads its own copy of the word.
    lower, upper = (
        shuffle(builder, copies, [k // 16 * 16 + k // 8 + skip for k in range(32)]) for skip in (0, 4)
    )
    spread = builder.select(builder.trunc(half, ir.IntType(1)), upper, lower)
    picked = builder.and_(spread, _BYTES([1 << (k & 7) for k in range(32)]))
    return builder.bitcast(call_llvm(builder, "llvm.umin.v32i8", _BYTES, picked, _BYTES([1] * 32)), VECTOR)


@operation(WORDS, ARRAY, INT, INT)
def load_bytes_of(builder: Any, ids: Memory, start: Any, shift: Any) -> Any:
    """The low byte of each of 32 uint16, after a shift down."""
    moved = builder.lshr(
        ids.load(start, ir.VectorType(I16, 32)), repeat(builder, builder.trunc(shift, I16), 32)
    )
    return builder.bitcast(builder.trunc(moved, _BYTES), VECTOR)


@operation(VOID, ARRAY, INT, WORDS)
def store_half(builder: Any, array: Memory, index: Any, words: Any) -> None:
    """Stores the first 16 bytes."""
    array.store(index, shuffle(builder, words, [0, 1]))


@operation(WORDS, ARRAY, INT, INT, INT, INT)
def load_levels(builder: Any, light: Memory, *cells: Any) -> Any:
    """Four cells of light, one to a lane, with each of their four nibbles in a field of its own."""
    values = ir.VectorType(I16, 4)(None)
    for index, cell in enumerate(cells):
        values = builder.insert_element(values, light.load(cell, I16), I32(index))
    copies = shuffle(builder, values, [index // 4 for index in range(16)])
    on_top = builder.mul(copies, FIELDS([4096, 256, 16, 1] * 4))
    return builder.bitcast(builder.lshr(on_top, FIELDS([12] * 16)), VECTOR)


@operation(WORDS, WORDS)
def fields_as_bytes(builder: Any, words: Any) -> Any:
    """The low bytes of each lane's four fields, side by side in its low half."""
    order = [8 * (k // 8) + 2 * (k % 8) if k % 8 < 4 else 32 for k in range(32)]
    return builder.bitcast(shuffle(builder, builder.bitcast(words, _BYTES), order, _BYTES(None)), VECTOR)


@operation(WORDS, WORDS)
def diagonal_balance(builder: Any, words: Any) -> Any:
    """In every lane's top field: the sum of the fields of corners 0 and 2, minus that of corners 1 and 3."""
    total = builder.mul(builder.bitcast(words, FIELDS), FIELDS(([1] * 4 + [-1] * 4) * 2))
    for distance in (8, 4, 2, 1):
        total = builder.add(total, shuffle(builder, total, [k ^ distance for k in range(16)]))
    return builder.bitcast(total, VECTOR)


@operation(VOID, ARRAY, INT, WORDS, WORDS, WORDS)
def store_quad(builder: Any, vertices: Memory, quad: Any, positions: Any, attributes: Any, turn: Any) -> None:
    """Writes a quad from its vertices' two words. A negative ``turn`` takes the other diagonal."""
    # The corners are rotated with a select. Store addresses that depended on the shading would make the next
    # quad's loads wait for it.
    turned = builder.icmp_signed("<", turn, VECTOR(None))
    first, second = (shuffle(builder, positions, [k, k + 4, k + 2, k + 6], attributes) for k in (0, 1))
    even = builder.select(turned, shuffle(builder, second, [2, 3, 0, 1]), first)
    odd = builder.select(turned, first, second)
    vertices.store(builder.mul(quad, I64(8)), shuffle(builder, even, [0, 1, 4, 5, 2, 3, 6, 7], odd))
