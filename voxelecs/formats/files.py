"""Paths, and writing a file wholly or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

StrPath = str | os.PathLike[str]
Progress = Callable[[float], object]
"""Called with the fraction of the work that is done, from 0 to 1."""


def no_progress(fraction: float) -> None:
    """A `Progress` for a caller that wants none."""


def checked_progress(progress: Progress | None) -> Progress:
    """Return a caller's `progress` argument as a function."""
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function, not {type(progress).__name__}")
    return no_progress if progress is None else progress


def checked_path(path: Any) -> Path:
    """Return `path` as a Path. A Panda3D `Filename` counts as one."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path, not {type(path).__name__}")
    return Path(os.fsdecode(path))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` if the block ends well, and is deleted if it does not."""
    target = Path(os.path.realpath(path))  # Keep a link, and replace what it points to.
    draft = target.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            draft.chmod(target.stat().st_mode & 0o777)
        os.replace(draft, target)
    except OSError as error:
        if error.filename is None or os.fspath(error.filename) != str(draft):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
