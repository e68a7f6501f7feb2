"""`Saves`: what a game can ask of its save, beyond `save` and `close`."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from voxelecs import checks
from voxelecs.checks import Voxel, VoxelLike
from voxelecs.errors import DamagedChunk
from voxelecs.interrupts import atomic
from voxelecs.voxels.editor import Editor


def checked_path(path: object, name: str = "path") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a string or a path, not {path!r}")
    text = os.fsdecode(path.to_os_specific() if hasattr(path, "to_os_specific") else path)
    if not text or "\0" in text:
        raise ValueError(f"{name} must name a file, not {text!r}")
    return Path(text).expanduser()


def restore_backup(
    backup: str | os.PathLike[str], path: str | os.PathLike[str], *, check: bool = True
) -> None:
    """Put a copy of a backup in the place of a save that no world has open. It blocks until that is on disk.

    Copying the file by hand is not safe: a journal that a crash left beside the save would be applied to it.

    Args:
        backup: Any save. It stays as it is.
        path: The save to replace. It need not exist, and may be damaged.
        check: Whether to read all of the backup first, and refuse it if any part is damaged.

    Raises:
        StorageError: If either file is open or cannot be used. The save is then as it was.
    """
    from voxelecs.voxels.saving.report import restore

    source, target = checked_path(backup, "backup"), checked_path(path)
    if os.path.exists(source) and os.path.exists(target) and os.path.samefile(source, target):
        raise ValueError(f"backup and path are the same file, {str(target)!r}")
    restore(source, target, checks.flag(check, "check"))


class Saves:
    """A world's saving, as `world.saves`.

    Attributes:
        path: The save, or None if edits only spill to a temporary file.
    """

    def __init__(
        self, editor: Editor, path: Path | None, check: Callable[[], None], reload: Callable[[Voxel], None]
    ) -> None:
        self.path = path
        self._editor, self._voxels, self._edit_cache = editor, editor.voxels, editor.voxels.edit_cache
        self._check, self._reload = check, reload
        self._saver = editor.saver

    @property
    def interval(self) -> float | None:
        """Seconds between autosaves: 3 at first. With None, only unloading, `save` and `close` write."""
        return self._saver.interval

    @interval.setter
    def interval(self, seconds: float | None) -> None:
        self._saver.interval = None if seconds is None else checks.number(seconds, "interval", 0)

    @property
    def unsaved(self) -> bool:
        """Whether any change is not yet on disk."""
        return bool(self._edit_cache.unsaved) or self._edit_cache.writer.behind

    def backup(self, path: str | os.PathLike[str]) -> Future[None]:
        """Save, then copy the save to `path` in the background. It works for a world with no `path` too.

        The copy holds the whole world, even if the save has been moved or its disk is full. The future raises
        `StorageError` if it could not be made, and then a file that was at `path` is untouched.
        """
        self._check()
        target = checked_path(path).absolute()
        return self._saver.save("backup()", target)

    @atomic
    def discard(self, coord: VoxelLike) -> None:
        """Give up a damaged chunk: delete its rows from the save, for good, and generate it afresh.

        It blocks until that is on disk.

        Raises:
            ValueError: If the chunk is not damaged.
            StorageError: If the save cannot be written.
        """
        self._check()
        self._editor.refuse_in_batch("discard()")
        chunk = checks.voxel(coord, "coord")
        try:
            self._voxels.fetch(chunk)
        except DamagedChunk:
            self._edit_cache.discard(chunk)
            self._voxels.flush(here=True).result()
            self._voxels.applied.emit((chunk, None))
            self._reload(chunk)
        else:
            raise ValueError(f"coord {chunk} is not a damaged chunk")
