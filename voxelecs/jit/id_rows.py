"""SIMD operations on rows of 64 block ids, for packing and unpacking chunks. They work on any processor."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from voxelecs.jit.bits import intrinsic

_ID = ir.IntType(16)
_ROW = ir.VectorType(_ID, 64)


def _row_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _ROW.as_pointer())


def _repeated(builder: Any, block: Any) -> Any:
    undefined = ir.Constant(_ROW, ir.Undefined)
    first = builder.insert_element(undefined, builder.trunc(block, _ID), ir.IntType(32)(0))
    return builder.shuffle_vector(first, undefined, ir.Constant(ir.VectorType(ir.IntType(32), 64), None))


def _as_booleans(builder: Any, word: Any) -> Any:
    """A vector with a boolean for each bit of a word.

    LLVM has good code for the plain cast only on x86-64. On ARM64 it moves the bits one by one, and a row
    takes 176 instructions to paint instead of 46. The other form is up to a fifth slower with AVX2.
    """
    if builder.module.triple.startswith("x86_64"):
        return builder.bitcast(word, ir.VectorType(ir.IntType(1), 64))
    quarters = builder.bitcast(word, ir.VectorType(_ID, 4))
    order = ir.Constant(ir.VectorType(ir.IntType(32), 64), [k // 16 for k in range(64)])
    bits = _ROW([1 << (k % 16) for k in range(64)])
    picked = builder.and_(builder.shuffle_vector(quarters, quarters, order), bits)
    return builder.icmp_unsigned("==", picked, bits)


def _paint(builder: Any, address: Any, mask: Any, block: Any) -> None:
    row = _row_at(builder, address)
    painted = builder.select(
        _as_booleans(builder, mask), _repeated(builder, block), builder.load(row, align=2)
    )
    builder.store(painted, row, align=2)


@intrinsic
def row_equals(typing_context: Any, address: Any, block: Any) -> Any:
    """A word whose bit k says that the k-th id at `address` is `block`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = builder.load(_row_at(builder, args[0]), align=2)
        return builder.bitcast(builder.icmp_unsigned("==", row, _repeated(builder, args[1])), ir.IntType(64))

    return types.uint64(types.int64, types.int64), generate


@intrinsic
def fill_row(typing_context: Any, address: Any, block: Any) -> Any:
    """Set the 64 ids at `address` to `block`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(_repeated(builder, args[1]), _row_at(builder, args[0]), align=2)

    return types.void(types.int64, types.int64), generate


@intrinsic
def paint_row(typing_context: Any, address: Any, mask: Any, block: Any) -> Any:
    """Set those of the 64 ids at `address` whose bit in `mask` is set to `block`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _paint(builder, *args)

    return types.void(types.int64, types.uint64, types.int64), generate


@intrinsic
def stack_row(typing_context: Any) -> Any:
    """The address of room for 64 ids in the calling function's frame."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, _ROW), ir.IntType(64))

    return types.int64(), generate
