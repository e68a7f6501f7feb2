"""Reads glTF 2.0.

trimesh reads the geometry. It drops wrap modes, texture transforms, second sets of texture coordinates and
fans, rounds linear colours to bytes, and takes quadratic time over a deep scene. So the materials and nodes
are read here, and trimesh gets a document without them. In it, colours and texture coordinates are custom
attributes, which it leaves alone.
"""

from __future__ import annotations

import base64
import io
import json
import math
import struct
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh
from numpy.typing import NDArray
from trimesh.transformations import quaternion_matrix

from voxelecs.features.voxelizing.attachments import Attachments
from voxelecs.features.voxelizing.limits import MAX_NODES, MAX_PARTS, check_limit
from voxelecs.features.voxelizing.parts import Look, Part, Wrap, check_counts, srgb_bytes
from voxelecs.features.voxelizing.trimesh_reader import unit_colors

Json = dict[str, Any]

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_WRAPS = {33071: Wrap.CLAMP, 33648: Wrap.MIRROR}
_INTEGER_RANGES = {5120: 127, 5121: 255, 5122: 32767, 5123: 65535}  # by component type
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")


def gltf_parts(path: Path) -> list[Part]:
    """Read the default scene of a `.gltf` or `.glb` file, in its rest pose."""
    file = _File(path)
    instances = _instances_of(file.document)
    geometry, primitives = _geometry_of(file.document, [number for number, _ in instances])
    if not primitives:
        return []
    # trimesh slices a buffer for each view, and slices of these are not copies.
    buffers: Any = {str(number): memoryview(buffer) for number, buffer in enumerate(file.buffers)}
    text = io.BytesIO(json.dumps(geometry).encode())
    painted: dict[int, list[Part]] = {}
    for mesh in trimesh.load_scene(text, "gltf", resolver=buffers, process=False).geometry.values():
        number, primitive = primitives[int(mesh.visual.material.name)]
        painted.setdefault(number, []).append(file.part(mesh, primitive))
    return [part._replace(matrix=matrix) for number, matrix in instances for part in painted.get(number, ())]


class _File:
    """A file's JSON and its bytes."""

    def __init__(self, path: Path) -> None:
        self._attachments = Attachments(path)
        text, binary = _chunks_of(path.read_bytes())
        try:
            self.document: Json = json.loads(text)
        except ValueError as error:
            raise ValueError(f"it is truncated, or no glTF: {error}") from None
        if not str(self.document["asset"].get("version", "2")).startswith("2"):
            raise ValueError("it is not version 2 of glTF")
        for name in _COMPRESSIONS:
            if name in self.document.get("extensionsRequired", ()):
                raise ValueError(f"it is compressed with {name}; export it without")
        self._fetch, self._image = cache(self._bytes_at), cache(self._decoded)
        declared = self.document.get("buffers", ())
        self.buffers = [self._fetch(each["uri"]) if "uri" in each else binary for each in declared]
        for view in self.document.get("bufferViews", ()):
            start = view.get("byteOffset", 0)
            if not 0 <= start <= start + view["byteLength"] <= len(self.buffers[view["buffer"]]):
                raise ValueError("it is truncated: a buffer is shorter than what is in it")

    def part(self, mesh: Any, primitive: Json) -> Part:
        """Return one of trimesh's meshes with the look of the primitive that it was made from."""
        material, attributes = _material_of(self.document, primitive), primitive["attributes"]
        factor, reference = _base_color(material)
        colors = srgb_bytes(factor * unit_colors(mesh.vertex_attributes.get("_color")), linear=True)
        mode = material.get("alphaMode")
        cutoff = float(material.get("alphaCutoff", 0.5)) if mode == "MASK" else 0.0
        vertices = self._scaled(mesh.vertices, attributes["POSITION"])
        triangles = _as_fan(mesh.faces) if primitive.get("mode") == _FAN else np.asarray(mesh.faces)
        part = Part(vertices, triangles, colors, Look(cutoff=cutoff, blended=mode == "BLEND"))
        if not reference or "_uv" not in mesh.vertex_attributes:
            return part
        texture = self.document["textures"][reference["index"]]
        source = texture.get("source", _extension(texture, "EXT_texture_webp").get("source"))
        sampler = self.document["samplers"][texture["sampler"]] if "sampler" in texture else {}
        wrap_u, wrap_v = (_WRAPS.get(sampler.get(key, 0), Wrap.REPEAT) for key in ("wrapS", "wrapT"))
        uvs = self._scaled(mesh.vertex_attributes["_uv"], attributes[_uv_name(reference)])
        look = part.look._replace(
            image=None if source is None else self._image(source), wrap=(wrap_u, wrap_v)
        )
        return part._replace(look=look, uvs=_transformed(uvs, _extension(reference, "KHR_texture_transform")))

    def _scaled(self, values: Any, number: int) -> NDArray[Any]:
        accessor = self.document["accessors"][number]
        is_scaled = accessor.get("normalized")
        return np.asarray(values / _INTEGER_RANGES[accessor["componentType"]] if is_scaled else values)

    def _bytes_at(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return self._attachments.read(unquote(uri))

    def _decoded(self, number: int) -> NDArray[np.uint8] | None:
        image = self.document["images"][number]
        if "uri" not in image:
            view = self.document["bufferViews"][image["bufferView"]]
            self._attachments.count(view["byteLength"])
            start = view.get("byteOffset", 0)
            return self._attachments.pixels(self.buffers[view["buffer"]][start : start + view["byteLength"]])
        if image["uri"].startswith("data:"):
            return self._attachments.pixels(self._bytes_at(image["uri"]))
        return self._attachments.image(unquote(image["uri"]))


def _chunks_of(data: bytes) -> tuple[bytes, bytes]:
    """A file's JSON, and its binary chunk if it has one."""
    if not data.startswith(b"glTF"):
        return data, b""
    if len(data) < 20 or struct.unpack_from("<I", data, 8)[0] > len(data):
        raise ValueError("it is truncated: it is shorter than its header says")
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    return data[20:end], data[end + 8 :]


def _geometry_of(document: Json, placed: list[int]) -> tuple[Json, list[tuple[int, Json]]]:
    """A document with only what trimesh is to read of the `placed` meshes.

    Its materials are named after places in the list, which has each primitive after its mesh's number.
    """
    count = sum(len(document["meshes"][number]["primitives"]) for number in placed)
    check_limit(count, MAX_PARTS, "the scene has {} parts")
    primitives: list[tuple[int, Json]] = []
    accessors: dict[int, int] = {}  # the new number of each that is in use
    meshes = []
    for number in dict.fromkeys(placed):
        for primitive in document["meshes"][number]["primitives"]:
            given, mode = primitive["attributes"], primitive.get("mode", _TRIANGLES)
            if mode not in (_TRIANGLES, _STRIP, _FAN) or "POSITION" not in given:
                continue
            uv_name = _uv_name(_base_color(_material_of(document, primitive))[1])
            names = {"POSITION": "POSITION", "COLOR_0": "_color", uv_name: "_uv"}
            used = {new: given[old] for old, new in names.items() if old in given}
            attributes = {name: accessors.setdefault(old, len(accessors)) for name, old in used.items()}
            plain = {"attributes": attributes, "mode": min(mode, _STRIP), "material": len(primitives)}
            if "indices" in primitive:
                plain["indices"] = accessors.setdefault(primitive["indices"], len(accessors))
            meshes.append({"name": str(len(primitives)), "primitives": [plain]})
            primitives.append((number, primitive))
    _check_sizes(document, [primitive for _, primitive in primitives], list(accessors))
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": []}],
        "nodes": [],
        "meshes": meshes,
        "materials": [{"name": str(number)} for number in range(len(primitives))],
        "accessors": [document["accessors"][old] for old in accessors],
        "bufferViews": document.get("bufferViews", []),
        "buffers": [{"uri": str(number)} for number in range(len(document.get("buffers", ())))],
    }, primitives


def _instances_of(document: Json) -> list[tuple[int, NDArray[np.float64]]]:
    """The mesh of each visible node of the default scene, with its matrix as a `Part` has it."""
    nodes, scenes = document.get("nodes", ()), document.get("scenes") or [{}]
    check_limit(len(nodes), MAX_NODES, "the scene has {} nodes")
    roots, identity = scenes[document.get("scene", 0)].get("nodes", ()), np.identity(4)
    waiting, seen, instances = [(number, identity) for number in reversed(roots)], set(), []
    while waiting:
        number, matrix = waiting.pop()
        if number in seen:
            raise ValueError(f"node {number} has two parents, or is its own ancestor")
        seen.add(number)
        if _extension(node := nodes[number], "KHR_node_visibility").get("visible", True):
            with np.errstate(all="ignore"):
                matrix = _matrix_of(node) @ matrix
            instances += [(node["mesh"], matrix)] if "mesh" in node else []
            waiting += [(child, matrix) for child in reversed(node.get("children", ()))]
    return instances


def _matrix_of(node: Json) -> NDArray[np.float64]:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4)
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    matrix = np.array(quaternion_matrix((w, x, y, z)).T)  # type: ignore[no-untyped-call]
    matrix[:3] *= np.reshape(node.get("scale", (1, 1, 1)), (3, 1))
    matrix[3, :3] = node.get("translation", 0)
    return matrix


def _check_sizes(document: Json, primitives: list[Json], used: list[int]) -> None:
    """Many primitives can share one buffer, so a small file can ask for any amount of memory."""
    accessors = document.get("accessors", [])
    for number in used:
        if "sparse" in accessors[number] or "bufferView" not in accessors[number]:
            raise ValueError("its geometry is sparse or compressed; export it without")
    triangles = vertices = 0
    for primitive in primitives:
        positions = primitive["attributes"]["POSITION"]
        corners = abs(accessors[primitive.get("indices", positions)]["count"])
        triangles += corners // 3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else corners
        vertices += max(abs(accessors[each]["count"]) for each in primitive["attributes"].values())
    check_counts(triangles, vertices)


def _extension(item: Json, name: str) -> Json:
    return dict(item.get("extensions", {}).get(name, {}))


def _material_of(document: Json, primitive: Json) -> Json:
    return dict(document["materials"][primitive["material"]]) if "material" in primitive else {}


def _base_color(material: Json) -> tuple[NDArray[np.float32], Json]:
    """A material's linear RGBA factor, and its reference to a texture, which is empty if it has none."""
    if older := _extension(material, "KHR_materials_pbrSpecularGlossiness"):
        factor, reference = older.get("diffuseFactor"), older.get("diffuseTexture", {})
    else:
        own = material.get("pbrMetallicRoughness", {})
        factor, reference = own.get("baseColorFactor"), own.get("baseColorTexture", {})
    return np.array(factor or (1, 1, 1, 1), np.float32).reshape(4), reference


def _uv_name(reference: Json) -> str:
    number = _extension(reference, "KHR_texture_transform").get("texCoord", reference.get("texCoord", 0))
    return f"TEXCOORD_{number}"


def _transformed(uvs: NDArray[Any], transform: Json) -> NDArray[np.float64]:
    """Texture coordinates after a `KHR_texture_transform`, with v upwards. In glTF it runs down."""
    cos, sin = math.cos(transform.get("rotation", 0)), math.sin(transform.get("rotation", 0))
    with np.errstate(all="ignore"):
        moved = (uvs * transform.get("scale", (1, 1))) @ [[cos, -sin], [sin, cos]] + transform.get(
            "offset", 0
        )
    return np.asarray(moved * (1, -1) + (0, 1), np.float64)


def _as_fan(strip: NDArray[Any]) -> NDArray[Any]:
    """The triangles of a fan, from those that trimesh made of its vertices as a strip.

    trimesh reverses every second triangle, so the middle corners stay in order.
    """
    if not len(strip):
        return np.asarray(strip)
    rim = np.append(strip[:, 1], strip[-1, 2 if len(strip) % 2 else 0])
    return np.stack([np.full(len(strip), strip[0, 0]), rim[:-1], rim[1:]], axis=1)
