"""A texture for each of a registry's images and animations."""

from __future__ import annotations

import bisect
import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import PTA_uchar, SamplerState, Texture

from voxelecs.blocks.images import Pixels
from voxelecs.blocks.texture_table import TextureTable
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.rendering.baked.mipmaps import SMALLEST_SIDE, cut_out_mipmaps
from voxelecs.rendering.images import fitted, new_texture, side_for
from voxelecs.rendering.playback import cycle_share, frame_ends, loops_per_cycle
from voxelecs.rendering.texture_work import FEW_PIXELS, TextureWork

_Fitted = dict[int, list[Pixels]]  # by image: itself as Panda3D stores it and, if it has holes, its mipmaps


class Use(enum.Enum):
    """What a texture is for."""

    COLOR = enum.auto()
    CUT_OUT = enum.auto()  # its mipmaps keep its coverage
    MASK = enum.auto()  # white, with its grey as alpha
    DETAIL = enum.auto()  # each channel is scaled up to white, for vertices that bring the colour


@dataclass
class _Player:
    """A texture that shows an animation's current frame."""

    texture: Texture
    loops: int
    ends: list[float]
    frame: int = -1


class BakedTextures:
    """Makes a small texture when a mesh first needs it. A large one has its mean colour until it is fitted.

    Args:
        table: The registry's images. Its large ones are fitted at once, and later ones on `pool`.
        pool: With None, they are fitted in `refresh`.
        layout: The textures' format.
        curve: What each byte of colour becomes, if it must change.
    """

    def __init__(
        self, table: TextureTable, pool: ThreadPoolManager | None, layout: int, curve: Pixels | None
    ) -> None:
        self._table, self._layout, self._curve = table, layout, curve
        self._levels: _Fitted = {}
        self._textures: dict[tuple[int, Use], Texture] = {}
        self._players: dict[tuple[tuple[int, ...], tuple[float, ...], Use], _Player] = {}
        self._mean_details: dict[tuple[int, ...], NDArray[np.float64]] = {}
        self._seconds = 0.0
        self._work = TextureWork[_Fitted](pool)
        self._seen = 0  # how many images `refresh` has looked at
        self._waiting: set[int] = set()
        self.refresh(at_once=True)

    def still(self, index: int, use: Use = Use.COLOR) -> Texture:
        """The texture of one image."""
        if (index, use) not in self._textures:
            self._load(self._textures.setdefault((index, use), _new(f"block-{index}", use)), index, use)
        return self._textures[index, use]

    def animated(self, images: tuple[int, ...], durations: tuple[float, ...], use: Use) -> Texture:
        """A texture into which `animate` loads each frame in turn."""
        key = images, durations, use
        if key not in self._players:
            texture, ends = _new(f"animation-{images[0]}", use), frame_ends(durations).tolist()
            self._players[key] = _Player(texture, loops_per_cycle(durations), ends[:-1])
            self.animate(self._seconds)
        return self._players[key].texture

    def mean_detail(self, images: tuple[int, ...]) -> NDArray[np.float64]:
        """The mean RGB, up to 1, of the `Use.DETAIL` textures of some images."""
        if images not in self._mean_details:
            means = []
            for image in (self._table.images[index] for index in images):
                sample = image[:: -(-len(image) // 64), :: -(-image.shape[1] // 64), :3].reshape(-1, 3)
                means.append(np.maximum(sample.mean(axis=0), 1) / np.maximum(sample.max(axis=0), 1))
            self._mean_details[images] = np.mean(means, axis=0)
        return self._mean_details[images]

    def animate(self, seconds: float) -> None:
        self._seconds, share = seconds, cycle_share(seconds)
        for (images, _, use), player in self._players.items():
            frame = bisect.bisect(player.ends, share * player.loops % 1)
            if frame != player.frame:
                player.frame = frame
                self._load(player.texture, images[frame], use)

    def refresh(self, at_once: bool = False) -> bool:
        """Takes in a worker's textures, and then the large images that are new. False while some wait."""
        images = self._table.images
        self._waiting.update(index for index in range(self._seen, len(images)) if _is_large(images[index]))
        self._seen = len(images)
        self._install(self._work.collect())
        if self._waiting and self._work.is_free:
            large = [(index, images[index]) for index in self._waiting]
            self._install(self._work.start(at_once, _fit, large, self._curve))
        return self._work.ended or not self._waiting

    def close(self) -> None:
        self._work.close()
        for texture in [*self._textures.values(), *(player.texture for player in self._players.values())]:
            texture.release_all()  # Panda3D's caches would keep it on the graphics card

    def _install(self, ready: _Fitted | None) -> None:
        if not ready:
            return
        self._levels |= ready
        self._waiting -= ready.keys()
        for index in ready:
            for use in Use:
                if (index, use) in self._textures:
                    self._load(self._textures[index, use], index, use)
        for player in self._players.values():
            player.frame = -1

    def _load(self, texture: Texture, index: int, use: Use) -> None:
        if index not in self._levels:
            image = self._table.images[index]
            if _is_large(image):
                image = np.rint(self._table.means[index] * 255).astype(np.uint8).reshape(1, 1, 4)
            self._levels |= _fit([(index, image)], self._curve)
        pixels, *mipmaps = self._levels[index]
        side = len(pixels)
        if use is Use.MASK:
            pixels = (pixels.view("<u4") << 24 | 0xFFFFFF).view(np.uint8)
        elif use is Use.DETAIL:
            scaled = pixels * (255 / np.maximum(pixels.max(axis=(0, 1)), np.float32(1)))
            pixels = (scaled + 0.5).astype(np.uint8)
        texture.setup_2d_texture(side, side, Texture.T_unsigned_byte, self._layout)
        texture.set_ram_image(pixels)
        if use is Use.CUT_OUT:
            _set_mipmaps(texture, mipmaps)


def _set_mipmaps(texture: Any, mipmaps: Sequence[Any]) -> None:
    """With none, the driver makes them. Two of ours are never blended, which would blur their holes."""
    sampler = SamplerState(texture.get_default_sampler())
    if mipmaps:
        sampler.set_max_lod(sum(len(mipmap) >= SMALLEST_SIDE for mipmap in mipmaps))
        sampler.set_minfilter(SamplerState.FT_nearest_mipmap_nearest)
    texture.set_default_sampler(sampler)
    for level, mipmap in enumerate(mipmaps, 1):
        texture.set_ram_mipmap_image(level, PTA_uchar(mipmap.ravel()))


def _new(name: str, use: Use) -> Texture:
    texture = new_texture(f"{name}-{use.name.lower()}", smooth=True)
    texture.set_magfilter(SamplerState.FT_nearest)
    texture.set_minfilter(SamplerState.FT_nearest_mipmap_linear)
    return texture


def _is_large(image: Pixels) -> bool:
    return image.size // 4 + side_for(image) ** 2 > FEW_PIXELS


def _fit(images: Sequence[tuple[int, Pixels]], curve: Pixels | None) -> _Fitted:
    """On any thread."""
    ready = {}
    for index, image in images:
        pixels = fitted(image, side_for(image))
        if curve is not None:
            pixels[..., :3] = curve[pixels[..., :3]]
        ready[index] = [pixels, *(cut_out_mipmaps(pixels) if pixels[..., 3].min() < 128 else ())]
    return ready
