"""A game's dataclasses on the wire: the components of entities, and typed messages."""

from __future__ import annotations

import dataclasses
import gc
from typing import Annotated, Any

import msgspec

from voxelecs.encoding.codec import DataclassCodec

MAX_NAME = 100
MAX_DEPTH = 32  # arrays and maps inside each other
REPORT_AFTER = 2.0  # seconds in which a client's game may still register a class that has arrived

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME)]

_skip = msgspec.msgpack.Decoder(msgspec.Raw).decode


class PayloadType:
    """A dataclass, and the name that both ends know it by. Raises `TypeError` if it cannot be sent."""

    def __init__(self, kind: type, name: str | None = None) -> None:
        if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
            raise TypeError(f"kind must be a class with the decorator @dataclass, not {kind!r}")
        name = kind.__name__ if name is None else name
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME and name.isprintable()):
            raise ValueError(f"name must be 1 to {MAX_NAME} printable characters, not {name!r}")
        self.kind, self.name, self._codec = kind, name, DataclassCodec(kind, "sent")

    def encode(self, instance: object, most: int) -> bytes:
        """Raises `TypeError` for a value that does not fit its annotation, and `ValueError` past a limit."""
        data = self._codec.encode(instance)
        if len(data) > most:
            raise ValueError(f"this {self.name} takes {len(data):,} bytes, and the limit is {most:,}")
        _check_depth(data)
        return data

    def decode(self, data: bytes) -> Any:
        """Raises only `ValueError`, whatever the bytes are."""
        try:
            _check_depth(data)
            return self._codec.decode(data)
        except Exception as error:  # a `__post_init__` may raise anything
            raise ValueError((str(error) or repr(error))[:200]) from error


class PayloadTypes:
    """Registered dataclasses. A class has one name, and a name has one class."""

    def __init__(self) -> None:
        self.by_name: dict[str, PayloadType] = {}
        self.by_kind: dict[type, PayloadType] = {}

    def add(self, kind: type, name: str | None = None) -> PayloadType:
        """Adding a class again under the same name changes nothing."""
        new = PayloadType(kind, name)
        if (old := self.by_kind.get(kind, new)).name != new.name:
            raise ValueError(f"{kind.__name__} is registered already, under the name {old.name!r}")
        if (old := self.by_name.setdefault(new.name, new)).kind is not kind:
            raise ValueError(f"the name {new.name!r} belongs to {old.kind!r}; give this class another")
        return self.by_kind.setdefault(kind, old)


def _check_depth(data: bytes) -> None:
    try:
        _skip(data)  # first, since decoding allocates an array at the length that its header claims
        level = [msgspec.msgpack.decode(data)]
    except RecursionError:
        pass
    else:
        for _ in range(MAX_DEPTH + 1):
            if not (level := gc.get_referents(*level)):  # the items of all its lists and dicts, in one call
                return
    raise ValueError(f"its values are nested more than {MAX_DEPTH} deep")
