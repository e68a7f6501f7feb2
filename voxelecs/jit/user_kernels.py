"""`@kernel`: compiling a game's own functions, with errors that point at the game's source."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler, compiler_machinery, errors, lowering, typed_passes

from voxelecs.jit.cache import cached_by_value
from voxelecs.jit.interrupt_safety import compile_for, compile_only_for

_F = TypeVar("_F", bound=Callable[..., Any])

# numba would take the last two from the first caller, and the cache would keep that code for every other.
_OPTIONS = {"nogil": True, "boundscheck": True, "fastmath": False, "error_model": "python"}


def kernel(function: _F) -> _F:
    """Compile a generator, a terrain stage or a helper of theirs to native code that runs without the GIL.

    The function is compiled by numba on first use, and the values of the globals that it reads, such as
    block ids, are frozen into it. Later runs load it from a cache, as long as its code, the kernels that it
    calls and those values are the same. Indices are checked, and an `IndexError` or `ZeroDivisionError` has
    the offending line in its traceback.

    Raises:
        TypeError: If `function` is not a Python function.
    """
    if getattr(function, "targetoptions", None) is not None and hasattr(function, "py_func"):
        if getattr(function, "is_voxelecs_kernel", False):
            return function
        function = function.py_func  # a bare @njit checks no bounds
    if not inspect.isfunction(function):
        raise TypeError(f"kernel takes a Python function, not {function!r}")
    compiled = cached_by_value(numba.njit(**_OPTIONS, pipeline_class=_LineCompiler)(function))
    compiled.is_voxelecs_kernel = True
    return cast(_F, compiled)


def compile_adapter(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a closure of the library's that calls a game's kernel. It is cached as that kernel is."""
    return compile_only_for(cached_by_value(numba.njit(nogil=True)(function)), signature)


def is_compiled(function: object) -> bool:
    """Whether this is a `@kernel` or another numba function."""
    return bool(numba.extending.is_jitted(function))


def compile_kernel(function: Any, argument_types: tuple[Any, ...]) -> Any:
    """Compile a `@kernel` that returns nothing, and return numba's record of the result.

    Raises:
        TypeError: If it does not compile. The message quotes the line at fault.
    """
    result = _compile(function, argument_types)
    if result.signature.return_type != numba.types.none:
        raise TypeError(f"{describe_kernel(function)} must fill `out` and return nothing")
    return result


def compiled_return_type(function: Any, argument_types: tuple[Any, ...]) -> Any:
    """Compile a `@kernel`, and give the numba type of its result.

    Raises:
        TypeError: If it does not compile. The message quotes the line at fault.
    """
    return _compile(function, argument_types).signature.return_type


def describe_kernel(function: Any) -> str:
    """A `@kernel`'s name, file and line, to begin an error message."""
    code = function.py_func.__code__
    return f'kernel {code.co_name} (File "{code.co_filename}", line {code.co_firstlineno})'


def _compile(function: Any, argument_types: tuple[Any, ...]) -> Any:
    try:
        compile_for(function, argument_types)
    except (errors.NumbaError, getattr(errors, "UnsupportedBytecodeError", errors.NumbaError)) as error:
        raise TypeError(f"{describe_kernel(function)} does not compile:\n{error}") from None
    return function.overloads[argument_types]


def check_arity(function: Any, argument: str, names: tuple[str, ...]) -> None:
    """Refuse something that cannot be called with exactly these positional arguments."""
    wanted = f"{argument} must be a function of ({', '.join(names)})"
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"{wanted}, not {function!r}")
    try:
        signature = inspect.signature(getattr(function, "py_func", function))
    except ValueError:  # some built-ins publish no signature
        return
    try:
        signature.bind(*names)
    except TypeError:
        raise TypeError(f"{wanted}, not of {signature}") from None
    if is_compiled(function) and len(signature.parameters) != len(names):
        raise TypeError(f"{wanted}, not of {signature}")


class _LineLowering(lowering.Lower):  # type: ignore[misc]
    """numba's bounds check raises with no location; this gives it the line that is being lowered."""

    def init(self) -> None:
        super().init()
        # The context is this lowering's private copy, so no other function is affected.
        convention = type(self.context.call_conv)(self.context)
        raise_plainly = convention.return_user_exc
        module_name = self.fndesc.unique_name

        def raise_here(
            builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
        ) -> Any:
            if loc is None and builder.module.name == module_name:
                loc, func_name = self.loc, self.func_ir.func_id.func_name
            return raise_plainly(builder, exc, exc_args=exc_args, loc=loc, func_name=func_name)

        convention.return_user_exc = raise_here
        self.context.__class__ = type("LineContext", (type(self.context),), {"call_conv": convention})


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LineLoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "voxelecs_line_lowering"

    @property
    def lowering_class(self) -> type:
        return _LineLowering


class _LineCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_LineLoweringPass if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
