"""JSON values that a world keeps for the game: on voxels, and by name."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, MutableMapping
from typing import Any

from voxelecs import checks
from voxelecs.checks import Voxel, VoxelLike
from voxelecs.errors import StorageError
from voxelecs.storage.boxes import chunks_in
from voxelecs.voxels.edit_cache import EditCache
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.apply import voxels_with_data
from voxelecs.voxels.edits.codec import TEXT_LIMIT, canonical_json
from voxelecs.voxels.edits.writes import DataWrite
from voxelecs.voxels.saving.format import GAME_NOTE


def checked_text(value: object) -> str:
    try:
        text = canonical_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(
            f"the value must be JSON (dict, list, str, finite number, bool or None): {error}"
        ) from None
    if len(text) > TEXT_LIMIT:
        raise ValueError(f"the value takes {len(text):,} bytes as JSON; the limit is {TEXT_LIMIT:,}")
    return text


class VoxelData:
    """A JSON value on any voxel, as `world.data[x, y, z]`: a chest's contents, a sign's text.

    It is removed when the voxel's block changes, except to another state of its type. Setting it is an edit:
    it is saved, recorded and undone. A read gives a fresh copy, so assign the value again after changing it.
    """

    def __init__(self, editor: Editor, check: Callable[[], None]) -> None:
        self._editor = editor
        self._check = check

    def __getitem__(self, voxel: VoxelLike) -> Any:
        text = self._stored(voxel)
        if text is None:
            raise KeyError(voxel)
        return json.loads(text)

    def __setitem__(self, voxel: VoxelLike, value: object) -> None:
        self._check()
        self._editor.write([DataWrite(checks.voxel(voxel, "voxel"), checked_text(value))])

    def __delitem__(self, voxel: VoxelLike) -> None:
        if voxel not in self:
            raise KeyError(voxel)
        self._editor.write([DataWrite(checks.voxel(voxel, "voxel"), None)])

    def __contains__(self, voxel: VoxelLike) -> bool:
        return self._stored(voxel) is not None

    __iter__ = None  # the world is unbounded; use `within`

    def get(self, voxel: VoxelLike, default: Any = None) -> Any:
        """The voxel's value, or `default`."""
        text = self._stored(voxel)
        return default if text is None else json.loads(text)

    def within(self, lo: VoxelLike, hi: VoxelLike) -> dict[Voxel, Any]:
        """Every value in a box, by voxel. Like any read, it loads what is not in memory."""
        self._check()
        box, voxels = checks.box(lo, hi), self._editor.voxels
        chunks = map(voxels.data_in, chunks_in(*box, voxels.shift))
        return {voxel: json.loads(data[voxel]) for data in chunks for voxel in voxels_with_data(data, *box)}

    def _stored(self, voxel: VoxelLike) -> str | None:
        self._check()
        place, voxels = checks.voxel(voxel, "voxel"), self._editor.voxels
        return voxels.data_in(voxels.coord_of(place)).get(place)


class Notes(MutableMapping[str, Any]):
    """The game's own JSON values by name, as `world.notes`. They are saved in one transaction with the edits.

    A read gives a fresh copy, so assign the value again after changing it. Reading a note that is damaged in
    the save raises `StorageError`, until it is replaced or deleted.
    """

    def __init__(self, edit_cache: EditCache, check: Callable[[], None]) -> None:
        self._edit_cache = edit_cache
        self._check = check

    def __getitem__(self, key: str) -> Any:
        stored = self._stored_key(key)
        if stored in self._edit_cache.damaged_notes:
            raise StorageError(f"the note {key!r} is damaged in the save; assign it or delete it")
        text = self._edit_cache.notes.get(stored)
        if text is None:
            raise KeyError(key)
        return json.loads(text)

    def __setitem__(self, key: str, value: object) -> None:
        self._edit_cache.set_note(self._stored_key(key), checked_text(value))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._edit_cache.set_note(self._stored_key(key), None)

    def __contains__(self, key: object) -> bool:
        self._check()
        return isinstance(key, str) and any(GAME_NOTE + key in keys for keys in self._keys())

    def __iter__(self) -> Iterator[str]:
        self._check()
        return iter(
            [
                key.removeprefix(GAME_NOTE)
                for keys in self._keys()
                for key in keys
                if key.startswith(GAME_NOTE)
            ]
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _keys(self) -> tuple[Collection[str], ...]:
        return self._edit_cache.notes, self._edit_cache.damaged_notes

    def _stored_key(self, key: str) -> str:
        self._check()
        if not isinstance(key, str):
            raise TypeError(f"a note's key must be a string, not {key!r}")
        if not key.isprintable():  # SQLite cannot hold a lone surrogate, and would refuse every later save
            raise ValueError(f"a note's key must be printable text, not {key!r}")
        return GAME_NOTE + key
