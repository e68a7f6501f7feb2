"""MessagePack for the values in components: what msgspec knows, numpy's values and Panda3D's vectors."""

from __future__ import annotations

import re
import typing
from collections import Counter
from typing import Any

import msgspec
import numpy as np
from msgspec import msgpack

_ARRAY = 1  # the code of MessagePack's extension type that holds a numpy array
_PLAIN_KINDS = "biufcSU"  # the dtypes whose bytes are the whole value
_PLAIN_DTYPE = re.compile(rf"[<>|][{_PLAIN_KINDS}]\d+")
_VECTOR = re.compile(r"panda3d\.core\.L(VecBase|Vector|Point|Quaternion)\d?[fdi]")
_array_parts = msgpack.Decoder(tuple[str, list[int], bytes])


def _is_vector(kind: type) -> bool:
    return _VECTOR.fullmatch(f"{kind.__module__}.{kind.__name__}") is not None


def _encode_other(value: Any) -> object:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _PLAIN_KINDS:
        if type(value) is np.ndarray:  # a subclass, such as a masked array, holds more than its bytes
            return msgpack.Ext(_ARRAY, msgpack.encode((value.dtype.str, value.shape, value.tobytes())))
        if isinstance(value, np.generic):
            return value.item()
    if _is_vector(type(value)):
        return tuple(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be saved or sent")


def _decode_extension(code: int, data: memoryview) -> object:
    if code != _ARRAY:
        return msgpack.Ext(code, bytes(data))
    dtype, shape, raw = _array_parts.decode(data)
    if not _PLAIN_DTYPE.fullmatch(dtype):
        raise ValueError(f"an array cannot have the dtype {dtype[:40]!r}")
    return np.frombuffer(raw, dtype).reshape(shape).copy()


def _decode_other(annotation: Any, value: Any) -> object:
    kind = typing.get_origin(annotation) or annotation
    if isinstance(value, kind):
        return value
    if _is_vector(kind) and isinstance(value, list) and len(value) == kind.get_num_components():
        return kind(*value)
    if kind is Counter:
        return Counter(msgspec.convert(value, dict[(typing.get_args(annotation) or (Any,))[0], int]))  # type: ignore[misc]
    if issubclass(kind, np.generic) and np.dtype(kind).kind in "biuf":
        return kind(msgspec.convert(value, type(kind(0).item())))
    raise TypeError(f"Expected `{kind.__name__}`, got `{type(value).__name__}`")


encode = msgpack.Encoder(enc_hook=_encode_other).encode
split_fields = msgpack.Decoder(dict[str, msgspec.Raw]).decode


def decoder_for(annotation: Any) -> msgpack.Decoder[Any]:
    """Raises `TypeError` if msgspec cannot check values against that annotation."""
    return msgpack.Decoder(annotation, dec_hook=_decode_other, ext_hook=_decode_extension)
