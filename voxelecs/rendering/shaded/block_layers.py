"""The texture arrays that hold a registry's images, one a layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from panda3d.core import PNMImage, PTA_LVecBase4f, Texture

from voxelecs.blocks.images import Pixels
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.rendering.images import fitted, new_texture, side_for
from voxelecs.rendering.texture_work import FEW_PIXELS, TextureWork

MAX_BYTES = 256 << 20  # of the main array; beyond it, the layers shrink
# The most that adding an image copies and uploads. More would make the main array's rebuilds rarer.
SMALL_BYTES = 4 << 20
_FEW_IMAGES = 16  # the main thread fits this many small ones in about a millisecond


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
        self._images, self._max_layers, self._one_array = images, max_layers, one_array
        self._work = TextureWork[_Layers](pool)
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
    def has_recent(self) -> bool:
        """Whether any image is in `recent`."""
        return self._recent.length > 0

    @property
    def is_behind(self) -> bool:
        """Whether some images wait for a later `refresh`."""
        return not self._work.ended and self.count < min(len(self._images), self._max_layers)

    def refresh(self) -> None:
        """Takes in a worker's array, if it is ready, and then the images that are new."""
        if (ready := self._work.collect()) is not None:
            self._replace(ready)
        if not (self.is_behind and self._work.is_free):
            return
        plan = self._plan()
        old = self._recent if plan.first else self._main
        kept = old if old.side == plan.side else None
        new = self._images[plan.first + (kept.length if kept else 0) : plan.first + plan.length]
        if (ready := self._work.start(_is_quick(plan, new), _build, plan, kept, new)) is not None:
            self._install(ready)

    def close(self) -> None:
        """Frees the arrays, which Panda3D's cache of render states would keep for a while."""
        self._work.close()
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

    def _replace(self, layers: _Layers) -> None:
        """Installs a worker's array, and has a worker free the old one if that is large."""
        frees_much = not layers.first and _size(self._main) > SMALL_BYTES
        replaced = self.main.make_copy()  # it shares the memory, and will be its last holder
        self._install(layers)
        if frees_much:  # that can take a whole frame; loading over it does so with the GIL released
            self._work.spawn(replaced.load, PNMImage(1, 1))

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
    return sum(image.size // 4 + plan.side**2 for image in new) <= FEW_PIXELS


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
