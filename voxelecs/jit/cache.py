"""The disk cache of compiled kernels.

numba's own cache watches only the file that holds the function. It also keeps an index apart from numbered
data files, so a failed write or a second process can leave the index pointing at other code. Here a kernel is
one file, which appears whole or not at all. Its name says what it was compiled from and for:

    <module>.<function>.<hash of the signature, processor and versions>.<hash of the sources>.nbc

The file starts with a checksum of that name and of the rest, so a torn or misplaced file is never run.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import pickle
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, registry, serialize

from voxelecs.jit.sources import source_stamp

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# A file that nothing has loaded for this long goes: it is of another numba or processor, or half written.
# A shorter time would make a game that is seldom played compile again.
_UNUSED_SECONDS = 60 * 24 * 3600
_log = logging.getLogger("voxelecs")


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache to give the function's dispatcher.

    It keeps nothing if no folder is writable, or if the sources on disk are not those that were imported.
    """
    try:
        return _Cache(function)
    except (RuntimeError, OSError) as error:
        _log.debug("no cache for %s: %s", function.__qualname__, error)
        return caching.NullCache()


def awaits_caching(function: Callable[..., Any], signature: tuple[Any, ...]) -> bool:
    """Whether compiling the function would add it to a cache that lacks it."""
    cache = cache_for(function)
    return isinstance(cache, _Cache) and not cache.holds(signature)


def _short_hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]  # paths are short on Windows


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


class _KernelFiles:
    """The files of one function, in the place of numba's `IndexDataCacheFile`."""

    def __init__(self, folder: Path, function: Callable[..., Any], stamp: str) -> None:
        self._folder = folder
        self._function = function
        self._prefix = Path(function.__code__.co_filename).stem + "."
        self._stamp = stamp

    def path(self, key: object) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
        place = self._function.__qualname__, self._function.__code__.co_firstlineno
        target = _short_hash(key, place, versions, bool(numba.config.BOUNDSCHECK))
        return self._folder / f"{self._prefix}{self._function.__name__}.{target}.{self._stamp}.nbc"

    def load(self, key: object) -> Any:
        path = self.path(key)
        content = path.read_bytes()
        payload = content[_CHECKSUM_BYTES:]
        if content[:_CHECKSUM_BYTES] != _checksum(path, payload):
            raise ValueError(f"{path} is damaged")
        with contextlib.suppress(OSError):
            os.utime(path)  # marks it as in use
        return pickle.loads(payload)

    def save(self, key: object, data: object) -> None:
        self._remove_stale()
        path, payload = self.path(key), serialize.dumps(data)
        partial = self._folder / f"{self._prefix}{uuid.uuid4().hex[:16]}.{self._stamp}.nbt"
        try:
            partial.write_bytes(_checksum(path, payload) + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _remove_stale(self) -> None:
        """Remove what this module's other sources left, and what has long been unused."""
        for path in self._folder.glob("*.nb[cit]"):
            with contextlib.suppress(OSError):  # another process may be removing or reading it
                outdated = path.name.startswith(self._prefix) and not path.stem.endswith(self._stamp)
                if outdated or time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                    path.unlink()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # In a frozen program, numba's stamp is that of the executable.
        stamp = _short_hash(self._impl.locator.get_source_stamp(), source_stamp(function.__module__))
        self._cache_file = _KernelFiles(Path(self._cache_path), function, stamp)

    def holds(self, signature: tuple[Any, ...]) -> bool:
        key = self._index_key(signature, registry.cpu_target.target_context.codegen())
        return os.path.exists(self._cache_file.path(key))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception as error:  # the file is missing, unreadable or damaged
            _log.debug("compiling %s: %r", self._name, error)
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:  # a full or read-only disk only means compiling again at the next start
            _log.debug("could not cache %s: %r", self._name, error)
