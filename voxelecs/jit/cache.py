"""A disk cache for compiled kernels that notices edits to the code that they call.

numba's own cache watches only the file that holds the function, so a changed callee or constant
elsewhere would give the old result. This one is stamped with every voxelecs module that the
kernel's module imports, directly or not.
"""

from __future__ import annotations

import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(
    rb"^(?:from (voxelecs[\w.]*) import (?:\(([^)]*)\)|(.*))|import (voxelecs[\w.]*))", re.MULTILINE
)
_log = logging.getLogger("voxelecs")


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache to give the function's dispatcher. Where no folder is writable, it keeps nothing."""
    try:
        return _Cache(function)
    except (RuntimeError, OSError) as error:
        _log.debug("no cache for %s: %s", function.__qualname__, error)
        return caching.NullCache()


def awaits_caching(function: Callable[..., Any]) -> bool:
    """Whether compiling the function would add it to a cache that lacks it."""
    cache = cache_for(function)
    try:
        return isinstance(cache, _Cache) and not cache._cache_file._load_index()  # noqa: SLF001
    except Exception:  # a damaged index
        return True


def source_stamp(module: str) -> str:
    """A hash of the module's source and of every voxelecs module that it imports, directly or not."""
    digests: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests:
            digests[name], imports = _read(name)
            waiting += imports
    return hashlib.sha256(b"".join(digests[name] for name in sorted(digests))).hexdigest()


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """The digest of one module and the names that it imports. A name that is no module gives nothing."""
    stem = _PACKAGE.joinpath(*module.split(".")[1:])
    for path in (stem.with_suffix(".py"), stem / "__init__.py"):
        if module != "voxelecs" and path.is_file():
            source = path.read_bytes()
            break
    else:
        return b"", []
    imports = []
    for package, listed, inline, plain in _IMPORT.findall(source):
        imports.append((package or plain).decode())
        if package and _PACKAGE.joinpath(*package.decode().split(".")[1:]).is_dir():
            imports += [(package + b"." + name).decode() for name in re.findall(rb"\w+", listed + inline)]
    return hashlib.sha256(source).digest(), imports


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        checked = ".checked" if numba.config.BOUNDSCHECK else ""  # numba's key leaves this setting out
        self._cache_file = caching.IndexDataCacheFile(
            cache_path=self._cache_path,
            filename_base=self._impl.filename_base + checked,
            source_stamp=(self._impl.locator.get_source_stamp(), source_stamp(function.__module__)),
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception as error:  # a truncated file raises any of several errors in pickle
            _log.debug("recompiling %s: %r", self._name, error)
            self._quietly(self.flush)
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        self._quietly(super().save_overload, sig, data)

    def _quietly(self, write: Callable[..., None], *args: Any) -> None:
        try:
            write(*args)
        except Exception as error:  # a full or read-only disk only means compiling again at the next start
            _log.debug("could not cache %s: %r", self._name, error)
