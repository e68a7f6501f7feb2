"""`Update`: entities as they were at one moment, and the rewriting of their blobs on a worker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from msgspec import Raw, msgpack

from voxelecs.checks import Point
from voxelecs.features.entities import records, saved_bodies
from voxelecs.features.entities.records import Home, Record, SavedComponent

_split = msgpack.Decoder(list[Raw]).decode
_split_fields = msgpack.Decoder(dict[str, Raw]).decode


class Column(NamedTuple):
    """The components of one type: `data` is a MessagePack array, with an item for each of `ids`."""

    name: str
    version: int
    ids: list[int]
    data: bytes


@dataclass
class Contents:
    """What there is to save of some entities. Nothing in it changes once it is made.

    Attributes:
        ids: The entities. The next four have an item for each.
        rows: The rows of those that have a body.
        kept: By id, the saved components that this run has not restored.
        left_out: The id, component and field of each value that could not be encoded.
    """

    ids: list[int] = field(default_factory=list)
    homes: list[Home] = field(default_factory=list)
    positions: list[Point | None] = field(default_factory=list)
    always_loaded: list[bool] = field(default_factory=list)
    has_body: list[bool] = field(default_factory=list)
    rows: bytes = b""
    columns: list[Column] = field(default_factory=list)
    kept: dict[int, dict[str, SavedComponent]] = field(default_factory=dict)
    left_out: list[tuple[int, str, str]] = field(default_factory=list)

    @property
    def nbytes(self) -> int:
        return 100 * len(self.ids) + len(self.rows) + sum(len(column.data) for column in self.columns)


@dataclass(frozen=True)
class Update:
    """An update for `RawVoxels.update_blobs`, which saves all of it or none.

    Attributes:
        contents: The entities to write.
        old_homes: By id, the blob that an entity is in so far. One that is not in `contents` is deleted.
    """

    contents: Contents
    old_homes: dict[int, Home]

    def __call__(self, read: Callable[[Home], bytes | None]) -> dict[Home, bytes | None]:
        new = self._records(read)
        added: dict[Home, dict[int, Record]] = defaultdict(dict)
        removed: dict[Home, list[int]] = defaultdict(list)
        for (each, record), home in zip(new.items(), self.contents.homes, strict=True):
            added[home][each] = record
        for each, home in self.old_homes.items():
            if each not in added[home]:
                removed[home].append(each)
        blobs = {}
        for home, entities in added.items():
            before = read(home)
            if (after := records.rewritten(before, removed[home], entities)) != before:
                blobs[home] = after
        return blobs

    def _records(self, read: Callable[[Home], bytes | None]) -> dict[int, Record]:
        contents = self.contents
        new = {
            each: Record(position, always, None, {})
            for each, position, always in zip(
                contents.ids, contents.positions, contents.always_loaded, strict=True
            )
        }
        bodies = saved_bodies.as_numbers(contents.rows)
        for record, body in zip(compress(new.values(), contents.has_body), bodies, strict=True):
            record.body = body
        for each, components in contents.kept.items():
            new[each].components.update(components)
        for name, version, ids, data in contents.columns:
            for each, fields in zip(ids, _split(data), strict=True):
                new[each].components[name] = version, fields
        self._keep_last_values(new, read)
        return new

    def _keep_last_values(self, new: dict[int, Record], read: Callable[[Home], bytes | None]) -> None:
        """A field whose value could not be encoded keeps the one that was saved before, if there is one."""
        blobs: dict[Home, dict[int, Record]] = {}
        for each, name, key in self.contents.left_out:
            if (home := self.old_homes.get(each)) is None:
                continue
            if home not in blobs:
                blobs[home] = records.decode_or_set_aside(read(home)).entities
            version, fields = new[each].components[name]
            old = blobs[home][each].components.get(name) if each in blobs[home] else None
            if old is not None and old[0] == version and key in (values := _split_fields(old[1])):
                merged = _split_fields(fields) | {key: values[key]}
                new[each].components[name] = version, Raw(msgpack.encode(merged))
