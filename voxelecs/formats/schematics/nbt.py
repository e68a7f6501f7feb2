"""Reads NBT in place: a kernel checks every byte, and only the tags that a reader asks for are decoded.

No library will do. PyNBT refuses truncated data, but takes ten seconds over 30 MB, fails on strings over
32,767 bytes and raises RecursionError on deep nesting. nbtlib and rapidnbt accept most truncated data in
silence, and nbt2dict crashes on deep nesting.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.errors import FormatError
from voxelecs.formats.files import Progress
from voxelecs.formats.schematics import kernels, limits, tags
from voxelecs.formats.schematics.inflating import Inflater, is_compressed
from voxelecs.formats.schematics.kernels import TAG, Bytes
from voxelecs.formats.schematics.values import decode

_PIECE = 1 << 20
# What has been unpacked is checked at these lengths, so that nonsense is not unpacked to its end.
_CHECKPOINTS = (1 << 20, 1 << 26, 1 << 28)
_FIRST_ROWS = 64


def read_nbt(file: BinaryIO, progress: Progress) -> Tag:
    """Return the root compound of a gzip, zlib or plain file, all of which has been checked."""
    compressed = is_compressed(file.read(2))
    file.seek(0)
    read: Callable[[int], bytes] = Inflater(file, progress).read if compressed else file.read
    buffer = bytearray()
    while piece := read(_PIECE):
        if len(buffer) in _CHECKPOINTS:
            _check_start(buffer)
        limits.check(len(buffer) + len(piece), limits.MAX_NBT_BYTES, "bytes once unpacked")
        buffer += piece
    data = np.frombuffer(buffer, np.uint8)
    start, status, end = _scan_root(data)
    if status == kernels.CUT_SHORT:
        raise FormatError(f"it is cut short: its NBT needs at least {end:,} bytes and has {len(data):,}")
    return Tag(data, "the root", tags.COMPOUND, start, end)


def _check_start(buffer: bytearray) -> None:
    _, status, end = _scan_root(np.frombuffer(buffer, np.uint8))
    if status == kernels.OK and len(buffer) - end > _PIECE // 2:
        raise FormatError(f"its NBT ends at byte {end:,}, and much else follows")
    limits.check(end, limits.MAX_NBT_BYTES, "bytes once unpacked")


def _scan_root(data: Bytes) -> tuple[int, int, int]:
    """Return where the root's payload starts, `OK` or `CUT_SHORT`, and where it ends. Other faults raise."""
    if len(data) and data[0] != tags.COMPOUND:
        raise FormatError("it is not NBT, which begins with a compound")
    start = 3 + int.from_bytes(data[1:3].tobytes(), "big")
    status, at, _ = kernels.scan(
        data, start, tags.COMPOUND, -1, np.empty(0, TAG), limits.MAX_DEPTH, limits.MAX_TAGS
    )
    faults = {
        kernels.BAD_KIND: f"its NBT has a tag of no known kind at byte {at:,}",
        kernels.BAD_LENGTH: f"its NBT has a negative length at byte {at:,}",
        kernels.TOO_DEEP: f"it has more than {limits.MAX_DEPTH:,} levels of nesting",
        kernels.TOO_MANY: f"it has more than {limits.MAX_TAGS:,} tags",
    }
    if status in faults:
        raise FormatError(faults[status])
    return start, status, at


class Tag:
    """A tag in checked data. Asking for what it does not hold raises a FormatError that names it.

    Attributes:
        name: For messages: it comes from a reader, not from the file.
        start: The offset of its payload in `data`.
        end: The offset after it.
    """

    def __init__(self, data: Bytes, name: str, kind: int, start: int, end: int) -> None:
        self.data, self.name, self.kind, self.start, self.end = data, name, kind, start, end

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Tag:
        if name not in self._fields:
            raise FormatError(f"{self.name} has no {name}")
        return Tag(self.data, name, *self._fields[name])

    def get(self, *names: str) -> Tag | None:
        """Return the first of some fields that this compound has."""
        return next((self[name] for name in names if name in self), None)

    def field_names(self) -> list[str]:
        """Return the names of this compound's fields."""
        return list(self._fields)

    def children(self, name: str, kind: int) -> list[Tag]:
        """Return the fields of a compound or the items of a list, which must be few, all called `name`."""
        self._expect(kind)
        rows = self._below(1, limits.MAX_PARTS, f"entries in {self.name}")
        return [Tag(self.data, name, *row) for row in rows[["kind", "start", "end"]].tolist()]

    def integer(self) -> int:
        """Return an integer of any width."""
        self._expect(*tags.INTEGERS)
        return int.from_bytes(self.data[self.start : self.end].tobytes(), "big", signed=True)

    def text(self) -> str:
        """Return a string."""
        self._expect(tags.STRING)
        return tags.decode_string(self.data[self.start + 2 : self.end].tobytes())

    def array(self, kind: int) -> Bytes:
        """Return a view of the bytes of an array's items."""
        self._expect(kind)
        return self.data[self.start + 4 : self.end]

    def value(self, kind: int) -> Any:
        """Decode a palette or some other small tag into plain Python values."""
        self._expect(kind)
        limits.check(self.end - self.start, limits.MAX_PALETTE_BYTES, f"bytes in {self.name}")
        try:
            return decode(self.data[self.start : self.end].tobytes(), kind)
        except ValueError as error:
            raise FormatError(f"{self.name} {error}") from None

    def records(self, most: int, what: str) -> Records:
        """Return a list of at most `most` compounds, to be read a field at a time."""
        self._expect(tags.LIST)
        count = int.from_bytes(self.data[self.start + 1 : self.start + 5].tobytes(), "big")
        limits.check(count, most, what)
        if count and self.data[self.start] != tags.COMPOUND:
            raise FormatError(f"{self.name} should be a list of compounds")
        rows = self._below(2, limits.MAX_TAGS, "tags")
        is_item = rows["level"] == 1
        owners = np.cumsum(is_item, dtype=np.int32)[~is_item] - 1
        return Records(self.data, self.name, rows[is_item], rows[~is_item], owners)

    def _below(self, levels: int, most: int, what: str) -> NDArray[Any]:
        """Return a `TAG` row for each of at most `most` tags up to `levels` below this one."""
        found = np.empty(_FIRST_ROWS, TAG)
        while True:
            *_, count = kernels.scan(
                self.data, self.start, self.kind, levels, found, limits.MAX_DEPTH, limits.MAX_TAGS
            )
            limits.check(count - 1, most, what)
            if count <= len(found):
                return found[1:count]
            found = np.empty(count, TAG)

    @cached_property
    def _fields(self) -> dict[str, tuple[int, int, int]]:
        self._expect(tags.COMPOUND)
        rows = self._below(1, limits.MAX_FIELDS, f"fields in {self.name}").tolist()
        return {
            tags.decode_string(self.data[name + 2 : start].tobytes()): (kind, start, end)
            for name, start, end, kind, _ in rows
        }

    def _expect(self, *kinds: int) -> None:
        if self.kind not in kinds:
            wanted = "integer" if kinds == tags.INTEGERS else tags.KIND_NAMES[kinds[0]]
            raise FormatError(f"{self.name} should be of type {wanted}, not {tags.KIND_NAMES[self.kind]}")


class Records(NamedTuple):
    """A list of compounds, read with array operations.

    Attributes:
        items: A `TAG` row for each compound.
        fields: One for each field of any of them.
        owners: The item that each field is in.
    """

    data: Bytes
    name: str
    items: NDArray[Any]
    fields: NDArray[Any]
    owners: NDArray[np.int32]

    def column(self, name: str) -> NDArray[Any]:
        """Return each item's field of some name, as a `TAG` row whose kind is `END` if it has none."""
        rows = np.flatnonzero(self.fields["start"] - self.fields["name"] == 2 + len(name))
        for place, letter in enumerate(name.encode(), 2):
            rows = rows[self.data[self.fields["name"][rows] + place] == letter]
        column = np.zeros(len(self.items), TAG)
        column[self.owners[rows]] = self.fields[rows]
        return column

    def integers(self, name: str) -> NDArray[np.int64]:
        """Return an integer field that every item must have."""
        column = self.column(name)
        if not np.isin(column["kind"], tags.INTEGERS).all():
            raise FormatError(f"an entry of {self.name} has no integer {name}")
        values = np.empty(len(column), np.int64)
        for kind in tags.INTEGERS:
            chosen = column["kind"] == kind
            values[chosen] = self._numbers_at(column["start"][chosen], kind)
        return values

    def triples(self, name: str) -> NDArray[np.int64]:
        """Return, as (N, 3), a field that every item must have: an array or a list of three ints."""
        column = self.column(name)
        is_list = column["kind"] == tags.LIST
        holds_ints = (column["kind"] == tags.INT_ARRAY) | is_list & (self.data[column["start"]] == tags.INT)
        first = column["start"] + 4 + is_list
        if not (holds_ints & (column["end"] - first == 12)).all():
            raise FormatError(f"an entry of {self.name} has no {name} of three ints")
        return np.stack([self._numbers_at(first + 4 * axis, tags.INT) for axis in range(3)], axis=1)

    def erase(self, name: str, length: int) -> None:
        """Overwrite with zeros the end of a field that `integers` or `triples` has read."""
        column = self.column(name)
        ends = column["end"][column["end"] - column["start"] >= length]
        for back in range(1, length + 1):
            self.data[ends - back] = 0

    def _numbers_at(self, offsets: NDArray[Any], kind: int) -> NDArray[np.int64]:
        count = max(0, len(self.data) - tags.WIDTHS[kind] + 1)
        at_every_byte: NDArray[Any] = np.ndarray(count, f">{tags.CODES[kind]}", self.data, strides=(1,))
        return np.asarray(at_every_byte[offsets], np.int64)
