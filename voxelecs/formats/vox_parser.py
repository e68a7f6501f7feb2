"""Takes a `.vox` file apart into models, nodes and materials. Nothing in the file is trusted.

A file is `VOX `, a version, and a MAIN chunk around the rest. A chunk is a four-letter tag, the length of its
content, the length of its children, and then those. Integers are little-endian int32.
"""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats import vox_limits as limits
from voxelecs.formats.vox_compressed import Unpacker
from voxelecs.formats.vox_palette import default_palette

Attributes = dict[bytes, bytes]

_FILE_HEADER = struct.Struct("<4si4sII")
_CHUNK_HEADER = struct.Struct("<4sII")
_INT = struct.Struct("<i")
_OLD_MATERIAL_TYPES = {2: b"_glass", 3: b"_emit"}


class VoxModel(NamedTuple):
    """A SIZE chunk with its XYZI or TDCZ chunk: `voxels` is unsigned (N, 4), as x, y, z and colour index."""

    size: Voxel
    voxels: NDArray[Any]


class Node(NamedTuple):
    """A node of the scene graph. `keys` are a transform's frames, or the attributes of a shape's models."""

    tag: bytes
    attributes: Attributes
    children: list[int]
    models: list[int]
    keys: list[Attributes]
    layer: int = -1


@dataclass
class VoxFile:
    """What a file holds, before the scene is put together."""

    version: int
    size_bytes: int
    models: list[VoxModel] = field(default_factory=list)
    nodes: dict[int, Node] = field(default_factory=dict)
    hidden_layers: set[int] = field(default_factory=set)
    palette: bytes = field(default_factory=default_palette)
    has_palette: bool = False
    materials: dict[int, Attributes] = field(default_factory=dict)


def parse(file: BinaryIO) -> VoxFile:
    """Read a whole file. Raises FormatError."""
    header = file.read(_FILE_HEADER.size)
    if header[:4] != b"VOX ":
        raise FormatError("it is not a MagicaVoxel file, which begins with 'VOX '")
    if len(header) < _FILE_HEADER.size:
        raise FormatError("it is cut short in its header")
    _, version, tag, skipped, declared = _FILE_HEADER.unpack(header)
    if tag != b"MAIN":
        raise FormatError("it has no MAIN chunk")
    present = file.seek(0, os.SEEK_END) - len(header)
    if skipped + declared > present:
        raise FormatError(f"it is cut short: it declares {skipped + declared:,} bytes and has {present:,}")
    # Some writers never go back to fill in the length.
    length = declared or present - skipped
    if length > limits.MAX_FILE_BYTES:
        raise FormatError(f"it holds {length:,} bytes; the limit is {limits.MAX_FILE_BYTES:,}")
    file.seek(len(header) + skipped)
    vox = VoxFile(version, len(header) + present)
    _Parser(file.read(length), vox).read_chunks()
    return vox


class _Parser:
    """Reads a file's chunks. Every read is checked against the end of the current chunk."""

    def __init__(self, data: bytes, vox: VoxFile) -> None:
        self.data = data
        self.vox = vox
        self.at = self.end = 0
        self.tag = b""
        self.fields_left = limits.MAX_FIELDS
        self.pending_size: Voxel | None = None
        self.unpacker = Unpacker()

    def read_chunks(self) -> None:
        readers = {
            b"SIZE": self.read_size,
            b"XYZI": self.read_voxels,
            b"TDCZ": self.read_compressed_voxels,
            b"RGBA": self.read_palette,
            b"MATL": self.read_material,
            b"MATT": self.read_old_material,
            b"LAYR": self.read_layer,
            b"nTRN": self.read_transform,
            b"nGRP": self.read_group,
            b"nSHP": self.read_shape,
        }
        start = count = 0
        while start < len(self.data):
            count += 1
            if count > limits.MAX_CHUNKS:
                raise FormatError(f"it has more than {limits.MAX_CHUNKS:,} chunks")
            self.at = start + _CHUNK_HEADER.size
            if self.at > len(self.data):
                raise FormatError("it is cut short in a chunk's header")
            self.tag, content, children = _CHUNK_HEADER.unpack_from(self.data, start)
            self.end = self.at + content
            start = self.end + children
            if start > len(self.data):
                raise self.error("runs past the end of the file")
            if self.tag in readers:
                readers[self.tag]()
        if self.pending_size is not None:
            raise FormatError("its last SIZE chunk has no voxels after it")

    def read_size(self) -> None:
        size = self.size()
        if self.pending_size is not None:
            raise self.error("follows another with no voxels between")
        self.pending_size = size

    def read_voxels(self) -> None:
        size, self.pending_size = self.pending_size, None
        if size is None:
            raise self.error("has no SIZE before it")
        count = self.integer()
        voxels = np.frombuffer(self.data, np.uint8, offset=self.skip(4 * count), count=4 * count)
        self.vox.models.append(VoxModel(size, voxels.reshape(-1, 4)))

    def read_compressed_voxels(self) -> None:
        size, self.pending_size = self.size(), None  # It repeats the SIZE chunk, and so needs none.
        voxels = self.unpacker.voxels(size, memoryview(self.data)[self.at : self.end])
        self.vox.models.append(VoxModel(size, voxels))

    def read_palette(self) -> None:
        # The 256th entry belongs to no colour index, and some writers leave it out.
        start = self.skip(4 * 255)
        self.vox.palette, self.vox.has_palette = self.data[start : self.at], True

    def read_material(self) -> None:
        slot, settings = self.integer(), self.attributes()
        if 1 <= slot <= 255:
            self.vox.materials[slot] = settings

    def read_old_material(self) -> None:
        slot, kind = self.integer(), self.integer()
        (weight,) = struct.unpack_from("<f", self.data, self.skip(4))
        if 1 <= slot <= 255 and kind in _OLD_MATERIAL_TYPES:
            self.vox.materials[slot] = {b"_type": _OLD_MATERIAL_TYPES[kind], b"_weight": b"%f" % weight}

    def read_layer(self) -> None:
        layer = self.integer()
        if is_set(self.attributes(), b"_hidden") and layer != -1:
            self.vox.hidden_layers.add(layer)

    def read_transform(self) -> None:
        node, attributes, child = self.integer(), self.attributes(), self.integer()
        self.skip(4)
        layer = self.integer()
        frames = [self.attributes() for _ in range(self.count())]
        self.add(node, Node(self.tag, attributes, [child], [], frames, layer))

    def read_group(self) -> None:
        node, attributes, count = self.integer(), self.attributes(), self.count()
        children = struct.unpack_from(f"<{count}i", self.data, self.skip(4 * count))
        self.add(node, Node(self.tag, attributes, list(children), [], []))

    def read_shape(self) -> None:
        node, shape = self.integer(), Node(self.tag, self.attributes(), [], [], [])
        for _ in range(self.count()):
            shape.models.append(self.integer())
            shape.keys.append(self.attributes())
        self.add(node, shape)

    def add(self, number: int, node: Node) -> None:
        if self.vox.nodes.setdefault(number, node) is not node:
            raise self.error(f"defines node {number} again")

    def skip(self, length: int) -> int:
        """Pass over some bytes and return where they began."""
        start = self.at
        if not 0 <= length <= self.end - start:
            raise self.error("is too short for what it declares")
        self.at = start + length
        return start

    def integer(self) -> int:
        value: int = _INT.unpack_from(self.data, self.skip(4))[0]
        return value

    def size(self) -> Voxel:
        size = self.integer(), self.integer(), self.integer()
        if min(size) < 0 or max(size) > limits.MAX_MODEL_SIDE:
            raise self.error(f"gives {size}; a side must be from 0 to {limits.MAX_MODEL_SIDE}")
        return size

    def count(self) -> int:
        """Read the length of a list whose items take at least four bytes each."""
        count = self.integer()
        if not 0 <= 4 * count <= self.end - self.at:
            raise self.error("is too short for what it declares")
        self.fields_left -= count
        if self.fields_left < 0:
            raise FormatError(f"it has more than {limits.MAX_FIELDS:,} attributes, keyframes and children")
        return count

    def text(self) -> bytes:
        start = self.skip(self.integer())
        return self.data[start : self.at]

    def attributes(self) -> Attributes:
        return {self.text(): self.text() for _ in range(self.count())}

    def error(self, problem: str) -> FormatError:
        return FormatError(f"a {ascii(self.tag)[1:]} chunk {problem}")


def is_set(attributes: Attributes, key: bytes) -> bool:
    """Say whether a flag such as `_hidden` is on."""
    return attributes.get(key, b"").strip(b" \0") not in (b"", b"0")
