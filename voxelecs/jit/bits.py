"""Intrinsics for bit counting and raw memory. They can be called only from kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

# numba turns uint64 mixed with a signed integer into int64 or float64, so words need typed literals.
NONE = np.uint64(0)
ONE = np.uint64(1)
ALL = np.uint64(0xFFFF_FFFF_FFFF_FFFF)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic


def _counting(emit: Callable[[Any, Any], Any]) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: emit(builder, args[0])


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> Any:
    """The index of the lowest set bit of a uint64, or 64."""
    return _counting(lambda builder, value: builder.cttz(value, cgutils.false_bit))


@intrinsic
def leading_zeros(typing_context: Any, word: Any) -> Any:
    """The number of clear bits above the highest set bit of a uint64, or 64."""
    return _counting(lambda builder, value: builder.ctlz(value, cgutils.false_bit))


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The number of set bits of a uint64."""
    return _counting(lambda builder, value: builder.ctpop(value))


@intrinsic
def address_of(typing_context: Any, array: Any) -> Any:
    """The address of an array's first element.

    numba frees an array after its last use by name, so the caller must keep it alive.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.ptrtoint(data, ir.IntType(64))

    return types.int64(array), generate


def _pointing_to(element: Any) -> Any:
    pointer = types.CPointer(element)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(pointer))

    return pointer(types.int64), generate


@intrinsic
def words_at(typing_context: Any, address: Any) -> Any:
    """An unchecked uint64 pointer to an address."""
    return _pointing_to(types.uint64)


@intrinsic
def ids_at(typing_context: Any, address: Any) -> Any:
    """An unchecked uint16 pointer to an address."""
    return _pointing_to(types.uint16)


@intrinsic
def bytes_at(typing_context: Any, address: Any) -> Any:
    """An unchecked uint8 pointer to an address."""
    return _pointing_to(types.uint8)


@intrinsic
def floats_at(typing_context: Any, address: Any) -> Any:
    """An unchecked float64 pointer to an address."""
    return _pointing_to(types.float64)
