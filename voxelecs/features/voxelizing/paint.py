"""The colours and textures of all of a mesh's triangles, in flat arrays for kernels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.features.voxelizing.limits import MAX_TEXELS, check_limit
from voxelecs.features.voxelizing.parts import Look, Part, is_mirrored

STYLE = np.dtype(
    [
        ("start", np.int64),  # its first texel
        ("width", np.int64),  # 0 if it has no texture
        ("height", np.int64),
        ("wrap_u", np.int32),
        ("wrap_v", np.int32),
        ("cutoff", np.float32),  # from 0 to 255
        ("blended", np.bool_),
    ],
    align=True,
)

_FLAT_COLORS = 255  # more than this are a picture, as on a scan, and are averaged
_MAX_UV = 1e6
_INVISIBLE = 0.02  # a blended surface that is less opaque than this is left out
# A blended texture is a cut-out, such as foliage, if this share of its texels is invisible and most of the
# others are at least this opaque.
_CLEAR_SHARE, _DENSE = 0.01, 0.75


class Paint(NamedTuple):
    """The look of T triangles.

    Attributes:
        colors: (T, 3, 4): of each corner of each triangle.
        uvs: (T, 3, 2), or empty if there is no texture.
        style_numbers: (T,): indices into `styles`.
        styles: Rows of `STYLE`.
        texels: (N, 4): all the textures' rows, one after another.
        is_flat: Whether the mesh has only a few colours, one to a triangle. They are then never mixed.
    """

    colors: NDArray[np.uint8]
    uvs: NDArray[np.float32]
    style_numbers: NDArray[np.int32]
    styles: NDArray[np.void]
    texels: NDArray[np.uint8]
    is_flat: bool


def only_color(parts: list[Part]) -> NDArray[np.uint8] | None:
    """Return the RGBA of a mesh that is all of one opaque colour, or None for any other."""
    for part in parts:
        if part.look.image is not None or part.colors.ndim > 1 or (part.colors != parts[0].colors).any():
            return None
        if part.colors[3] < 255:
            return None
    return parts[0].colors


def paint_of(parts: list[Part], kept: NDArray[np.bool_]) -> Paint:
    """Gather the paint of those triangles of `joined(parts)` that are `kept`."""
    images = {id(part.look.image): part.look.image for part in parts if part.look.image is not None}
    sizes = [image.size // 4 for image in images.values()]
    check_limit(sum(sizes), MAX_TEXELS, "the mesh's textures have {} texels")
    starts = dict(zip(images, np.cumsum([0, *sizes]).tolist(), strict=False))
    blended = {id(part.look.image) for part in parts if part.look.blended}
    cut_outs = {key for key, image in images.items() if key in blended and _is_cut_out(image)}
    colors = np.empty((len(kept), 3), np.uint32)
    uvs = np.zeros((len(kept) if images else 0, 3, 2), np.float32)
    styles, done = np.zeros(len(parts), STYLE), 0
    for number, part in enumerate(parts):
        key, rows = id(part.look.image), slice(done, done := done + len(part.triangles))
        is_cut_out = key in cut_outs and part.colors[..., 3].min() >= 255 * _DENSE
        styles[number] = _style(part.look, starts.get(key, 0), is_cut_out)
        corners = part.triangles[:, ::-1] if is_mirrored(part) else part.triangles
        packed = np.ascontiguousarray(part.colors).view(np.uint32)[..., 0]
        colors[rows] = packed.take(corners) if packed.ndim == 1 else packed
        if part.look.image is not None and part.uvs is not None:
            uvs[rows] = np.clip(np.nan_to_num(part.uvs), -_MAX_UV, _MAX_UV).take(corners, axis=0)
    numbers = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.triangles) for part in parts])
    if not kept.all():
        colors, uvs, numbers = colors[kept], uvs[kept] if images else uvs, numbers[kept]
    texels = np.concatenate([np.empty((0, 4), np.uint8), *(each.reshape(-1, 4) for each in images.values())])
    is_flat = not images and (colors == colors[:, :1]).all() and len(np.unique(colors[:, 0])) <= _FLAT_COLORS
    return Paint(colors.view(np.uint8).reshape(-1, 3, 4), uvs, numbers, styles, texels, bool(is_flat))


def _is_cut_out(image: NDArray[np.uint8]) -> bool:
    alphas = image[..., 3]
    visible, dense = (np.count_nonzero(alphas >= round(255 * least)) for least in (_INVISIBLE, _DENSE))
    return bool(visible <= (1 - _CLEAR_SHARE) * alphas.size and 2 * dense >= visible)


def _style(look: Look, start: int, is_cut_out: bool) -> tuple[float, ...]:
    height, width = (0, 0) if look.image is None else look.image.shape[:2]
    cutoff, blended = look.cutoff, look.blended
    if blended:
        cutoff, blended = (0.5, False) if is_cut_out else (max(cutoff, _INVISIBLE), True)
    return start, width, height, *look.wrap, 255 * cutoff, blended
