"""What a field's annotation means for encoding, beyond what msgspec checks."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Iterator
from typing import Any

import msgspec

from voxelecs.encoding.values import encode

_EMPTY_VALUES = list(map(encode, (None, 0, False, "", b"", (), {})))


def empty_value(check: Callable[[bytes], object]) -> bytes | None:
    """The encoding of None, zero or something empty, whichever a field accepts first."""
    for data in _EMPTY_VALUES:
        try:
            check(data)
        except Exception:
            continue
        return data
    return None


def is_sequence(annotation: Any) -> bool:
    """Whether it is a tuple or a list, or a union with one."""
    info = msgspec.inspect.type_info(annotation)
    kinds = msgspec.inspect.TupleType, msgspec.inspect.VarTupleType, msgspec.inspect.ListType
    return any(isinstance(each, kinds) for each in getattr(info, "types", (info,)))


def dataclasses_in(annotation: Any) -> set[type]:
    """The dataclasses that an annotation names, and those that their own fields name."""
    seen: dict[int, Any] = {}
    waiting: list[Any] = [msgspec.inspect.type_info(annotation)]
    while waiting:
        if id(item := waiting.pop()) not in seen:
            seen[id(item)] = item
            if isinstance(item, tuple):
                waiting += item
            elif isinstance(item, msgspec.inspect.Type | msgspec.inspect.Field):
                waiting += msgspec.structs.astuple(item)
    found = [item.cls for item in seen.values() if isinstance(item, msgspec.inspect.DataclassType)]
    return {getattr(kind, "__origin__", kind) for kind in found}


def refuse_subclasses(value: object, kinds: set[type]) -> None:
    """An instance of a subclass would be encoded without complaint, and return as one of its base."""
    for instance in _instances_in(value):
        for base in () if type(instance) in kinds else kinds:
            if isinstance(instance, base):
                raise TypeError(f"a {type(instance).__name__} would return as a plain {base.__name__}")


def _instances_in(value: Any) -> Iterator[object]:
    parts: Collection[object] = ()
    if dataclasses.is_dataclass(value):
        yield value
        parts = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    elif isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, list | tuple | set | frozenset):
        parts = value
    for part in parts:
        yield from _instances_in(part)
