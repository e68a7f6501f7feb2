"""Writing binary glTF 2.0: y up, one unit a voxel, with its textures inside."""

from __future__ import annotations

import io
import json
import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from voxelecs.blocks.images import ALPHA_CUTOFF
from voxelecs.formats.surfaces import Surface
from voxelecs.meshing.mesh import quad_triangles

# OpenGL's numbers, which glTF uses.
_COMPONENT_TYPES = {"uint16": 5123, "uint32": 5125, "float32": 5126}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_NEAREST, _NEAREST_MIPMAP_LINEAR = 9728, 9986
# Mipmaps would mix a palette's colours.
_SAMPLERS = [
    {"magFilter": _NEAREST, "minFilter": _NEAREST},
    {"magFilter": _NEAREST, "minFilter": _NEAREST_MIPMAP_LINEAR},
]
_SHORT_INDEX_LIMIT = 0xFFFF  # The largest value of an index type is reserved.
_FILE_LIMIT = 2**32 - 1


def write_glb(file: BinaryIO, surfaces: Sequence[Surface], extras: Mapping[str, Any]) -> None:
    """Write the surfaces as one mesh. `extras` is JSON that goes on its node.

    Raises:
        ValueError: It would pass the format's limit of 4 GB.
    """
    document = _Document()
    primitives = [document.primitive(surface) for surface in surfaces]
    node: dict[str, Any] = {"name": "voxels", "extras": dict(extras)}
    content: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": "voxelecs"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [node],
    }
    if primitives:  # glTF allows no empty list and no empty buffer.
        node["mesh"] = 0
        content.update(document.lists, samplers=_SAMPLERS, buffers=[{"byteLength": document.length}])
        content["meshes"] = [{"name": "voxels", "primitives": primitives}]
    text = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    length = 12 + 8 + len(text) + (8 + document.length if primitives else 0)
    if length > _FILE_LIMIT:
        raise ValueError(f"the box needs {length:,} bytes as .glb, whose limit is 4 GB; export a smaller one")
    file.write(struct.pack("<4sIII4s", b"glTF", 2, length, len(text), b"JSON") + text)
    if primitives:
        file.write(struct.pack("<I4s", document.length, b"BIN\0"))
        file.writelines(document.blobs)


class _Document:
    """glTF's top-level lists, and the bytes that they point into."""

    def __init__(self) -> None:
        self.lists: dict[str, list[dict[str, Any]]] = {}
        self.blobs: list[bytes | memoryview] = []
        self.length = 0

    def primitive(self, surface: Surface) -> dict[str, Any]:
        if surface.image is None:
            image, uvs = _palette(surface.colors, 4 if surface.triangles is None else 1)
        else:
            image, uvs = surface.image, surface.uvs * np.array((1, -1), np.float32)
            uvs[:, 1] += 1  # glTF's v runs down the picture.
        positions = _y_up(surface.positions)
        index_type = np.uint16 if len(positions) <= _SHORT_INDEX_LIMIT else np.uint32
        if surface.triangles is None:
            indices = quad_triangles(len(positions) // 4, index_type)
        else:
            indices = surface.triangles.astype(index_type)
        low, high = ([float(pick(column)) for column in positions.T] for pick in (np.min, np.max))
        return {
            "attributes": {
                "POSITION": self.accessor(positions, min=low, max=high),
                "NORMAL": self.accessor(_y_up(surface.normals)),
                "TEXCOORD_0": self.accessor(uvs),
            },
            "indices": self.accessor(indices.reshape(-1)),
            "material": self.material(surface, image),
        }

    def material(self, surface: Surface, image: NDArray[np.uint8]) -> int:
        sampler, style = 0 if surface.image is None else 1, surface.style
        texture = self.texture(image, sampler)
        material: dict[str, Any] = {
            "name": surface.name,
            "pbrMetallicRoughness": {"baseColorTexture": texture, "metallicFactor": 0, "roughnessFactor": 1},
            "alphaMode": "BLEND" if style.blended else "OPAQUE",
            "doubleSided": style.two_sided,
        }
        if style.cut_out and image[..., 3].min() < 255 * ALPHA_CUTOFF:
            material.update(alphaMode="MASK", alphaCutoff=ALPHA_CUTOFF)
        if surface.emission is not None:
            material.update(emissiveTexture=self.texture(surface.emission, sampler), emissiveFactor=[1, 1, 1])
        elif style.glow:
            material.update(emissiveTexture=texture, emissiveFactor=[style.glow / 15] * 3)
        return self.add("materials", material)

    def texture(self, image: NDArray[np.uint8], sampler: int) -> dict[str, int]:
        png = io.BytesIO()
        Image.fromarray(image).save(png, "PNG")
        source = self.add("images", {"bufferView": self.view(png.getvalue()), "mimeType": "image/png"})
        return {"index": self.add("textures", {"source": source, "sampler": sampler})}

    def accessor(self, array: NDArray[Any], **bounds: list[float]) -> int:
        """Store a flat array of indices, or an (N, 2) or (N, 3) array of vertex data."""
        target = _INDEX_BUFFER if array.ndim == 1 else _VERTEX_BUFFER
        accessor = {
            "bufferView": self.view(np.ascontiguousarray(array).data.cast("B"), target=target),
            "componentType": _COMPONENT_TYPES[array.dtype.name],
            "count": len(array),
            "type": "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}",
        }
        return self.add("accessors", {**accessor, **bounds})

    def view(self, data: bytes | memoryview, **target: int) -> int:
        view = {"buffer": 0, "byteOffset": self.length, "byteLength": len(data), **target}
        padding = bytes(-len(data) % 4)
        self.blobs += [data, padding]
        self.length += len(data) + len(padding)
        return self.add("bufferViews", view)

    def add(self, kind: str, item: dict[str, Any]) -> int:
        self.lists.setdefault(kind, []).append(item)
        return len(self.lists[kind]) - 1


def _y_up(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turn z up into y up. It is a rotation, so the winding stays."""
    return np.stack([vectors[:, 0], vectors[:, 2], 0 - vectors[:, 1]], axis=1)


def _palette(colors: NDArray[np.uint8], run: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Return a picture with a texel for each colour, and each vertex's place in it. They come in equal runs.

    glTF's vertex colours are linear and many importers leave them unused; a texture is sRGB and always shows.
    """
    distinct, places = np.unique(colors.view(np.uint32)[::run, 0], return_inverse=True)
    side = 1 << math.ceil(math.log2(len(distinct)) / 2)
    image = np.resize(distinct, (side, side, 1)).view(np.uint8)
    centres = (np.stack([places % side, places // side], axis=1).astype(np.float32) + 0.5) / side
    return image, np.repeat(centres, run, axis=0)
