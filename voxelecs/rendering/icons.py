"""Draws a picture of one block, with no window and no graphics driver.

It does not use the compiled rasteriser of `formats.picture`: games ask for icons in the middle of a frame,
which a cold kernel cache would stall for seconds, and numpy is quick enough for a block's few quads.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.registry import Blocks
from voxelecs.formats.surfaces import Surface
from voxelecs.rendering.items import item_surfaces

Floats = NDArray[np.float32]

MAX_SIZE = 1024
_SAMPLES = 256  # pixels a side that are drawn at least, and then averaged, for smooth edges
_FILL = 0.94  # of the picture's side
_CUBE_EXTENT = math.cos(math.radians(30)) + math.sqrt(0.5)  # a cube's height in the usual view
_MAX_ZOOM = 1.6  # how much larger than in a cube's icon a small thing may be drawn
_THIN = 0.3  # voxels
_CUTOFF = 0.45  # as on the terrain
# Degrees: the heading from a view of the -y side towards the +x side, and the angle above the horizon.
_USUAL_VIEW, _THIN_VIEW = (45.0, 30.0), (20.0, 12.0)


def block_icon(block: BlockLike, blocks: Blocks | None = None, size: int = 64) -> Pixels:
    """Return a picture of a block on a clear background. It needs no world and no window.

    It shows what `block_node` gives. Most blocks are seen from above a corner, thin ones such as doors from
    nearly in front, and plants face on.

    Args:
        block: An id or a name.
        blocks: Its registry, which is not changed; by default, the stock blocks.
        size: The picture's side in pixels, at most 1,024.

    Returns:
        RGBA bytes of shape (size, size, 4), with the top row first and the alpha not multiplied in.
    """
    size = checks.integer(size, "size", 1, MAX_SIZE)
    _, surfaces = item_surfaces(block, blocks)
    if not surfaces:
        return np.zeros((size, size, 4), np.uint8)
    samples = max(math.ceil(_SAMPLES / size), 2 if size <= _SAMPLES else 1)
    canvas, view = _Canvas(size * samples), _view_of(surfaces)
    placed = _fitted([surface.positions @ view.T for surface in surfaces], size * samples)
    quads = [
        (surface, slice(first, first + 4), points[first : first + 4])
        for surface, points in zip(surfaces, placed, strict=True)
        for first in range(0, len(points), 4)
    ]
    # Blended quads come last, from the back to the front.
    for surface, corners, points in sorted(quads, key=lambda q: (q[0].style.blended, q[2][:, 2].sum())):
        normal = view @ surface.normals[corners].mean(axis=0)
        if normal[2] > 1e-3 or (surface.style.two_sided and not surface.style.blended and normal[2] < -1e-3):
            canvas.draw(surface, corners, points, 1.0 if surface.style.glow else _shade(normal))
    return canvas.reduced(samples)


def _view_of(surfaces: list[Surface]) -> Floats:
    """A matrix whose rows are the picture's right, its up, and the way to the eye."""
    corners = np.concatenate([surface.positions for surface in surfaces]).reshape(-1, 4, 3)
    normals = np.concatenate([surface.normals[::4] for surface in surfaces])
    width, depth, _ = np.ptp(corners, axis=(0, 1)).tolist()
    heading, pitch = _USUAL_VIEW
    if np.abs(normals[:, 2]).max() < 0.1:  # only upright pictures
        areas = np.linalg.norm(np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]), axis=1)
        x, y, _ = normals[np.argmax(areas - 1e-3 * normals[:, 1])].tolist()
        heading, pitch = math.degrees(math.atan2(x, -y)), 0.0
    elif min(width, depth) <= _THIN < max(width, depth) / 2:
        heading, pitch = _THIN_VIEW[0] + (90 if width < depth else 0), _THIN_VIEW[1]
    turn, tilt = math.radians(heading), math.radians(pitch)
    right = math.cos(turn), math.sin(turn), 0
    eye = math.sin(turn) * math.cos(tilt), -math.cos(turn) * math.cos(tilt), math.sin(tilt)
    return np.array([right, np.cross(eye, right), eye], np.float32)


def _fitted(parts: list[Floats], side: int) -> list[Floats]:
    """Points in the view's axes as column, row and nearness, centred in a picture that they nearly fill."""
    lo, hi = (extreme(np.concatenate(parts), axis=0) for extreme in (np.min, np.max))
    scale = side * _FILL / max(*(hi - lo)[:2], _CUBE_EXTENT / _MAX_ZOOM)
    return [(points - (lo + hi) / 2) * (scale, -scale, 1) + side / 2 for points in parts]


def _shade(normal: Floats) -> float:
    """The brightness of a face, by its normal in the view's axes: light comes from the upper left."""
    right, up, front = (normal * np.sign(normal[2])).tolist()
    return min(0.55 - 0.13 * right + 0.4 * max(up, 0) + 0.45 * front**2, 1.0)


class _Canvas:
    """A depth buffer, and colours from 0 to 1 that are multiplied by their alpha."""

    def __init__(self, side: int) -> None:
        self._colors = np.zeros((side, side, 4), np.float32)
        self._nearness = np.full((side, side), -np.inf)

    def draw(self, surface: Surface, corners: slice, points: Floats, shade: float) -> None:
        """Draw one quad, whose `points` come from `_fitted`."""
        rows, columns, values = _covered(points, np.column_stack([points[:, 2], surface.uvs[corners]]))
        colors = np.tile(surface.colors[corners.start] / np.float32(255), (len(rows), 1))
        if surface.image is not None:
            height, width = surface.image.shape[:2]
            lowest, highest = surface.uvs[corners].min(axis=0), surface.uvs[corners].max(axis=0)
            u, v = (np.clip(values[:, 1:], lowest + 1e-4, highest - 1e-4) % 1).T
            row, column = (v * height).astype(np.intp), (u * width).astype(np.intp)
            colors *= surface.image[::-1][row, column] / np.float32(255)
        if not surface.style.blended:
            colors[:, 3] = colors[:, 3] >= _CUTOFF
        shown = (colors[:, 3] > 0) & (values[:, 0] > self._nearness[rows, columns])
        at, colors = (rows[shown], columns[shown]), colors[shown]
        colors[:, :3] *= shade * colors[:, 3:]
        self._colors[at] = colors + self._colors[at] * (1 - colors[:, 3:])
        if not surface.style.blended:
            self._nearness[at] = values[shown, 0]

    def reduced(self, samples: int) -> Pixels:
        """The picture, with each square of `samples` a side averaged into one pixel."""
        side = len(self._colors) // samples
        colors = self._colors.reshape(side, samples, side, samples, 4).mean(axis=(1, 3))
        colors[..., :3] /= np.maximum(colors[..., 3:], 1e-6)
        pixels: Pixels = np.rint(np.clip(colors, 0, 1) * 255).astype(np.uint8)
        return pixels


def _covered(points: Floats, values: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The rows and columns of the pixels whose centres lie in a quad, and its corners' values there."""
    (left, top), (right, bottom) = np.floor(points[:, :2].min(axis=0)), np.ceil(points[:, :2].max(axis=0))
    rows, columns = (each.ravel() for each in np.mgrid[int(top) : int(bottom), int(left) : int(right)])
    centres = np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))])
    is_inside, mixed = np.zeros(len(rows), np.bool_), np.zeros((len(rows), values.shape[1]))
    for triangle in ([0, 1, 2], [0, 2, 3]):
        matrix = np.column_stack([points[triangle, :2], np.ones(3)])
        if abs(np.linalg.det(matrix)) > 1e-6:
            weights = centres @ np.linalg.inv(matrix)
            here = (weights >= -1e-9).all(axis=1)
            mixed[here], is_inside[here] = weights[here] @ values[triangle], True
    return rows[is_inside], columns[is_inside], mixed[is_inside].astype(np.float32)
