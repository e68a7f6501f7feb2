"""Typing and lowering that give the code that numba's would, with less work. Part of `compiling`."""

from __future__ import annotations

import importlib
import operator
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import cgutils, errors, lowering
from numba.core.targetconfig import ConfigStack

# Operators whose result does not depend on whether an operand is a constant.
_PLAIN_OPERATORS = {
    getattr(operator, f"__{form}{name}__", None)
    for name in ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift")
    for form in ("", "i")
} - {None} | {operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge}
_IGNORING_CONSTANTS = _PLAIN_OPERATORS | {min, max, range}
_INDEXING = operator.getitem, operator.setitem
_call_type = types.Function.get_call_type
_signatures: dict[Any, Any] = {}


def overrides(cls: Any) -> Any:
    """Raises AttributeError unless the class's base has each of its methods."""
    for name, value in vars(cls).items():
        if callable(value):
            getattr(cls.__base__, name)
    return cls


def cached_call_type(function: Any, context: Any, args: Any, kwargs: Any) -> Any:
    """For `types.Function.get_call_type`, which tries every implementation again at every use."""
    if kwargs:
        return _call_type(function, context, args, kwargs)
    flags, name = ConfigStack.top_or_none(), function.typing_key
    if (name in _IGNORING_CONSTANTS and _are_plain(args)) or (name in _INDEXING and _is_element(*args[:2])):
        args = map(types.unliteral, args)
    args = tuple(args)
    # An implementation that takes or makes an array counts references if its caller does.
    key = function, args, flags and flags.nrt
    if key not in _signatures:
        signature = _call_type(function, context, args, kwargs)
        _signatures[key] = signature, function.get_impl_key(signature)
    signature, implementation = _signatures[key]
    function._impl_keys[signature.args] = implementation  # noqa: SLF001
    return signature


def _are_plain(args: Any) -> bool:
    return not any(isinstance(arg, types.Array | types.BaseTuple | types.UnicodeType) for arg in args)


def _is_element(array: Any, index: Any) -> bool:
    """Whether `array[index]` is one number."""
    parts = index.types if isinstance(index, types.BaseTuple) else (index,)
    return (
        type(array) is types.Array
        and isinstance(array.dtype, types.Number | types.Boolean)
        and len(parts) == array.ndim > 0
        and all(isinstance(part, types.Integer) for part in parts)
    )


@overrides
class Lower(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        if getattr(self.func_ir.func_id.func, "never_inlined", False):
            self.function.attributes.add("noinline")

    def lower_block(self, block: Any) -> None:
        """numba would prepare an error message for each instruction beforehand."""
        self.pre_block(block)
        for instruction in block.body:
            self.loc = instruction.loc
            try:
                self.lower_inst(instruction)
            except Exception:
                with errors.new_error_context("lowering {} at {}", instruction, self.loc):
                    raise
        self.post_block(block)

    def lower_binop(self, result_type: Any, expression: Any, function: Any) -> Any:
        """Skips numba's search, at each use, for a version of the operator that takes constants."""
        context, builder, signature = self.context, self.builder, self.fndesc.calltypes[expression]
        if function not in _PLAIN_OPERATORS or not _are_plain(signature.args):
            return super().lower_binop(result_type, expression, function)
        args = [
            _load_as(self, operand, wanted)
            for operand, wanted in zip((expression.lhs, expression.rhs), signature.args, strict=True)
        ]
        key = "lowering", function, signature.args
        if key not in _signatures:
            typed = context.typing_context.resolve_value_type(function)
            _signatures[key] = typed, typed.get_call_type(context.typing_context, signature.args, {})
        result = context.get_function(*_signatures[key])(builder, args)
        return context.cast(builder, result, signature.return_type, result_type)

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not _is_element(self.typeof(array.name), signature.args[1]):
            return super().lower_getitem(result_type, expression, array, index, signature)
        array_type, pointer = self.typeof(array.name), _element_pointer(self, array, index, signature.args[1])
        element = _arrays().load_item(self.context, self.builder, array_type, pointer)
        return self.context.cast(self.builder, element, array_type.dtype, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        array_type, value_type = self.typeof(array.name), signature.args[2]
        if not _is_element(array_type, signature.args[1]) or value_type != array_type.dtype:
            return super().lower_setitem(array, index, value, signature)
        element = _load_as(self, value, value_type)
        pointer = _element_pointer(self, array, index, signature.args[1])
        return _arrays().store_item(self.context, self.builder, array_type, element, pointer)

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        """numba would ask LLVM for the type's size, for a debugger."""
        return cgutils.alloca_once(self.builder, lltype, name=name)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """numba would load the old value too, to release it."""
        if argidx is not None or name in self._singly_assigned_vars or _is_counted(self, name):
            super().storevar(value, name, argidx)
        else:
            self.builder.store(value, self.getvar(name))

    def delvar(self, name: str) -> None:
        """numba would load the value and store zeros, even if there is nothing to release."""
        if _is_counted(self, name):
            super().delvar(name)


def _arrays() -> Any:
    """Slow to import, and a start from the cache does without it."""
    return importlib.import_module("numba.np.arrayobj")


def _is_counted(lower: Any, name: str) -> bool:
    context = lower.context
    return bool(context.enable_nrt and context.data_model_manager[lower.typeof(name)].contains_nrt_meminfo())


def _load_as(lower: Any, variable: Any, wanted: Any) -> Any:
    name = variable.name
    return lower.context.cast(lower.builder, lower.loadvar(name), lower.typeof(name), wanted)


def _element_pointer(lower: Any, array: Any, index: Any, index_type: Any) -> Any:
    """numba would copy the array's structure to the stack at each use, for LLVM to undo."""
    context, builder, array_type = lower.context, lower.builder, lower.typeof(array.name)
    model, value = context.data_model_manager[array_type], lower.loadvar(array.name)
    fields = SimpleNamespace(
        **{name: model.get(builder, value, name) for name in ("data", "shape", "strides")}
    )
    position = _load_as(lower, index, index_type)
    if isinstance(index_type, types.BaseTuple):
        kinds, parts = index_type.types, cgutils.unpack_tuple(builder, position, len(index_type))
    else:
        kinds, parts = (index_type,), [position]
    checked = context.enable_boundscheck
    return _arrays().basic_indexing(context, builder, array_type, fields, kinds, parts, checked)[0]
