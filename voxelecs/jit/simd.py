"""``Words``: four 64-bit words in one vector register, for kernels.

It has ``& | ^ ~ + -``, and ``<<`` and ``>>`` (zeros shifted in) by an integer from 0 to 63. Spelling the
vectors out is quicker to compile than leaving them to LLVM's vectoriser, and cannot silently fall back to
scalars. Each word is a SIMD *lane*. Some operations see each word as four 16-bit *fields*.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import ConcreteTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from voxelecs.jit.operations import (
    ARRAY,
    I16,
    I64,
    INT,
    VOID,
    Memory,
    call_llvm,
    operation,
    repeat,
    shuffle,
)

LANES = 4
Words = Any
VECTOR = ir.VectorType(I64, LANES)
FIELDS = ir.VectorType(I16, 4 * LANES)


class WordsType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Words")


@register_model(WordsType)
class _WordsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


WORDS: object = WordsType()


def _define(name: str, parameters: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    """Gives ``Words`` an operator, and its in-place form if there is one."""
    for function in filter(None, (getattr(operator, f"__{form}{name}__", None) for form in ("", "i"))):
        infer_global(function)(type(name, (ConcreteTemplate,), {"cases": [signature(WORDS, *parameters)]}))
        lower_builtin(function, *parameters)(lambda context, builder, _, args: emit(builder, *args))


_define("and", (WORDS, WORDS), ir.IRBuilder.and_)
_define("or", (WORDS, WORDS), ir.IRBuilder.or_)
_define("xor", (WORDS, WORDS), ir.IRBuilder.xor)
_define("add", (WORDS, WORDS), ir.IRBuilder.add)
_define("sub", (WORDS, WORDS), ir.IRBuilder.sub)
_define("invert", (WORDS,), ir.IRBuilder.not_)
_define("lshift", (WORDS, INT), lambda builder, words, by: builder.shl(words, repeat(builder, by, LANES)))
_define("rshift", (WORDS, INT), lambda builder, words, by: builder.lshr(words, repeat(builder, by, LANES)))


@operation(WORDS, INT)
def splat(builder: Any, word: Any) -> Any:
    """The same word in every lane."""
    return repeat(builder, word, LANES)


@operation(WORDS, ARRAY, INT)
def load(builder: Any, array: Memory, index: Any) -> Any:
    """The 32 bytes that start at an element."""
    return array.load(index, VECTOR)


@operation(VOID, ARRAY, INT, WORDS)
def store(builder: Any, array: Memory, index: Any, words: Any) -> None:
    array.store(index, words)


@operation(WORDS, INT, INT)
def load_spaced(builder: Any, address: Any, spacing: Any) -> Any:
    """Four words ``spacing`` bytes apart, from an unchecked address."""
    words = VECTOR(None)
    for index in range(LANES):
        at = builder.inttoptr(builder.add(address, builder.mul(spacing, I64(index))), I64.as_pointer())
        words = builder.insert_element(words, builder.load(at), I64(index))
    return words


@operation(WORDS, INT)
def load_at(builder: Any, address: Any) -> Any:
    """The four words at an unchecked address."""
    return builder.load(builder.inttoptr(address, VECTOR.as_pointer()), align=8)


@operation(WORDS, ARRAY, INT, INT, INT, INT)
def load_each(builder: Any, array: Memory, *indices: Any) -> Any:
    """Four words from anywhere in an array."""
    words = VECTOR(None)
    for position, index in enumerate(indices):
        words = builder.insert_element(words, array.load(index, I64), I64(position))
    return words


@operation(INT, WORDS, INT)
def bit_of_lanes(builder: Any, words: Any, index: Any) -> Any:
    """Four bits: bit ``index`` of each lane."""
    on_top = builder.shl(words, repeat(builder, builder.xor(index, I64(63)), LANES))
    return builder.zext(
        builder.bitcast(builder.icmp_signed("<", on_top, VECTOR(None)), ir.IntType(LANES)), I64
    )


@operation(INT, WORDS, INT)
def lane(builder: Any, words: Any, index: Any) -> Any:
    return builder.extract_element(words, index)


@operation(INT, WORDS)
def nonzero_lanes(builder: Any, words: Any) -> Any:
    """Four bits, one for each lane that is not zero."""
    chosen = builder.icmp_unsigned("!=", words, VECTOR(None))
    return builder.zext(builder.bitcast(chosen, ir.IntType(LANES)), I64)


@operation(WORDS, INT)
def chosen_lanes(builder: Any, bits: Any) -> Any:
    """All ones in the lanes whose bit, among the lowest four, is set."""
    picked = builder.and_(repeat(builder, bits, LANES), VECTOR([1 << index for index in range(LANES)]))
    return builder.sext(builder.icmp_unsigned("!=", picked, VECTOR(None)), VECTOR)


@operation(WORDS, WORDS)
def zero_lanes(builder: Any, words: Any) -> Any:
    """All ones in the lanes that are zero."""
    return builder.sext(builder.icmp_unsigned("==", words, VECTOR(None)), VECTOR)


@operation(INT, WORDS)
def union(builder: Any, words: Any) -> Any:
    """The OR of the four lanes."""
    return call_llvm(builder, "llvm.vector.reduce.or.v4i64", I64, words)


@operation(WORDS, WORDS, INT)
def shifted(builder: Any, words: Any, count: Any) -> Any:
    """Each word moved up by any count, or down by a negative one."""
    down = builder.icmp_signed("<", count, I64(0))
    distance = builder.select(down, builder.neg(count), count)
    kept = builder.sext(builder.icmp_unsigned("<", distance, I64(64)), I64)
    distance = builder.and_(distance, I64(63))
    words = builder.shl(words, repeat(builder, builder.select(down, I64(0), distance), LANES))
    words = builder.lshr(words, repeat(builder, builder.select(down, distance, I64(0)), LANES))
    return builder.and_(words, repeat(builder, kept, LANES))


@operation(WORDS, WORDS)
def previous_lanes(builder: Any, words: Any) -> Any:
    """Lane k takes lane k - 1, and the first takes the last."""
    return shuffle(builder, words, [3, 0, 1, 2])


@operation(WORDS, INT)
def chosen_fields(builder: Any, bits: Any) -> Any:
    """All ones in the fields whose bit, among the lowest sixteen, is set."""
    each = FIELDS([1 << index for index in range(16)])
    picked = builder.and_(repeat(builder, builder.trunc(bits, I16), 16), each)
    return builder.bitcast(builder.sext(builder.icmp_unsigned("==", picked, each), FIELDS), VECTOR)


def _fieldwise(builder: Any, combine: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    return builder.bitcast(combine(builder.bitcast(first, FIELDS), builder.bitcast(second, FIELDS)), VECTOR)


@operation(WORDS, WORDS, WORDS)
def multiply_fields(builder: Any, first: Any, second: Any) -> Any:
    return _fieldwise(builder, builder.mul, first, second)


@operation(WORDS, WORDS, WORDS)
def max_fields(builder: Any, first: Any, second: Any) -> Any:
    return _fieldwise(
        builder, lambda a, b: call_llvm(builder, "llvm.umax.v16i16", FIELDS, a, b), first, second
    )


@operation(WORDS, WORDS)
def high_bytes(builder: Any, words: Any) -> Any:
    """Each field divided by 256."""
    return builder.bitcast(builder.lshr(builder.bitcast(words, FIELDS), FIELDS([8] * 16)), VECTOR)
