"""Decorators for the parts of the light and meshing kernels, which halve the time to compile them.

numba optimises and assembles every function on its own, and again inside each of its callers. These parts are
only ever linked into an entry, so they leave both steps to it. They count no references and cannot make
arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes, untyped_passes

_F = TypeVar("_F", bound=Callable[..., Any])


class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that stays as IR until an entry links it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Remembering:
    """A typing context that resolves each operator once for given types, not at each use in each round."""

    _signatures: dict[Any, Any] = {}  # noqa: RUF012 (shared on purpose)

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, kwargs: Any) -> Any:
        key = function, tuple(map(types.unliteral, args))
        if key not in self._signatures:
            self._signatures[key] = self._context.resolve_function_type(*key, kwargs)
        return self._signatures[key]


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Typing(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    _name = "voxelecs_part_typing"

    def run_pass(self, state: Any) -> Any:
        context = state.typingctx
        state.typingctx = _Remembering(context)
        try:
            return super().run_pass(state)
        finally:
            state.typingctx = context


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Lowers operators without searching, at each use, for versions that take constants."""

    def pre_lower(self) -> None:
        super().pre_lower()
        if not self.flags.forceinline:  # one huge function is slower to compile, and to run
            self.function.attributes.add("noinline")

    def lower_binop(self, result_type: Any, expression: Any, operator: Any) -> Any:
        context, builder, signature = self.context, self.builder, self.fndesc.calltypes[expression]
        args = [
            context.cast(builder, self.loadvar(operand.name), self.typeof(operand.name), wanted)
            for operand, wanted in zip((expression.lhs, expression.rhs), signature.args, strict=True)
        ]
        function = context.typing_context.resolve_value_type(operator)
        _Remembering(context.typing_context).resolve_function_type(function, signature.args, {})
        result = context.get_function(function, signature)(builder, args)
        return context.cast(builder, result, signature.return_type, result_type)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "voxelecs_part_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> Any:
        state.library = _LinkedOnly(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        # numba files a function under its executable. Any built-in method of a new object will do as that.
        state["cr"] = state["cr"]._replace(cfunc=object().__sizeof__)
        state.targetctx.insert_user_function(state["cr"].cfunc, state["cr"].fndesc, [state.library])
        return True


class _PartCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler_machinery.PassManager("part")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            _Typing,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.AnnotateTypes,
            _Lowering,
            typed_passes.NoPythonBackend,
        ):
            pipeline.add_pass(step, step.name())
        pipeline.finalize()
        return [pipeline]


def _part(function: _F, forceinline: bool) -> _F:
    compiled = numba.njit(
        nogil=True,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
        forceinline=forceinline,
        pipeline_class=_PartCompiler,
    )(function)

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise TypeError(f"{function.__name__} can only be called from a kernel")

    general_template = compiled.get_call_template
    compiled.get_call_template = lambda args, kwargs: general_template(
        tuple(map(types.unliteral, args)), kwargs
    )
    compiled._compile_for_args = refuse
    return cast(_F, compiled)


def helper(function: _F) -> _F:
    """A small part that is always inlined."""
    return _part(function, True)


def stage(function: _F) -> _F:
    """A larger part."""
    return _part(function, False)
