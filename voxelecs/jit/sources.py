"""Stamps a kernel with the source that this process runs. It does not import numba.

A kernel is compiled long after its module was imported, and by then an upgrade may have replaced the files.
So `import voxelecs` notes the state of every source file, and one that differs later gives no stamp.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator

from voxelecs.exports import public_names
from voxelecs.installation import is_frozen

# An import in a `try` counts. One in a function or under TYPE_CHECKING gives a kernel no global.
_IMPORT = r"(?m)^(?:try:\s+)?(?:from (voxelecs[\w.]*) import (?:\(([^)]*)\)|(.*))|import (voxelecs[\w.]*))"
_State = tuple[int, int, int, int]


class SourceChanged(OSError):
    """A source file is not the one that this process started with."""


def source_stamp(module: str) -> str:
    """A hash of the module's source and of every voxelecs module that it imports, directly or not.

    Raises:
        OSError: If one of them has been replaced or removed since voxelecs was imported.
    """
    digests: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name in digests:
            continue
        if name in _at_import:
            path, state = _at_import[name]
            digests[name], imports = _read(path)
            if _state(path) != state:
                raise SourceChanged(f"{path} has changed since voxelecs was imported")
            waiting += imports
        elif name.startswith("voxelecs.") and name in sys.modules:
            raise SourceChanged(f"{name} had no source file when voxelecs was imported")
    return hashlib.sha256(b"".join(digests[name] for name in sorted(digests))).hexdigest()


@functools.cache
def _read(path: str) -> tuple[bytes, list[str]]:
    """The digest of a file, and the dotted names that it imports. Not all of them are modules."""
    with open(path, "rb") as file:
        source = file.read()
    imports = []
    for package, listed, inline, plain in re.findall(_IMPORT, source.decode(errors="replace")):
        names = re.findall(r"\w+", listed + inline)
        imports += [f"{package}.{name}" for name in names]
        if package == "voxelecs":  # the top package imports each public name on first use
            imports += [public_names()[name] for name in names if name in public_names()]
        else:
            imports.append(package or plain)
    return hashlib.sha256(source).digest(), imports


def _state(path: str) -> _State:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _modules(package: str, folder: str) -> Iterator[tuple[str, tuple[str, _State]]]:
    """The name, path and state of each module under a folder. One that cannot be listed is left out."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.name.endswith(".py"):
                name = f"{package}.{entry.name[:-3]}".removesuffix(".__init__")
                yield name, (entry.path, _state(entry.path))
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _modules(f"{package}.{entry.name}", entry.path)


def _all_modules() -> dict[str, tuple[str, _State]]:
    found = dict(_modules("voxelecs", _PACKAGE))
    for package in {"voxelecs.components", "voxelecs.systems"} - found.keys():  # a checkout with no links
        for folder in getattr(importlib.util.find_spec(package), "submodule_search_locations", None) or ():
            found.update(_modules(package, folder))
    return found


_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_at_import = {} if is_frozen() else _all_modules()
