"""The numba pipelines of the library's kernels. They take less than half as long as numba's own.

numba optimises and assembles every function on its own, and again in each of its callers. These leave both
steps to the kernel that finally links the function in. They depend on numba's internals: importing this
raises ImportError or AttributeError if those have moved, and `voxelecs.jit.decorators` then uses numba's
default pipeline.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, ClassVar

from llvmlite import binding, ir
from numba import types
from numba.core import codegen, compiler, compiler_machinery, errors, typed_passes, untyped_passes
from numba.core.typing.templates import _OverloadFunctionTemplate

from voxelecs.jit.lowering import Lower, cached_call_type, overrides

_numbas_jit_decorator = _OverloadFunctionTemplate._get_jit_decorator  # noqa: SLF001
_NOTHING = contextlib.nullcontext()


class _Plain:
    def _markup(self, message: str, *args: Any, **kwargs: Any) -> str:
        return message


@overrides
class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A library that stays as almost unoptimised LLVM IR until a kernel links it in. It holds no callee.

    Besides taking time, optimising its tuples early would keep the callers' loops from vectorising.
    """

    def _optimize_functions(self, module: Any) -> None:
        _tidy(module, self._codegen)

    def finalize(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For a game's kernel, which expects the callees to come with it."""
        module = _own_module(self).clone()
        for library in _callers_first(self)[1:]:
            module.link_in(_own_module(library), preserve=True)
        return module


@overrides
class _Linking(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel's library. It links each function in once, however many of the others call it."""

    def _optimize_functions(self, module: Any) -> None:
        if not _tidy(module, self._codegen):
            super()._optimize_functions(module)

    def finalize(self) -> None:
        for library in _callers_first(self)[1:]:
            self._final_module.link_in(_own_module(library), preserve=True)
        self._linking_libraries: list[Any] = []
        super().finalize()

    def serialize_using_object_code(self) -> Any:
        """Without the IR, which is for inlining. Loading needs only the names of its functions."""
        names = self._codegen._create_empty_module(self.name)  # noqa: SLF001
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                ir.GlobalVariable(names, ir.IntType(8), function.name).initializer = ir.IntType(8)(0)
        return (
            self.name,
            "object",
            (self._get_compiled_object(), binding.parse_assembly(str(names)).as_bitcode()),
        )


def _tidy(module: Any, generator: Any) -> bool:
    """Move variables from the stack to registers, once, before inlining multiplies them.

    Returns False with a numba that is too old for that.
    """
    module.data_layout = generator._data_layout  # noqa: SLF001
    if not hasattr(generator, "_pass_builder"):
        return False
    passes = binding.create_new_module_pass_manager()
    if not hasattr(passes, "add_sroa_pass"):
        return False
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, generator._pass_builder())  # noqa: SLF001
    return True


def _own_module(library: Any) -> Any:
    return codegen.JITCodeLibrary._get_module_for_linking(library)  # noqa: SLF001


def _callers_first(root: Any) -> list[Any]:
    """A library and all that it needs. LLVM's linker takes only the functions that are already called."""
    found: dict[Any, None] = {}

    def visit(library: Any) -> None:
        if library is root or isinstance(library, _LinkedOnly):
            for callee in reversed(library._linking_libraries):  # noqa: SLF001
                if callee not in found:
                    visit(callee)
        found[library] = None

    visit(root)
    return list(reversed(found))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
@overrides
class _LinkedLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "voxelecs_linked_lowering"
    lowering_class = Lower

    def run_pass(self, state: Any) -> Any:
        state.library = _LinkedOnly(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        # numba registers a function under its executable, which this one lacks. Any unique built-in method
        # serves as the key.
        state["cr"] = state["cr"]._replace(cfunc=object().__sizeof__)
        state.targetctx.insert_user_function(state["cr"].cfunc, state["cr"].fndesc, [state.library])
        return True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
@overrides
class _KernelLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "voxelecs_kernel_lowering"
    lowering_class = Lower

    def run_pass(self, state: Any) -> Any:
        state.library = _Linking(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().run_pass(state)


@overrides
class _PassManager(compiler_machinery.PassManager):  # type: ignore[misc]
    def _runPass(self, index: int, step: Any, state: Any) -> None:
        """numba would describe each pass for profilers, which takes longer than most passes do."""
        step.analysis = self._analysis
        if state.flags.nrt or not isinstance(step, typed_passes.IRLegalization):
            step.run_pass(state)  # legalising only adds the places at which to release arrays


class _OverloadCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """For numba's own implementations of `min`, `np.empty` and so on."""

    lowering: ClassVar[Any] = _LinkedLowering
    skipped: ClassVar[tuple[Any, ...]] = ()

    def define_pipelines(self) -> list[Any]:
        pipeline = _PassManager("nopython")
        for step, description in compiler.DefaultPassBuilder.define_nopython_pipeline(self.state).passes:
            if step not in self.skipped:
                pipeline.add_pass(self.lowering if step is typed_passes.NativeLowering else step, description)
        pipeline.finalize()
        return [pipeline]


class LinkedOnlyCompiler(_OverloadCompiler):
    """For functions that only kernels call."""

    # Slow passes for what kernels avoid anyway: closures, comprehensions, `with` and array expressions.
    skipped = (
        untyped_passes.IRProcessing,
        untyped_passes.WithLifting,
        untyped_passes.InlineClosureLikes,
        typed_passes.NopythonRewrites,
    )


class KernelCompiler(_OverloadCompiler):
    """For an `Entry` or a `Linked`."""

    lowering = _KernelLowering

    def compile_extra(self, function: Any) -> Any:
        # numba's lock is held, so nothing else that it compiles sees these.
        with (
            _replacing(errors.WarningsFixer, "catch_warnings", lambda *_, **__: _NOTHING),
            # With colorama installed, numba colours the many errors that it raises only to catch.
            _replacing(getattr(errors, "HighlightColorScheme", _Plain), "_markup", _Plain._markup),  # noqa: SLF001
            _replacing(_OverloadFunctionTemplate, "_get_jit_decorator", _jit_decorator),
            _replacing(types.Function, "get_call_type", cached_call_type),
        ):
            return super().compile_extra(function)


def _jit_decorator(template: Any) -> Any:
    jit = _numbas_jit_decorator(template)
    return functools.partial(jit, pipeline_class=_OverloadCompiler, no_cfunc_wrapper=True)


@contextlib.contextmanager
def _replacing(owner: Any, name: str, value: Any) -> Iterator[None]:
    kept = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, kept)
