"""The blobs of saved entities, as `docs/save-format.md` specifies them. Any thread may use this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import msgspec
from msgspec import Raw, msgpack

from voxelecs.checks import Point, Voxel

KEY = "entities"  # of the blobs, and of the note that says that a save has some

# A home is the chunk in whose blob an entity is saved. Each entity is in exactly one blob in every save.
Home = Voxel
ALWAYS_LOADED: Home = (0, 0, -(2**30))  # far beyond the last chunk, since this counts chunks

SavedComponent = tuple[int, Raw]  # its version, and a map of its fields


class Record(msgspec.Struct, array_like=True, gc=False):
    """One saved entity."""

    position: Point | None
    always_loaded: bool
    body: list[float] | None
    components: dict[str, SavedComponent]


class Blob(msgspec.Struct, omit_defaults=True, gc=False):
    """The records of one home, by id. `unreadable` keeps an earlier blob that could not be decoded."""

    entities: dict[int, Raw]
    unreadable: bytes = b""


decode: Callable[[bytes], Blob] = msgpack.Decoder(Blob).decode
decode_record: Callable[[Raw], Record] = msgpack.Decoder(Record).decode
DECODE_ERRORS = (ValueError, RecursionError)  # what those raise


def decode_or_set_aside(data: bytes | None) -> Blob:
    try:
        return Blob({}) if data is None else decode(data)
    except DECODE_ERRORS:  # loading reports it
        return Blob({}, data or b"")


def rewritten(data: bytes | None, removed: Iterable[int], records: Mapping[int, Raw]) -> bytes | None:
    """A blob without some entities, and with others added or replaced. None if that leaves it empty."""
    blob = decode_or_set_aside(data)
    for each in removed:
        blob.entities.pop(each, None)
    blob.entities.update(records)
    return msgpack.encode(blob) if blob.entities or blob.unreadable else None
