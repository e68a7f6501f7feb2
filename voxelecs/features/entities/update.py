"""`Update`: entities as they were at one moment, and the rewriting of their blobs on a worker."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Raw, msgpack

from voxelecs.encoding.values import split_fields
from voxelecs.features.entities import records, saved_bodies
from voxelecs.features.entities.places import Places
from voxelecs.features.entities.records import Home, Record, SavedComponent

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
        ids: One for each entity of `places`.
        kept: By id, the saved components that this run has not restored.
        left_out: The entity, id, component and field of each value that could not be encoded.
    """

    places: Places
    ids: list[int]
    columns: list[Column] = field(default_factory=list)
    kept: dict[int, dict[str, SavedComponent]] = field(default_factory=dict)
    left_out: list[tuple[int, int, str, str]] = field(default_factory=list)

    @property
    def nbytes(self) -> int:
        return 100 * len(self.ids) + len(self.places.rows) + sum(len(column.data) for column in self.columns)


@dataclass(frozen=True)
class Update:
    """An update for `RawVoxels.update_blobs`, which saves all of it or none.

    Attributes:
        contents: The entities to write.
        homes: By id, the blob that each loaded entity is in. A world's updates share it, and only they use
            it: they run one at a time, in order.
        loaded: What to add to that first, for the entities that have been loaded since the last update.
        gone: The ids that are no longer loaded after this. Those that are not in `contents` are deleted.
    """

    contents: Contents
    homes: dict[int, Home]
    loaded: dict[int, Home]
    gone: Collection[int]

    def __call__(self, read: Callable[[Home], bytes | None]) -> dict[Home, bytes | None]:
        self.homes.update(self.loaded)
        new, homes = (
            _Records(self.contents),
            dict(zip(self.contents.ids, self.contents.places.homes(), strict=True)),
        )
        added: dict[Home, list[int]] = defaultdict(list)  # positions in `contents`
        removed: dict[Home, list[int]] = defaultdict(list)  # ids
        for index, home in enumerate(homes.values()):
            added[home].append(index)
        for each in (*homes, *self.gone):
            if (old := self.homes.get(each)) is not None and old != homes.get(each):
                removed[old].append(each)
        self._keep_last_values(new, read)
        blobs = {}
        for home in added.keys() | removed.keys():  # each `read` lets the main thread have the GIL
            before = read(home)
            if (after := records.rewritten(before, removed[home], new.encoded(added[home]))) != before:
                blobs[home] = after
        self.homes.update(homes)  # only now, since a read that fails has this called again
        for each in self.gone:
            self.homes.pop(each, None)
        return blobs

    def _keep_last_values(self, new: _Records, read: Callable[[Home], bytes | None]) -> None:
        """A field whose value could not be encoded keeps the one that was saved before, if there is one."""
        saved_in = functools.cache(lambda home: records.decode_or_set_aside(read(home)).entities)
        for entity, each, name, key in self.contents.left_out:
            version, column = new.columns[name]
            with contextlib.suppress(KeyError, *records.DECODE_ERRORS):
                old_version, old = records.decode_record(saved_in(self.homes[each])[each]).components[name]
                if old_version == version:
                    merged = split_fields(column[entity]) | {key: split_fields(old)[key]}
                    column[entity] = Raw(msgpack.encode(merged))


class _Records:
    """Makes records a chunk at a time. Made all at once, they would set off the garbage collector."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._rows = contents, saved_bodies.rows_of(contents.places.rows)
        self._row_of = {entity: row for row, entity in enumerate(contents.places.with_body)}
        self.columns = {
            name: (version, dict(zip(entities, _split(data), strict=True)))
            for name, version, entities, data in contents.columns
        }

    def encoded(self, indices: list[int]) -> dict[int, Raw]:
        contents, places, found = self._contents, self._contents.places, {}
        entities = [places.entities[index] for index in indices]
        bodies = saved_bodies.as_numbers(
            self._rows[[self._row_of[each] for each in entities if each in self._row_of]]
        )
        for index, entity in zip(indices, entities, strict=True):
            each = contents.ids[index]
            components = dict(contents.kept.get(each, ()))
            for name, (version, column) in self.columns.items():
                if entity in column:
                    components[name] = version, column[entity]
            body = next(bodies) if entity in self._row_of else None
            record = Record(places.positions[index], places.always_loaded[index], body, components)
            found[each] = Raw(msgpack.encode(record))
        return found
