"""Calling one compiled function from another through its address.

A direct call copies the callee into the caller, where LLVM optimises it again at every level. Called by
address, a large function is compiled and cached once, and can be swapped for a game's own.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from voxelecs.jit.bits import intrinsic
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.jit.symbols import code_address, publish


class Linked(LibraryKernel):
    """A kernel that only other kernels call, by `address()`. It returns nothing."""

    def __init__(self, function: Callable[..., None], argument_types: tuple[Any, ...]) -> None:
        super().__init__(function, argument_types, no_cpython_wrapper=True)

    def address(self) -> int:
        """Compile now, or load from the cache, and return where the code is."""
        return code_address(self.warm_up())


def linked(*argument_types: Any) -> Callable[[Callable[..., None]], Linked]:
    """Make a function a `Linked` with these numba argument types."""
    return lambda function: Linked(function, argument_types)


def caller(*argument_types: Any) -> Callable[[int, tuple[Any, ...]], None]:
    """Return `call(address, arguments)`, for kernels. The callee's exceptions pass through it."""

    @intrinsic
    def call(typing_context: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _emit_call(context, builder, args[0], argument_types, args[1])

        return types.void(types.int64, types.Tuple(argument_types)), generate

    return call


def direct_caller(dispatcher: Any) -> Callable[[tuple[Any, ...]], None]:
    """Return `call(arguments)` for one compiled function. It must be that of a module's `Entry`."""
    argument_types, symbol = dispatcher.signatures[0], publish(dispatcher)

    @intrinsic
    def call(typing_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = context.call_conv.get_function_type(types.none, argument_types)
            pointer = cgutils.get_or_insert_function(builder.module, kind, symbol)
            return _emit_call(
                context, builder, builder.ptrtoint(pointer, cgutils.intp_t), argument_types, args[0]
            )

        return types.void(types.Tuple(argument_types)), generate

    return call


def _emit_call(context: Any, builder: Any, address: Any, argument_types: Any, arguments: Any) -> Any:
    convention = context.call_conv
    function = builder.inttoptr(
        address, convention.get_function_type(types.none, argument_types).as_pointer()
    )
    values = cgutils.unpack_tuple(builder, arguments, len(argument_types))
    status, _ = convention.call_function(builder, function, types.none, argument_types, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value()
