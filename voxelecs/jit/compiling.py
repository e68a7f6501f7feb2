"""The numba pipeline for functions that only kernels call. It more than halves the time to compile them.

numba optimises and assembles every function on its own, and again in each of its callers. This leaves both
steps to the kernel that finally links the function in. It depends on numba's internals: importing it raises
ImportError or AttributeError if they have moved, and `voxelecs.jit.decorators` then uses numba's default
pipeline.
"""

from __future__ import annotations

import operator
from typing import Any

from numba import types
from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes, untyped_passes

# Operators whose result does not depend on whether an operand is a constant.
_PLAIN_OPERATORS = {
    getattr(operator, f"__{form}{name}__", None)
    for name in ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift")
    for form in ("", "i")
} - {None} | {operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge}
# Slow passes for what kernels avoid anyway: closures, comprehensions and array expressions.
_SKIPPED = (untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites)
_signatures: dict[Any, Any] = {}


def _overrides(cls: Any) -> Any:
    """Raises AttributeError unless the class's base has each of its methods."""
    for name, value in vars(cls).items():
        if callable(value):
            getattr(cls.__base__, name)
    return cls


@_overrides
class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A library that stays as unoptimised LLVM IR until a kernel links it in.

    Besides taking time, optimising its tuples early would keep the callers' loops from vectorising.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout  # noqa: SLF001

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _CachingTypingContext:
    """A typing context that caches each call's signature, which numba would resolve again at every use."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, kwargs: Any) -> Any:
        if kwargs or not isinstance(function, types.Function) or not _are_plain(args):
            return self._context.resolve_function_type(function, args, kwargs)
        general = function.typing_key in _PLAIN_OPERATORS | {min, max, range}
        key = function, tuple(map(types.unliteral, args) if general else args)
        if _signatures.get(key) is None:
            _signatures[key] = self._context.resolve_function_type(*key, kwargs)
        return _signatures[key]


def _are_plain(args: Any) -> bool:
    return not any(isinstance(arg, types.Array | types.BaseTuple | types.UnicodeType) for arg in args)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
@_overrides
class _Typing(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    _name = "voxelecs_linked_typing"

    def run_pass(self, state: Any) -> Any:
        context = state.typingctx
        state.typingctx = _CachingTypingContext(context)
        try:
            return super().run_pass(state)
        finally:
            state.typingctx = context


@_overrides
class _Lower(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        if getattr(self.func_ir.func_id.func, "never_inlined", False):
            self.function.attributes.add("noinline")

    def lower_binop(self, result_type: Any, expression: Any, function: Any) -> Any:
        """Skips numba's search, at each use, for a version of the operator that takes constants."""
        context, builder, signature = self.context, self.builder, self.fndesc.calltypes[expression]
        if function not in _PLAIN_OPERATORS or not _are_plain(signature.args):
            return super().lower_binop(result_type, expression, function)
        args = [
            context.cast(builder, self.loadvar(operand.name), self.typeof(operand.name), wanted)
            for operand, wanted in zip((expression.lhs, expression.rhs), signature.args, strict=True)
        ]
        key = "lowering", function, signature.args
        if key not in _signatures:
            typed = context.typing_context.resolve_value_type(function)
            _signatures[key] = typed, typed.get_call_type(context.typing_context, signature.args, {})
        result = context.get_function(*_signatures[key])(builder, args)
        return context.cast(builder, result, signature.return_type, result_type)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
@_overrides
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "voxelecs_linked_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> Any:
        state.library = _LinkedOnly(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        # numba registers a function under its executable, which this one lacks. Any unique built-in method
        # serves as the key.
        state["cr"] = state["cr"]._replace(cfunc=object().__sizeof__)
        state.targetctx.insert_user_function(state["cr"].cfunc, state["cr"].fndesc, [state.library])
        return True


_REPLACED = {typed_passes.NopythonTypeInference: _Typing, typed_passes.NativeLowering: _Lowering}


@_overrides
class LinkedOnlyCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_REPLACED.get(step, step), description)
            for step, description in pipeline.passes
            if step not in _SKIPPED
        ]
        pipeline.finalize()
        return [pipeline]
