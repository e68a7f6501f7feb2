"""The mesher's vector operations: on rows of 64 uint16 cells, and on the four corners of a quad."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from voxelecs.lighting.lanes import FIELDS, VECTOR, WORDS
from voxelecs.lighting.operations import (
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

_ROW = ir.VectorType(I16, 64)
_BYTES = ir.VectorType(I8, 32)


@operation(INT, ARRAY, INT, INT)
def rows_equal(builder: Any, cells: Memory, first: Any, second: Any) -> Any:
    """Bit k: ``cells[first + k] == cells[second + k]``."""
    return builder.bitcast(
        builder.icmp_unsigned("==", cells.load(first, _ROW), cells.load(second, _ROW)), I64
    )


@operation(INT, ARRAY, INT, INT)
def row_holds(builder: Any, cells: Memory, start: Any, value: Any) -> Any:
    """Bit k: ``cells[start + k] == value``."""
    wanted = repeat(builder, builder.trunc(value, I16), 64)
    return builder.bitcast(builder.icmp_unsigned("==", cells.load(start, _ROW), wanted), I64)


def _look_up(builder: Any, context: Any, table: Any, indices: Any) -> Any:
    """32 bytes of a 16-byte table, by the low four bits of indices that are below 128."""
    if "+avx2" in context.codegen().magic_tuple()[2].split(","):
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
def row_in_sieve(builder: Any, cells: Memory, start: Any, sieve: Any) -> Any:
    """Bit k: with c the k-th cell, bit ``(c >> 4) & 7`` of byte ``c & 15`` of the sieve."""
    table = shuffle(builder, builder.bitcast(sieve, _BYTES), [*range(16)])
    powers = table.type([1 << (k & 7) for k in range(16)])
    row = builder.and_(cells.load(start, _ROW), _ROW([127] * 64))
    halves = []
    for first in (0, 32):
        low = builder.trunc(shuffle(builder, row, [*range(first, first + 32)]), _BYTES)
        byte = _look_up(builder, cells.context, table, low)
        bit = _look_up(builder, cells.context, powers, builder.lshr(low, _BYTES([4] * 32)))
        found = builder.icmp_unsigned("==", builder.and_(byte, bit), bit)
        halves.append(builder.zext(builder.bitcast(found, I32), I64))
    return builder.or_(halves[0], builder.shl(halves[1], I64(32)))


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


@operation(INT, WORDS)
def diagonal_balance(builder: Any, words: Any) -> Any:
    """The fields of corners 0 and 2 less those of corners 1 and 3, all added up. It must fit an int16."""
    signed = builder.mul(builder.bitcast(words, FIELDS), FIELDS(([1] * 4 + [-1] * 4) * 2))
    return builder.sext(call_llvm(builder, "llvm.vector.reduce.add.v16i16", I16, signed), I64)


@operation(VOID, ARRAY, INT, WORDS, WORDS, INT)
def store_quad(builder: Any, vertices: Memory, quad: Any, places: Any, looks: Any, turn: Any) -> None:
    """Writes a quad from its vertices' first and second words. A ``turn`` of 1 takes the other diagonal."""
    start = builder.mul(quad, I64(8))
    for corner in range(4):
        slot = builder.and_(builder.add(turn, I64(corner)), I64(3))
        vertex = shuffle(builder, places, [corner, 4 + corner], looks)
        vertices.store(builder.add(start, builder.mul(slot, I64(2))), vertex)
