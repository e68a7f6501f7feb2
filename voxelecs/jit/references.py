"""Passes a large named tuple between kernels as one pointer.

numba passes each array as seven or more words, so a call with the block tables has over 150 arguments. Where
many small helpers take them, most of the time to compile goes into those arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model
from numpy.typing import NDArray

from voxelecs.jit.bits import intrinsic


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return f"Reference.{self.target.instance_class.__name__}", ()


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, manager.lookup(numba_type.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: Any, name: str) -> Any:
        return dict(zip(reference.target.fields, reference.target.types, strict=True)).get(name)


@lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _load_field(context: Any, builder: Any, reference: Any, pointer: Any, name: str) -> Any:
    index = reference.target.fields.index(name)
    value = builder.load(cgutils.gep_inbounds(builder, pointer, 0, index))
    return imputils.impl_ret_borrowed(context, builder, reference.target[index], value)


def reference_type(target: Any) -> Any:
    """The numba type of what `by_reference` gives for a named tuple of the type `target`."""
    return _Reference(target)


@intrinsic
def by_reference(typing_context: Any, target: Any) -> Any:
    """In an entry: a pointer to one of its arguments, with the same fields, valid until the entry returns."""
    return _Reference(target)(target), lambda context, builder, _, args: cgutils.alloca_once_value(
        builder, args[0]
    )


class Pinned:
    """A named tuple of arrays, laid out in memory as `by_reference` would. It keeps the arrays alive.

    A call then passes one number, where numba would check and unpack every array again.

    Attributes:
        value: The tuple.
        address: What a kernel gives to its function from `reference_at`.

    Raises:
        TypeError: If an array is not of its type in `target`, the tuple's numba type.
    """

    def __init__(self, value: tuple[NDArray[Any], ...], target: Any) -> None:
        words: list[int] = []
        for array, kind in zip(value, target.types, strict=True):
            if array.dtype != kind.dtype.name or array.ndim != kind.ndim or not array.flags.c_contiguous:
                raise TypeError(f"expected an {kind}, not one of {array.dtype} with shape {array.shape}")
            # numba's layout of an array. With no owner in the first two words, no reference is counted.
            words += 0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides
        self.value, self._words = value, np.array(words, np.intp)
        self.address: int = self._words.ctypes.data


def reference_at(target: Any) -> Callable[[int], Any]:
    """Return a function for kernels, which turns the address of a `Pinned` of this type into a reference."""

    @intrinsic
    def at(typing_context: Any, address: Any) -> Any:
        return _Reference(target)(types.int64), lambda context, builder, signature, args: builder.inttoptr(
            args[0], context.get_value_type(signature.return_type)
        )

    return at
