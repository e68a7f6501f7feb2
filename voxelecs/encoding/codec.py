"""`DataclassCodec`: encodes, checks and decodes the instances of one dataclass."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from voxelecs.encoding.annotations import dataclasses_in, empty_value, is_sequence, refuse_subclasses
from voxelecs.encoding.values import decoder_for, encode, split_fields

MAX_FIELD_BYTES = 2**24  # so that one value cannot fill its chunk's blob


class BadField(NamedTuple):
    """A value that was left out. `component` counts in the list that was encoded."""

    component: int
    field: str
    cause: Exception


class DataclassCodec:
    """An instance is a MessagePack map of its fields. Main thread only.

    Args:
        kind: The dataclass. `TypeError` is raised if its annotations cannot be checked.
        purpose: For that error: what cannot be done with it, such as "saved".
    """

    def __init__(self, kind: type, purpose: str) -> None:
        self.kind = kind
        try:
            hints = typing.get_type_hints(kind, include_extras=True)
        except NameError as error:
            raise TypeError(f"the annotations of {kind.__name__} cannot be resolved: {error}") from error
        annotations = {field.name: hints[field.name] for field in dataclasses.fields(kind)}
        self._field_checks = {}
        for field, annotation in annotations.items():
            try:
                self._field_checks[field] = decoder_for(annotation).decode
            except (TypeError, NameError) as error:
                raise TypeError(f"{kind.__name__}.{field} cannot be {purpose}: {error}") from error
        try:
            self._decode = decoder_for(kind).decode
        except TypeError as error:
            raise TypeError(f"{kind.__name__} cannot be {purpose}: {error}") from error
        # Checking against a struct with the same fields is quicker, and calls no `__post_init__`.
        twin = msgspec.defstruct(kind.__name__, list(annotations.items()), gc=False)
        self._check_all = decoder_for(list[twin]).decode  # type: ignore[valid-type]
        self._nested = {field: dataclasses_in(annotation) for field, annotation in annotations.items()}
        self._sequences = {field for field, annotation in annotations.items() if is_sequence(annotation)}
        self._all_nested: set[type] = set().union(*self._nested.values())
        fields, missing = dataclasses.fields(kind), dataclasses.MISSING
        self._required = {each.name for each in fields if each.default is each.default_factory is missing}
        self._set_late = [each.name for each in fields if not each.init and hasattr(kind, "__post_init__")]

    def encode_all(self, components: Sequence[object]) -> tuple[bytes, list[BadField]]:
        """A MessagePack array with a map for each component, and the values that could not be put in it.

        What is encoded is also checked, since a value of the wrong type would fail only when it is loaded.
        """
        try:
            if len(data := encode(components)) <= MAX_FIELD_BYTES:
                self._check_all(data)
                for component in components if any(map(type.__subclasses__, self._all_nested)) else ():
                    refuse_subclasses([getattr(component, each) for each in self._nested], self._all_nested)
                return data, []
        except Exception:  # the slow way finds which values are to blame
            pass
        bad: list[BadField] = []
        return encode([self._encode_one(each, index, bad) for index, each in enumerate(components)]), bad

    def encode(self, instance: object) -> bytes:
        """One instance, checked. Raises a `TypeError` that names a field whose value does not fit."""
        data, bad = self.encode_all([instance])
        for _, field, cause in bad:
            raise TypeError(f"{self.kind.__name__}.{field}: {str(cause) or repr(cause)}") from cause
        return data[1:]  # without the header of an array of one

    def decode(self, fields: bytes | Raw) -> Any:
        """Raises a `ValueError` that says what does not fit, or whatever `__post_init__` does."""
        component = self._decode(fields)
        for field in self._set_late:  # `__post_init__` has given it the value of a new component
            if (data := split_fields(fields).get(field)) is not None:
                object.__setattr__(component, field, self._field_checks[field](data))
        return component

    def _encode_one(self, component: object, index: int, bad: list[BadField]) -> dict[str, Raw]:
        fields = {}
        for field, check in self._field_checks.items():
            try:
                value = getattr(component, field)
                if isinstance(value, np.ndarray) and field in self._sequences:
                    value = value.tolist()  # such as a voxel that a search has found
                if len(data := encode(value)) > MAX_FIELD_BYTES:
                    raise ValueError(f"it takes {len(data):,} bytes, and the limit is {MAX_FIELD_BYTES:,}")
                check(data)
                if self._nested[field]:
                    refuse_subclasses(value, self._nested[field])
                fields[field] = Raw(data)
            except Exception as cause:
                bad.append(BadField(index, field, cause))
                if field in self._required and (empty := empty_value(check)):  # or none of it could be loaded
                    fields[field] = Raw(empty)
        return fields
