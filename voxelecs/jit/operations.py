"""A short way to define a kernel operation in LLVM IR, and the scalar operations on 64-bit words.

The lighting and meshing kernels keep every word in an int64, so that literals need no casts. Arrays are
indexed flat, whatever their shape, with no wrap-around; under ``NUMBA_BOUNDSCHECK=1`` every access is
checked, vectors included.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NewType, overload

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
Emit = Callable[..., Any]
IntResult = NewType("IntResult", object)  # lets a type checker see which operations give an int

INT = IntResult(types.int64)
VOID: object = types.void
ARRAY = types.Array


class Memory:
    """An array argument, as an operation sees it."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self.context = context
        self.element = context.get_data_type(array_type.dtype)
        self._builder = builder
        self._array = context.make_array(array_type)(context, builder, value)

    def pointer(self, index: Any, count: Any) -> Any:
        """Points at ``count`` elements that start at ``index``."""
        builder = self._builder
        if self.context.enable_boundscheck:
            for end in (index, builder.add(index, builder.sub(count, I64(1)))):
                cgutils.do_boundscheck(self.context, builder, end, self._array.nitems)
        return builder.gep(self._array.data, [index])

    def load(self, index: Any, kind: Any) -> Any:
        return self._builder.load(self._typed(index, kind), align=1)

    def store(self, index: Any, value: Any) -> None:
        self._builder.store(value, self._typed(index, value.type), align=1)

    def _typed(self, index: Any, kind: Any) -> Any:
        bits = kind.count * kind.element.width if isinstance(kind, ir.VectorType) else kind.width
        return self._builder.bitcast(self.pointer(index, I64(bits // self.element.width)), kind.as_pointer())


@overload
def operation(result: IntResult, *parameters: Any) -> Callable[[Emit], Callable[..., int]]: ...
@overload
def operation(result: object, *parameters: Any) -> Callable[[Emit], Callable[..., Any]]: ...
def operation(result: Any, *parameters: Any) -> Callable[[Emit], Callable[..., Any]]:
    """Turns ``emit(builder, *values)`` into a function of the values that kernels can call.

    A parameter given as ``ARRAY`` takes any contiguous integer array, and reaches ``emit`` as a `Memory`.
    """

    def define(emit: Emit) -> Callable[..., Any]:
        def function(*args: Any) -> Any:
            raise TypeError(f"{emit.__name__} can only be called from a kernel")

        def generic(self: Any, args: Any, kwargs: Any) -> Any:
            return result(*(a if p is ARRAY else p for a, p in zip(args, parameters, strict=True)))

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = [
                Memory(context, builder, kind, value) if isinstance(kind, ARRAY) else value
                for kind, value in zip(signature.args, args, strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is VOID else emitted

        function.__name__, function.__doc__ = emit.__name__, emit.__doc__
        template = type(
            emit.__name__, (AbstractTemplate,), {"key": staticmethod(function), "generic": generic}
        )
        infer_global(function, types.Function(template))
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return define


def repeat(builder: Any, value: Any, count: int) -> Any:
    """A vector of ``count`` copies of a scalar."""
    undefined = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    return shuffle(builder, builder.insert_element(undefined, value, I32(0)), [0] * count)


def shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    """The elements of ``vector``, continued by ``second``, at the given positions."""
    positions = ir.Constant(ir.VectorType(I32, len(order)), order)
    return builder.shuffle_vector(vector, vector if second is None else second, positions)


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@operation(INT, ARRAY, INT)
def get(builder: Any, array: Memory, index: Any) -> Any:
    """One element, zero-extended."""
    return builder.zext(array.load(index, array.element), I64)


@operation(VOID, ARRAY, INT, INT)
def put(builder: Any, array: Memory, index: Any, value: Any) -> None:
    """Sets one element to the low bits of a value."""
    array.store(index, builder.trunc(value, array.element))


@operation(VOID, ARRAY, INT, INT)
def clear(builder: Any, array: Memory, start: Any, count: Any) -> None:
    """Zeroes at least one element."""
    cgutils.memset(builder, array.pointer(start, count), builder.mul(count, I64(array.element.width // 8)), 0)


@operation(INT, INT)
def word_at(builder: Any, address: Any) -> Any:
    """The word at an unchecked address."""
    return builder.load(builder.inttoptr(address, I64.as_pointer()))


@operation(VOID, INT)
def prefetch(builder: Any, address: Any) -> None:
    """Asks for a cache line ahead of its use. Any address is safe."""
    pointer = builder.inttoptr(address, I8.as_pointer())
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))


@operation(INT, INT)
def lowest_bit(builder: Any, word: Any) -> Any:
    """The index of the lowest set bit, or 64."""
    return builder.cttz(word, cgutils.false_bit)


@operation(INT, INT)
def bit_length(builder: Any, word: Any) -> Any:
    """One more than the index of the highest set bit, or 0."""
    return builder.sub(I64(64), builder.ctlz(word, cgutils.false_bit))


@operation(INT, INT)
def without_lowest(builder: Any, word: Any) -> Any:
    """``word & (word - 1)``, which numba leaves undefined for bit 63 alone."""
    return builder.and_(word, builder.sub(word, I64(1)))


@operation(INT, INT, INT)
def shift_down(builder: Any, word: Any, count: Any) -> Any:
    """``word >> count`` with zeros shifted in, for a count from 0 to 63."""
    return builder.lshr(word, count)


@operation(INT, INT)
def low_bits(builder: Any, count: Any) -> Any:
    """A word with its lowest ``count`` bits set: none below 1, all above 63."""
    some = builder.not_(builder.shl(I64(-1), builder.and_(count, I64(63))))
    some = builder.select(builder.icmp_signed(">", count, I64(63)), I64(-1), some)
    return builder.select(builder.icmp_signed("<", count, I64(0)), I64(0), some)


@operation(INT, INT, INT)
def bit_of(builder: Any, word: Any, index: Any) -> Any:
    """Bit ``index`` of a word, as 0 or 1."""
    return builder.and_(builder.lshr(word, index), I64(1))
