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
        row = _row_at(builder, args[0])
        chosen = builder.bitcast(args[1], ir.VectorType(ir.IntType(1), 64))
        painted = builder.select(chosen, _repeated(builder, args[2]), builder.load(row, align=2))
        builder.store(painted, row, align=2)

    return types.void(types.int64, types.uint64, types.int64), generate


@intrinsic
def stack_row(typing_context: Any) -> Any:
    """The address of room for 64 ids in the calling function's frame."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, _ROW), ir.IntType(64))

    return types.int64(), generate
