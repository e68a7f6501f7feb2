"""Teardown's compressed models, which stand in a `.vox` file as a TDCZ chunk in place of XYZI.

The chunk holds three sides and a zlib stream of one colour index a position, with x changing fastest and z
slowest. Teardown's tools flush the stream and do not end it, so it may have no checksum.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats import vox_limits as limits

_PIECE = 1 << 20  # positions unpacked at a time
_BLOCK = 1 << 16  # bytes given to zlib at a time, since it copies those that it has not used


class Unpacker:
    """Unpacks the compressed models of one file, which share the limits."""

    def __init__(self) -> None:
        self._positions = self._cells = 0

    def voxels(self, size: Voxel, packed: memoryview) -> NDArray[Any]:
        """Return (N, 4) as x, y, z and colour index: uint8, or uint16 if a side is over 256."""
        volume = math.prod(size)
        self._positions += volume
        if self._positions > limits.MAX_UNPACKED_BYTES:
            raise FormatError(
                f"its compressed models unpack to more than {limits.MAX_UNPACKED_BYTES:,} bytes"
            )
        dtype = np.uint8 if max(size) <= 256 else np.uint16
        parts, start = [np.empty((0, 4), dtype)], 0
        for piece in _pieces(packed):
            if start + len(piece) > volume:
                raise FormatError(f"a 'TDCZ' chunk holds more than its {volume:,} positions")
            filled = np.flatnonzero(piece != 0)
            self._cells += len(filled)
            if self._cells > limits.MAX_CELLS:
                raise FormatError(f"it has more than {limits.MAX_CELLS:,} voxels in its compressed models")
            part = np.empty((len(filled), 4), dtype)
            row, part[:, 0] = np.divmod(filled + start, size[0])
            part[:, 2], part[:, 1] = np.divmod(row, size[1])
            part[:, 3] = piece[filled]
            parts.append(part)
            start += len(piece)
        if start < volume:
            raise FormatError(f"a 'TDCZ' chunk is cut short: it holds {start:,} of its {volume:,} positions")
        return np.concatenate(parts)


def _pieces(packed: memoryview) -> Iterator[NDArray[np.uint8]]:
    stream = zlib.decompressobj()
    try:
        for start in range(0, len(packed), _BLOCK):
            waiting: bytes | memoryview = packed[start : start + _BLOCK]
            while not stream.eof and (piece := stream.decompress(waiting, _PIECE)):
                yield np.frombuffer(piece, np.uint8)
                waiting = stream.unconsumed_tail
    except zlib.error as error:
        raise FormatError(f"a 'TDCZ' chunk is damaged ({error})") from None
