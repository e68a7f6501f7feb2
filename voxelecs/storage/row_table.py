"""`RowTable`: dense numpy columns with a row for each chunk coordinate, and a phase and flags on each row."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from voxelecs import checks
from voxelecs.checks import VoxelLike
from voxelecs.storage import chunk_map
from voxelecs.storage import row_kernels as kernels
from voxelecs.storage.chunk_map import Coords
from voxelecs.storage.row_kernels import ALL_FLAGS, PHASE_COUNTS, Rows

NO_ROWS: Rows = np.empty(0, np.int64)
_INT64 = np.dtype(np.int64)
_INDEXED = "coords", "phases", "flags"  # a write would leave `slots` or the counts wrong
_column_numbers = itertools.count()


class RowTable:
    """It counts the rows in each phase and with each flag, so an empty selection costs no scan."""

    def __init__(self, columns: Any, dtypes: Mapping[str, DTypeLike]) -> None:
        """`columns` gets an array for each of `dtypes`, and for coords, phases, flags and stamps."""
        self.columns, self.slots = columns, chunk_map.new_slots()  # from a coordinate to its row
        self._dtypes = {
            "coords": (np.int64, 3),
            "phases": np.uint8,
            "flags": np.uint32,
            "stamps": np.int64,
            **dtypes,
        }
        self._built_in = frozenset(self._dtypes)
        self._clear()

    def _clear(self) -> None:
        self._count, self.slots = 0, chunk_map.new_slots()
        self._counts = np.zeros(kernels.COUNTS, _INT64)
        self._present = 0  # a bit for each of `_counts` that is not zero
        self._clock = 0  # it counts updates; `stamps` has its value when a row's phase last changed
        for name, dtype in self._dtypes.items():
            self._allocate(name, dtype, 0)

    def __len__(self) -> int:
        return self._count

    def count(self, *phases: int) -> int:
        """How many chunks are in any of these phases, or in all if none is given. It scans nothing."""
        mask, indices = _phase_set(*phases)
        return sum(map(self._counts.item, indices)) if self._present >> PHASE_COUNTS & mask else 0

    def count_flag(self, flag: int) -> int:
        """How many chunks have one flag. It scans nothing."""
        return self._counts.item(flag.bit_length() - 1) if self._present & flag else 0

    def select(self, *phases: int, having: int = 0, lacking: int = 0) -> Rows:
        """The rows in any of these phases (by default, in any), with all of some flags and none of others."""
        mask, columns = _phase_set(*phases)[0], self.columns
        if type(having) is not int or type(lacking) is not int:
            having, lacking = _checked_flags(having, "having"), _checked_flags(lacking, "lacking")
        if self._present & having != having or not self._present >> PHASE_COUNTS & mask:
            return NO_ROWS
        out = np.empty(self.count_flag(having & -having) if having else self.count(*phases), _INT64)
        return out[: kernels.select(columns.phases, columns.flags, self._count, mask, having, lacking, out)]

    def filter(self, rows: ArrayLike, *phases: int, having: int = 0, lacking: int = 0) -> Rows:
        """Those of some rows that `select` would give, in the same order."""
        if not len(rows := self.checked_rows(rows)):
            return rows
        out, state = np.empty(len(rows), _INT64), (self.columns.phases, self.columns.flags)
        return out[: kernels.keep_matching(rows, *state, _phase_set(*phases)[0], having, lacking, out)]

    def where(self, name: str) -> Rows:
        """The rows for which a bool column from `add_column` is true."""
        out, column = np.empty(self._count, _INT64), self.column(name)
        if column.dtype != np.bool_ or column.ndim > 1:
            raise TypeError(f"name must be a column of bools, not one of {np.dtype(self._dtypes[name])}")
        return out[: kernels.true_rows(column, out)]

    def find(self, coords: ArrayLike) -> Rows:
        """The row of each of (N, 3) chunk coordinates, or -1."""
        return chunk_map.find_many(self.slots, _checked_coords(coords))

    def row_of(self, coord: VoxelLike) -> int | None:
        """The row of one chunk, or None."""
        row = chunk_map.find_one(self.slots, *checks.voxel(coord, "coord"))
        return None if row < 0 else row

    def coords_of(self, rows: ArrayLike) -> Coords:
        """A new (N, 3) array of some rows' coordinates. Unlike `coords[rows]`, it never releases the GIL."""
        rows = self.checked_rows(rows)
        out = np.empty((len(rows), 3), _INT64)
        kernels.gather_coords(self.columns.coords, rows, out)
        return out

    def checked_rows(self, rows: Any) -> Rows:
        """Rows as the int64 array that kernels take. Raises `IndexError` if one is not in the table."""
        if type(rows) is not np.ndarray or rows.dtype is not _INT64 or not rows.flags.carray:
            array = np.asarray(checks.unmasked(rows, "rows"))
            if array.size and array.dtype.kind not in "iu":
                raise TypeError(f"rows must be integers, as from select or np.flatnonzero, not {array.dtype}")
            rows = np.array(array, _INT64, ndmin=1)
        if rows.ndim != 1 or (len(rows) and not kernels.all_below(rows, self._count)):
            hint = "find gives -1 for an absent chunk" if (rows < 0).any() else "they last for one run"
            raise IndexError(f"rows must be a list of indices below {self._count}; {hint}")
        return rows  # type: ignore[no-any-return]

    def update(self, rows: ArrayLike, phase: int | None = None, *, on: int = 0, off: int = 0) -> None:
        """Set some rows' phase, clear the flags `off` and set those `on`, with no check and no other effect.

        It is what the other methods are made of. A wrong step can leave a chunk unfinished for good.
        """
        if len(rows := self.checked_rows(rows)):
            number = kernels.KEEP_PHASE if phase is None else _phase_set(phase)[1][0] - PHASE_COUNTS
            self._update(rows, number, on & ALL_FLAGS, off)

    def add_column(self, dtype: DTypeLike) -> str:
        """Add a column that moves with the rows. A new row has zero or None in it. Returns its name."""
        name = f"column_{next(_column_numbers)}"
        self._allocate(name, dtype, self._count)
        self._dtypes[name] = dtype
        return name

    def column(self, name: str) -> NDArray[Any]:
        """A view of a column, with an item for each row: writable, except for coords, phases and flags."""
        if name not in self._dtypes:
            raise KeyError(f"name must come from add_column, not {name!r}")
        view: NDArray[Any] = getattr(self.columns, name)[: self._count]
        if name in _INDEXED:
            view.flags.writeable = False
        return view

    def remove_column(self, name: str) -> None:
        """Undo `add_column`."""
        if name in self._built_in:
            raise ValueError(f"name must come from add_column, and {name!r} is built in")
        del self._dtypes[name]
        delattr(self.columns, name)

    def _update(self, rows: Rows, phase: int, on: int, off: int) -> None:
        self._clock += 1
        state = self.columns.phases, self.columns.flags, self.columns.stamps, self._counts
        self._present = kernels.update(rows, phase, on, off, self._clock, *state)

    def _append(self, coords: Any) -> Rows:
        """Add a row, with phase 0, for each coordinate that has none. Returns the new rows."""
        coords, first = _checked_coords(coords), self._count
        self.slots = chunk_map.with_room(self.slots, first + len(coords))
        self._make_room(first + len(coords))
        self._count = kernels.append_new(self.slots, coords, self.columns.coords, first)
        return np.arange(first, self._count, dtype=_INT64)

    def _delete(self, rows: Rows) -> Rows:
        """Remove distinct rows. The last rows move into their places, which are returned."""
        self._update(rows, 0, 0, ALL_FLAGS)
        (holes, movers), end = np.empty((2, len(rows)), _INT64), self._count
        pairs = kernels.plan_removal(
            self.slots, rows, self.columns.coords, self.columns.phases, end, holes, movers
        )
        holes, movers, self._count = holes[:pairs], movers[:pairs], end - len(rows)
        for name in self._dtypes.keys() - {"coords"}:
            column = getattr(self.columns, name)
            if pairs:
                column[holes] = column[movers]
            column[self._count : end] = None if column.dtype == object else np.zeros((), column.dtype)
        return holes

    def _make_room(self, count: int) -> None:
        """Grow the columns that are too short, and one that soon will be, so that no step copies them all."""
        lengths = {name: len(getattr(self.columns, name)) for name in self._dtypes}
        nearly_full = [name for name, length in lengths.items() if 3 * length < 4 * count]
        for name in nearly_full:
            if name == nearly_full[0] or lengths[name] < count:
                old = self.column(name)
                self._allocate(name, self._dtypes[name], count)[: len(old)] = old

    def _allocate(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        """Replace a column with an empty one that has room for twice `count` rows."""
        column = (np.empty if np.dtype(dtype) == object else np.zeros)(max(2 * count, 8), dtype)
        setattr(self.columns, name, column)
        return column


def distinct(rows: Rows) -> Rows:
    """Each row once, in the order of first appearance. `np.unique` would release the GIL."""
    return np.fromiter(dict.fromkeys(rows.tolist()), _INT64)


@functools.lru_cache(typed=True)
def _phase_set(*phases: int) -> tuple[int, tuple[int, ...]]:
    """Some phases, or else all, as a bit mask and as indices into a table's counts."""
    if not all(isinstance(phase, enum.Enum) for phase in phases):  # a flag in this place would pass for one
        raise TypeError(f"each phase must be a Phase, not {phases!r}; flags go in having and lacking")
    numbers = {checks.integer(phase, "phase", 1, kernels.MAX_PHASE) for phase in phases}
    numbers = numbers or set(range(1, kernels.MAX_PHASE + 1))
    return sum(1 << number for number in numbers), tuple(PHASE_COUNTS + number for number in numbers)


def _checked_flags(flags: object, name: str) -> int:
    if isinstance(flags, enum.Enum) or not isinstance(flags, int | np.integer):
        raise TypeError(f"{name} must be bits of ChunkFlag, not {flags!r}")
    return int(flags)


def _checked_coords(coords: Any) -> Coords:
    if (
        type(coords) is np.ndarray
        and coords.dtype is _INT64
        and coords.flags.carray
        and coords.shape[1:] == (3,)
    ):
        return coords
    return checks.voxels(coords, "coords")
