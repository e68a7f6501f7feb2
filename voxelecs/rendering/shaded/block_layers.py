"""The texture arrays that hold a registry's images, one a layer."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from panda3d.core import PNMImage, PTA_LVecBase4f, Texture

from voxelecs.blocks.images import Pixels
from voxelecs.jobs.categories import PoolCategory
from voxelecs.jobs.job import Job
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.rendering.images import fitted, new_texture, side_for

MAX_BYTES = 256 << 20  # of the main array; beyond it, the layers shrink
# The most that adding an image copies and uploads. More would make the main array's rebuilds rarer.
SMALL_BYTES = 4 << 20
# The main thread fits this many images, or pixels, in about a millisecond. More go to a worker.
_FEW_IMAGES, _FEW_PIXELS = 16, 2 * 256 * 256

_log = logging.getLogger("voxelecs")


class _Layers(NamedTuple):
    """An array's contents, which never change: `length` images from index `first`, as Panda3D stores them."""

    first: int
    length: int
    side: int
    data: Any = None


# A sampler needs an array even if it is not read. With no mipmaps, llvmpipe would later compile again.
_UNUSED = _Layers(0, 1, 2, bytes(16))


class BlockLayers:
    """Keeps a list of images, which only grows, on the graphics card. Main thread only.

    Panda3D 1.10 can upload an array only whole. So once the main array is large, or an image is too large for
    its layers, new images go to a small second array. When that is full, a worker rebuilds the main one.

    Args:
        images: The registry's list.
        max_layers: The driver's limit on an array. Later images are left out.
        anisotropy: The degree of filtering.
        pool: Where to do all but small work. With None it is done at once.
        one_array: Whether every image must be in `main`, for a shader that reads nothing else.

    Attributes:
        main: The array of the first images.
        recent: The array of the rest.
        recent_layout: For shaders: the index of `recent`'s first image, and the side of its layers.
        count: How many images the two hold.
    """

    def __init__(
        self,
        images: Sequence[Pixels],
        max_layers: int,
        anisotropy: int,
        pool: ThreadPoolManager | None = None,
        one_array: bool = False,
    ) -> None:
        self._images, self._max_layers, self._pool, self._one_array = images, max_layers, pool, one_array
        self._job: Job[_Layers] | None = None
        self.main, self.recent = new_texture("block-layers", True), new_texture("recent-block-layers", True)
        self.main.set_anisotropic_degree(anisotropy)
        self.recent.set_anisotropic_degree(anisotropy)
        self.recent_layout = PTA_LVecBase4f.empty_array(1)
        self._sides: list[int] = []  # the side that each image wants
        self._main = self._recent = _Layers(0, 0, 0)
        self._install(_build(self._plan(), None, images[:max_layers]))

    @property
    def count(self) -> int:
        return self._main.length + self._recent.length

    @property
    def is_behind(self) -> bool:
        """Whether some images wait for a later `refresh`."""
        return self.count < min(len(self._images), self._max_layers)

    def refresh(self) -> None:
        """Takes in a worker's array, if it is ready, and then the images that are new."""
        if self._job is not None and not self._collect(self._job):
            return
        if not self.is_behind:
            return
        plan, pool = self._plan(), self._pool
        old = self._recent if plan.first else self._main
        kept = old if old.side == plan.side else None
        new = self._images[plan.first + (kept.length if kept else 0) : plan.first + plan.length]
        if pool is None or pool.closed or _is_quick(plan, new):
            self._install(_build(plan, kept, new))
        elif pool.has_room(PoolCategory.COMPUTE):
            self._job = pool.spawn(PoolCategory.COMPUTE, _build, plan, kept, new)

    def close(self) -> None:
        """Frees the arrays, which Panda3D's cache of render states would keep for a while."""
        if self._job is not None:
            self._job.cancel()
        self._job, self._max_layers = None, 0
        self._main = self._recent = _Layers(0, 0, 0)
        for texture in (self.main, self.recent):
            texture.clear_ram_image()
            texture.release_all()

    def _plan(self) -> _Layers:
        """The array, with no data yet, that is to take the new images."""
        end = min(len(self._images), self._max_layers)
        self._sides += map(side_for, self._images[len(self._sides) : end])
        whole = _Layers(0, end, max(self._sides))
        while _size(whole) > MAX_BYTES:
            whole = whole._replace(side=whole.side // 2)
        first = self._main.length
        if not first or self._one_array or (whole.side == self._main.side and _size(whole) <= SMALL_BYTES):
            return whole
        rest = _Layers(first, end - first, max(self._sides[first:]))
        return rest if _size(rest) <= SMALL_BYTES else whole

    def _collect(self, job: Job[_Layers]) -> bool:
        """Installs a job's array. Returns False if the job has not ended."""
        pool = self._pool
        assert pool is not None
        if not pool.threads:
            pool.run_pending(0.0)
        if not job.done():
            return False
        self._job = None
        if job.cancelled():
            return True
        if (error := job.exception()) is not None:
            self._max_layers = self.count
            _log.error("cannot add block textures; new ones are drawn in their mean colour", exc_info=error)
            return True
        frees_much = not job.result().first and _size(self._main) > SMALL_BYTES
        replaced = self.main.make_copy()  # it shares the memory, and will be its last holder
        self._install(job.result())
        if frees_much and not pool.closed and pool.has_room(PoolCategory.COMPUTE):
            # Freeing a large array takes a whole frame. Loading over it does so with the GIL released.
            pool.spawn(PoolCategory.COMPUTE, replaced.load, PNMImage(1, 1))
        return True

    def _install(self, layers: _Layers) -> None:
        if layers.first:
            self._recent = layers
            _upload(self.recent, layers)
        else:
            if self._recent.length or not self._main.length:
                _upload(self.recent, _UNUSED)
            self._main, self._recent = layers, _Layers(layers.length, 0, 0)
            _upload(self.main, layers)
        self.recent_layout[0] = (self._recent.first, self._recent.side, 0, 0)


def _size(layers: _Layers) -> int:
    return layers.length * layers.side * layers.side * 4


def _is_quick(plan: _Layers, new: Sequence[Pixels]) -> bool:
    if _size(plan) > SMALL_BYTES or len(new) > _FEW_IMAGES:
        return False
    return sum(image.size // 4 + plan.side**2 for image in new) <= _FEW_PIXELS


def _build(plan: _Layers, kept: _Layers | None, new: Sequence[Pixels]) -> _Layers:
    """On any thread: the planned array, filled with the layers of `kept` and then with the new images."""
    scratch, side = Texture(), plan.side
    scratch.setup_2d_texture_array(side, side, plan.length, Texture.T_unsigned_byte, Texture.F_rgba8)
    # Loading a page allocates them all with the GIL released. `modify_ram_image` alone would hold it.
    scratch.load(PNMImage(side, side, 4), 0, 0)
    data: Any = scratch.modify_ram_image()
    pages = np.frombuffer(data, np.uint8).reshape(-1, side, side, 4)
    if kept is not None:
        pages[: kept.length] = np.frombuffer(kept.data, np.uint8).reshape(-1, side, side, 4)
    for index, image in enumerate(new, plan.length - len(new)):
        pages[index] = fitted(image, side)
    return plan._replace(data=data)


def _upload(texture: Texture, layers: _Layers) -> None:
    side = layers.side
    texture.setup_2d_texture_array(side, side, layers.length, Texture.T_unsigned_byte, Texture.F_rgba8)
    texture.set_ram_image(layers.data)  # shared, not copied
