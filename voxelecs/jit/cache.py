"""Keeps compiled kernels between runs: in a cache on this machine, and in the bundle of a frozen game.

numba's own cache watches only the file that holds the function. Here a file's name says all that the kernel
was compiled from and for:

    in the cache    <module>.<function>.<hash of the key, the processor and the sources used>.<stamp>.nbc
    in a bundle     <hash of the key>.nbc

The key has the function, its signature and the versions of Python, numba and numpy. For a game's kernel it
has its fingerprint. A file of the same module with another stamp is out of date.
"""

from __future__ import annotations

import functools
import hashlib
import logging
import re
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, registry
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from voxelecs.installation import is_frozen
from voxelecs.jit import bundle, cache_files
from voxelecs.jit.fingerprint import Uncacheable, describe_types, fingerprint, is_library
from voxelecs.jit.serializing import deserialize, serialize
from voxelecs.jit.sources import source_stamp

_VERSIONS = (
    sys.platform,
    sys.implementation.cache_tag,
    numba.__version__,
    llvmlite.__version__,
    np.__version__,
)
_log = logging.getLogger("voxelecs")


class NotCached(Exception):
    """A kernel could not be loaded, and was not to be compiled."""


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache to give the dispatcher of one of the library's kernels.

    It keeps nothing if no folder is writable, or if the sources on disk are not those that were imported.
    """
    return _Cache(function)


def loader_for(function: Callable[..., Any]) -> Any:
    """Like `cache_for`, but the dispatcher raises `NotCached` where it would compile."""
    return _Loader(function)


def cached_by_value(dispatcher: Any) -> Any:
    """Give a game's kernel a cache that compares the values that it freezes, and return it."""
    dispatcher._cache = _ValueCache(dispatcher)  # noqa: SLF001
    return dispatcher


def is_cached(function: Callable[..., Any], signature: tuple[Any, ...]) -> bool:
    """Whether the bundle or the cache has a file for one of the library's kernels."""
    slot = _Cache(function).slot(signature)
    return any(path is not None and path.exists() for path in (slot.in_bundle, slot.in_cache))


def awaits_caching(function: Callable[..., Any], signature: tuple[Any, ...]) -> bool:
    """Whether compiling the function would add it to a cache that lacks it."""
    slot = _Cache(function).slot(signature)
    is_bundled = slot.in_bundle is not None and slot.in_bundle.exists()
    return not is_bundled and slot.in_cache is not None and not slot.in_cache.exists()


def _short_hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]  # paths are short on Windows


@functools.cache
def _executable_stamp() -> str:
    return hashlib.sha256(Path(sys.executable).read_bytes()).hexdigest()[:16]


class _Slot:
    """The files for one signature of a function, as it would be compiled now."""

    def __init__(self, cache: _Cache, key: object, modules: tuple[str, ...]) -> None:
        self._cache, self._modules = cache, modules
        self._key = _short_hash(key, _VERSIONS, bundle.architecture(), numba.config.BOUNDSCHECK)
        folder = bundle.usable_folder()
        self.in_bundle = None if folder is None else folder / f"{self._key}.nbc"

    @functools.cached_property
    def in_cache(self) -> Path | None:
        """Found only when it is needed, since that makes its folder."""
        function = self._cache.function
        try:
            if is_frozen():
                root = numba.config.CACHE_DIR or user_cache_dir("voxelecs", appauthor=False)
                folder, stamp, sources = Path(root, _short_hash(sys.executable)), _executable_stamp(), []
            else:
                locator = caching.CompileResultCacheImpl(function).locator
                folder, stamp = Path(locator.get_cache_path()), _short_hash(self._cache.stamp(locator))
                sources = [source_stamp(module) for module in self._modules]
        except (RuntimeError, OSError) as error:
            _log.debug("no cache for %s: %s", function.__qualname__, error)
            return None
        target = _short_hash(self._key, sources, registry.cpu_target.target_context.codegen().magic_tuple())
        module, name = (
            re.sub(r"\W", "", n) for n in (Path(function.__code__.co_filename).stem, function.__name__)
        )
        return folder / f"{module}.{name}.{target}.{stamp}.nbc"

    def read(self) -> bytes | None:
        if self.in_bundle is not None and (payload := cache_files.read(self.in_bundle)):
            return payload
        if self.in_cache is None or not (payload := cache_files.read(self.in_cache)):
            return None
        cache_files.mark_used(self.in_cache)
        self.record(payload)
        return payload

    def write(self, payload: bytes) -> None:
        if self.in_cache is not None:
            try:
                cache_files.remove_stale(self.in_cache, numbas_too=is_library(self._cache.function))
                cache_files.write(self.in_cache, payload)
            except OSError as error:  # a full or read-only disk only means compiling again at the next start
                _log.debug("could not write %s: %r", self.in_cache, error)
        self.record(payload)

    def record(self, payload: bytes) -> None:
        if bundle.recording_into is not None:
            cache_files.write(bundle.recording_into / f"{self._key}.nbc", payload)


class _Cache(caching.NullCache):  # type: ignore[misc]
    """A dispatcher calls `load_overload` and, if that gives None, compiles and calls `save_overload`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._compiling: dict[Any, _Slot] = {}

    def slot(self, signature: Any) -> _Slot:
        function = self.function
        assert not function.__closure__, "the key of a library kernel has only its name"
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        return _Slot(self, (place, describe_types(signature)), ())

    def stamp(self, locator: Any) -> object:
        return locator.get_source_stamp(), source_stamp(self.function.__module__)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            slot = self.slot(signature)
        except Uncacheable as reason:
            self._report_uncacheable(reason)
            return None
        if (payload := slot.read()) is not None:
            target_context.refresh()
            return deserialize(payload, target_context)
        _log.log(logging.INFO if is_frozen() else logging.DEBUG, "compiling %s", self.function.__qualname__)
        self._compiling[signature] = slot
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if (slot := self._compiling.pop(signature, None)) is not None:
            try:
                slot.write(serialize(result))
            except Uncacheable as reason:
                self._report_uncacheable(reason)

    def _report_uncacheable(self, reason: Uncacheable) -> None:
        level = logging.INFO if bundle.recording_into is None else logging.WARNING
        _log.log(level, "%s is compiled in each run, because %s", self.function.__qualname__, reason)


class _Loader(_Cache):
    def load_overload(self, signature: Any, target_context: Any) -> Any:
        if (payload := self.slot(signature).read()) is None:
            raise NotCached
        # The library's kernels need only numba's allocator. `refresh` would import all that it can compile.
        rtsys.initialize(target_context)
        return deserialize(payload, target_context)


class _ValueCache(_Cache):
    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = weakref.ref(dispatcher)

    def slot(self, signature: Any) -> _Slot:
        digest, modules = fingerprint(self._dispatcher())
        return _Slot(self, (digest, describe_types(signature)), (*modules, "voxelecs.jit.user_kernels"))

    def stamp(self, locator: Any) -> object:
        """An edit elsewhere in the file changes nothing. Its path is in the machine code, for tracebacks."""
        if is_library(self.function):  # an adapter, which shares its stamp with its module's other kernels
            return super().stamp(locator)
        return self.function.__code__.co_filename
