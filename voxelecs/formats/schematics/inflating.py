"""Unpacks a gzip or zlib stream a piece at a time, so that a reader can stop early."""

from __future__ import annotations

import os
import zlib
from typing import BinaryIO

from voxelecs.errors import FormatError
from voxelecs.formats.files import Progress

GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_BLOCK = 1 << 16


def is_compressed(head: bytes) -> bool:
    """Say whether some bytes begin like a gzip or zlib stream."""
    is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and int.from_bytes(head[:2], "big") % 31 == 0
    return is_zlib or head.startswith(b"\x1f\x8b")


class Inflater:
    """The stream that starts at a seekable file's position. `progress` is told how much has been used."""

    def __init__(self, file: BinaryIO, progress: Progress) -> None:
        self._file, self._progress = file, progress
        self._stream = zlib.decompressobj(GZIP_OR_ZLIB)
        start = file.tell()
        self._size = max(1, file.seek(0, os.SEEK_END))
        file.seek(start)

    def read(self, count: int) -> bytes:
        """Return the next `count` bytes, or fewer if the stream ends first and its checksum is right."""
        pieces = []
        while count and not self._stream.eof:
            packed = self._stream.unconsumed_tail or self._file.read(_BLOCK)
            try:
                piece = self._stream.decompress(packed, count)
            except zlib.error as error:
                raise FormatError(f"its compressed data is damaged ({error})") from None
            if not (packed or piece or self._stream.eof):
                raise FormatError("it is cut short in its compressed data")
            pieces.append(piece)
            count -= len(piece)
        self._progress(min(1.0, self._file.tell() / self._size))
        return b"".join(pieces)
