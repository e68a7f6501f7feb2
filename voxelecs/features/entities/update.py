"""`Update`: entities as they were at one moment, and the rewriting of their blobs on a worker."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from msgspec import Raw, msgpack

from voxelecs.checks import Point
from voxelecs.features.entities import records, saved_bodies
from voxelecs.features.entities.records import Home, Record, SavedComponent, split_fields

_split = msgpack.Decoder(list[Raw]).decode


class Column(NamedTuple):
    """The components of one type: `data` is a MessagePack array, with an item for each of `entities`.

    That may list esper entities that are not being saved.
    """

    name: str
    version: int
    entities: Sequence[int]
    data: bytes


@dataclass
class Contents:
    """What there is to save of some entities. Nothing in it changes once it is made.

    Attributes:
        entities: The esper entities. The next five have an item for each.
        rows: The rows of those that have a body.
        kept: By id, the saved components that this run has not restored.
        left_out: The entity, id, component and field of each value that could not be encoded.
    """

    entities: list[int] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    homes: list[Home] = field(default_factory=list)
    positions: list[Point | None] = field(default_factory=list)
    always_loaded: list[bool] = field(default_factory=list)
    has_body: list[bool] = field(default_factory=list)
    rows: bytes = b""
    columns: list[Column] = field(default_factory=list)
    kept: dict[int, dict[str, SavedComponent]] = field(default_factory=dict)
    left_out: list[tuple[int, int, str, str]] = field(default_factory=list)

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
        contents, new = self.contents, _Records(self.contents)
        added: dict[Home, list[int]] = defaultdict(list)  # positions in `contents`
        removed: dict[Home, list[int]] = defaultdict(list)  # ids
        for index, home in enumerate(contents.homes):
            added[home].append(index)
        homes = dict(zip(contents.ids, contents.homes, strict=True))
        for each, home in self.old_homes.items():
            if homes.get(each) != home:
                removed[home].append(each)
        self._keep_last_values(new, read)
        blobs = {}
        for home in added.keys() | removed.keys():  # each `read` lets the main thread have the GIL
            before = read(home)
            if (after := records.rewritten(before, removed[home], new.encoded(added[home]))) != before:
                blobs[home] = after
        return blobs

    def _keep_last_values(self, new: _Records, read: Callable[[Home], bytes | None]) -> None:
        """A field whose value could not be encoded keeps the one that was saved before, if there is one."""
        saved_in = functools.cache(lambda home: records.decode_or_set_aside(read(home)).entities)
        for entity, each, name, key in self.contents.left_out:
            version, column = new.columns[name]
            with contextlib.suppress(KeyError, *records.DECODE_ERRORS):
                old_version, old = records.decode_record(saved_in(self.old_homes[each])[each]).components[
                    name
                ]
                if old_version == version:
                    merged = split_fields(column[entity]) | {key: split_fields(old)[key]}
                    column[entity] = Raw(msgpack.encode(merged))


class _Records:
    """Makes records a chunk at a time. Made all at once, they would set off the garbage collector."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._rows = contents, saved_bodies.rows_of(contents.rows)
        self._row_after = list(accumulate(contents.has_body))
        self.columns = {
            name: (version, dict(zip(entities, _split(data), strict=True)))
            for name, version, entities, data in contents.columns
        }

    def encoded(self, indices: list[int]) -> dict[int, Raw]:
        contents, found = self._contents, {}
        rows = [self._row_after[index] - 1 for index in indices if contents.has_body[index]]
        bodies = saved_bodies.as_numbers(self._rows[rows])
        for index in indices:
            each, entity = contents.ids[index], contents.entities[index]
            components = dict(contents.kept.get(each, ()))
            for name, (version, column) in self.columns.items():
                if entity in column:
                    components[name] = version, column[entity]
            body = next(bodies) if contents.has_body[index] else None
            record = Record(contents.positions[index], contents.always_loaded[index], body, components)
            found[each] = Raw(msgpack.encode(record))
        return found
