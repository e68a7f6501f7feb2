"""Gives colours to the voxels of a plain array: of booleans, labels, numbers or colours."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.formats.cells import filled_cells
from voxelecs.formats.materials import Material
from voxelecs.formats.model import Model, assemble_model

Array = NDArray[Any]

LABEL_COLORS = 1024  # each costs a tenth of a millisecond to register
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which scatters any series
_FIRST_LABELS = "5b9bd9 f29a3f 62b865 e2615c a683d4 f0d04e 4fc4c0 ee8fc0 a9795a c9ced6"
_RAMP = "4a2d85 3669b0 27a39f 7ccf5a fbe84a"  # from the least value to the greatest; it grows lighter evenly
_RAMP_STEPS = 255
_MAX_MODEL_COLORS = 65535
_ROUNDING = 1e-3  # how far outside 0 to 1 a float colour may lie
_SLAB = 1 << 21  # voxels converted at a time, so that temporary arrays stay small


class ColorGrid(NamedTuple):
    """A colour for each voxel of an `[x, y, z]` array.

    Attributes:
        values: With a palette, uint16 (X, Y, Z) rows of it, and 0 where empty. Without, RGBA bytes
            (X, Y, Z, 4), all 0 where empty.
        palette: Opaque RGBA bytes (K, 4), whose first row is not used; or None.
    """

    values: Array
    palette: NDArray[np.uint8] | None

    def to_model(self) -> Model:
        """A model in the array's box. Colours lose their low bits if there are too many for a model."""
        x, y, z = self.values.shape[:3]
        if self.palette is None:
            cells, words = filled_cells(self.values.view(np.uint32)[..., 0])
            numbers, palette = _indexed(words)
        else:
            (cells, numbers), palette = filled_cells(self.values), self.palette
        colors = palette.tolist()
        return assemble_model(
            cells, numbers, lambda row: Material(tuple(colors[row])), ((0, 0, 0), (x, y, z))
        )


def kind_of(shape: tuple[int, ...], dtype: np.dtype[Any]) -> str:
    """Say what an array holds: "booleans", "labels", "numbers" or "colours".

    Raises:
        ValueError: Its shape is not that of voxels, or there are more than 2**28.
        TypeError: It holds something other than booleans, integers or floats.
    """
    if dtype.kind not in "biuf":
        raise TypeError(f"the array must hold booleans, integers or floats, not {dtype}")
    if len(shape) != 3 and (len(shape) != 4 or shape[3] not in (3, 4)):
        hint = "; array[:, :, None] makes one layer of it" if len(shape) == 2 else ""
        raise ValueError(
            f"the array must have shape (X, Y, Z), (X, Y, Z, 3) or (X, Y, Z, 4), not {shape}{hint}"
        )
    if math.prod(shape[:3]) > checks.VOLUME_LIMIT:
        raise ValueError(
            f"the array holds {math.prod(shape[:3]):,} voxels; the limit is {checks.VOLUME_LIMIT:,}"
        )
    return "colours" if len(shape) == 4 else {"b": "booleans", "f": "numbers"}.get(dtype.kind, "labels")


def color_grid(array: Array) -> ColorGrid:
    """Colour an array, which may be masked. It raises as `kind_of` does, and for a colour out of range."""
    kind = kind_of(array.shape, array.dtype)
    if kind == "colours":
        return ColorGrid(_colors(array), None)
    if kind == "numbers":
        return ColorGrid(_ramp_rows(array), _ramp_palette())
    rows = _label_rows(array)
    return ColorGrid(rows, _label_palette(int(rows.max(initial=0))))


def _slabs(array: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of the first axis, with 0 where they are masked."""
    step = max(_SLAB // max(math.prod(array.shape[1:3]), 1), 1)
    for start in range(0, len(array) if array.size else 0, step):
        part = slice(start, start + step)
        yield part, np.asarray(checks.filled(array[part]))


def _label_rows(array: Array) -> NDArray[np.uint16]:
    """Small labels keep their colours from one array to the next. Others are coloured by their order."""
    rows = np.zeros(array.shape, np.uint16)
    if all(int(slab.min()) >= 0 and int(slab.max()) <= LABEL_COLORS for _, slab in _slabs(array)):
        for part, slab in _slabs(array):
            rows[part] = slab
        return rows
    labels = _few_labels(array)
    for part, slab in _slabs(array):
        values, lengths = _runs(slab)
        if labels is None:  # some must share a colour
            places = (values.astype(np.uint64) * _HASH_FACTOR // (2**64 // LABEL_COLORS)).astype(np.intp)
        else:
            places = np.searchsorted(labels, values)
        rows[part] = (
            np.where(values == 0, 0, places + 1).astype(np.uint16).repeat(lengths).reshape(slab.shape)
        )
    return rows


def _few_labels(array: Array) -> Array | None:
    """The labels in order, without 0; or None if there are more than colours."""
    labels = np.empty(0, array.dtype)
    for _, slab in _slabs(array):
        values = _runs(slab)[0]
        labels = _distinct(np.concatenate([labels, values[values != 0]]))
        if len(labels) > LABEL_COLORS:
            return None
    return labels


def _runs(array: Array) -> tuple[Array, NDArray[np.intp]]:
    """The value and the length of each run of equal entries. Labels come in runs, so there are far fewer."""
    flat = array.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    return flat[starts], np.diff(starts, append=len(flat))


def _distinct(values: Array) -> Array:
    """`np.unique`, which in numpy 2.4 hashes integers, and takes up to 100 times as long as this sort."""
    return _runs(np.sort(values))[0] if len(values) else values


def _label_palette(count: int) -> NDArray[np.uint8]:
    colors = [(0, 0, 0), *map(tuple, _parsed(_FIRST_LABELS))]
    for n in range(len(colors), count + 1):
        # Steps of irrational size keep hue, saturation and brightness far from those of the labels before.
        color = colorsys.hsv_to_rgb(
            n * 0.618034 % 1, 0.35 + n * 0.414214 % 1 * 0.4, 0.65 + n * 0.732051 % 1 * 0.33
        )
        colors.append(tuple(round(255 * channel) for channel in color))
    return np.insert(np.array(colors[: count + 1], np.uint8), 3, 255, axis=1)


def _ramp_rows(array: Array) -> NDArray[np.uint16]:
    least, greatest = math.inf, -math.inf
    for _, slab in _slabs(array):
        if len(shown := slab[np.isfinite(slab) & (slab != 0)]):
            least, greatest = min(least, float(shown.min())), max(greatest, float(shown.max()))
    rows, half_range = np.zeros(array.shape, np.uint16), greatest / 2 - least / 2  # halves cannot overflow
    for part, slab in _slabs(array):
        is_shown = np.isfinite(slab) & (slab != 0)
        shares = (slab[is_shown] / np.float64(2) - least / 2) / half_range if half_range > 0 else 0.5
        rows[part][is_shown] = np.rint(shares * (_RAMP_STEPS - 1)) + 1
    return rows


def _ramp_palette() -> NDArray[np.uint8]:
    stops = _parsed(_RAMP)
    places = np.linspace(1, _RAMP_STEPS, len(stops))
    channels = [np.interp(np.arange(_RAMP_STEPS + 1), places, channel) for channel in stops.T]
    return np.insert(np.rint(channels).T.astype(np.uint8), 3, 255, axis=1)


def _parsed(colors: str) -> NDArray[np.uint8]:
    return np.frombuffer(bytes.fromhex(colors), np.uint8).reshape(-1, 3)


def _colors(array: Array) -> NDArray[np.uint8]:
    colors, channels = np.zeros((*array.shape[:3], 4), np.uint8), array.shape[3]
    for part, slab in _slabs(array):
        own = colors[part]
        words, missing = own.view(np.uint32)[..., 0], checks.mask_of(array[part])
        if slab.dtype.kind == "f" and (nans := np.isnan(slab)).any():
            slab, missing = np.where(nans, 0, slab), nans if missing is None else nans | missing
        own[..., :channels] = _color_bytes(slab)
        if channels == 3:
            own[..., 3] = (words != 0) * np.uint8(255)
        else:
            words[own[..., 3] == 0] = 0
        if missing is not None:
            words[missing.any(axis=3)] = 0
    return colors


def _color_bytes(channels: Array) -> Array:
    least, greatest = channels.min().item(), channels.max().item()
    if channels.dtype.kind in "iu":
        if least < 0 or greatest > 255:
            raise ValueError(f"integer colours must be from 0 to 255, not {least if least < 0 else greatest}")
        return channels
    if least < -_ROUNDING or greatest > 1 + _ROUNDING:
        raise ValueError(
            f"float colours must be from 0 to 1, not {least if least < -_ROUNDING else greatest:g}; "
            "scale them, or if they are from 0 to 255, use array.astype('uint8')"
        )
    return np.asarray(np.rint(channels * np.float32(255)))


def _indexed(words: NDArray[np.uint32]) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """Colours of four bytes each, as rows of a palette that a model can hold, and that palette."""
    exact = _distinct(words)
    for bits in range(8, 0, -1):
        steps = (1 << bits) - 1  # 0 and 255 stay as they are, so opaque stays opaque
        levels = np.rint(np.rint(np.arange(256) * steps / 255) * 255 / steps).astype(np.uint8)
        palette = _distinct(levels[exact.view(np.uint8)].view(np.uint32))
        if len(palette) <= _MAX_MODEL_COLORS:
            break
    rows = np.searchsorted(palette, levels[words.view(np.uint8)].view(np.uint32))
    return rows.astype(np.uint16), palette.view(np.uint8).reshape(-1, 4)
