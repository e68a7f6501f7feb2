"""Reads glTF 2.0.

trimesh reads the geometry and the scene. It drops wrap modes, texture transforms, second sets of texture
coordinates and fans, and rounds linear colours to bytes. So the materials are read here, and trimesh gets a
document without them. In it, colours and texture coordinates are custom attributes, which it leaves alone.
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

from voxelecs.features.voxelizing.attachments import Textures, open_image, read_beside, report_missing
from voxelecs.features.voxelizing.limits import MAX_NODES, check_limit
from voxelecs.features.voxelizing.parts import Look, Part, Wrap, check_counts, srgb_bytes
from voxelecs.features.voxelizing.trimesh_reader import instances_in, unit_colors

Json = dict[str, Any]

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_WRAPS = {33071: Wrap.CLAMP, 33648: Wrap.MIRROR}
_INTEGER_RANGES = {5120: 127, 5121: 255, 5122: 32767, 5123: 65535}  # by component type
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")
_PLACEMENT = ("mesh", "children", "matrix", "translation", "rotation", "scale")


def gltf_parts(path: Path) -> list[Part]:
    """Read the default scene of a `.gltf` or `.glb` file, in its rest pose."""
    file = _File(path)
    geometry, primitives = _geometry_of(file.document)
    if not primitives:
        return []
    buffers: Any = {str(number): buffer for number, buffer in enumerate(file.buffers)}
    text = io.BytesIO(json.dumps(geometry).encode())
    scene = trimesh.load_scene(text, "gltf", resolver=buffers, process=False)
    painted: dict[int, Part] = {}
    parts = []
    for mesh, matrix in instances_in(scene):
        number = int(mesh.visual.material.name)
        if number not in painted:
            painted[number] = file.part(mesh, primitives[number])
        parts.append(painted[number]._replace(matrix=matrix))
    return parts


class _File:
    """A file's JSON and its bytes."""

    def __init__(self, path: Path) -> None:
        self._path, self._textures = path, Textures()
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
            if view.get("byteOffset", 0) + view["byteLength"] > len(self.buffers[view["buffer"]]):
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
        return read_beside(self._path, unquote(uri))

    def _decoded(self, number: int) -> NDArray[np.uint8] | None:
        image = self.document["images"][number]
        try:
            if "uri" in image:
                data = self._bytes_at(image["uri"])
            else:
                view = self.document["bufferViews"][image["bufferView"]]
                start = view.get("byteOffset", 0)
                data = self.buffers[view["buffer"]][start : start + view["byteLength"]]
            opened = open_image(data)
        except (OSError, ValueError) as error:
            report_missing(self._path, error)
            return None
        return self._textures.pixels(opened)


def _chunks_of(data: bytes) -> tuple[bytes, bytes]:
    """A file's JSON, and its binary chunk if it has one."""
    if not data.startswith(b"glTF"):
        return data, b""
    if len(data) < 20 or struct.unpack_from("<I", data, 8)[0] > len(data):
        raise ValueError("it is truncated: it is shorter than its header says")
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    return data[20:end], data[end + 8 :]


def _geometry_of(document: Json) -> tuple[Json, list[Json]]:
    """A document with only what trimesh is to read, and the primitives that its materials are named after."""
    nodes = [_placement_of(node) for node in document.get("nodes", ())]
    scenes = document.get("scenes") or [{}]
    roots = scenes[document.get("scene", 0)].get("nodes", [])
    shown = _meshes_under(roots, nodes)
    primitives: list[Json] = []
    accessors: dict[int, int] = {}  # the new number of each that is in use
    meshes = []
    for number, mesh in enumerate(document.get("meshes", ())):
        own = []
        for primitive in mesh["primitives"] if number in shown else ():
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
            own.append(plain)
            primitives.append(primitive)
        meshes.append({"primitives": own})
    _check_sizes(document, primitives, list(accessors))
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": roots}],
        "nodes": nodes,
        "meshes": meshes,
        "materials": [{"name": str(number)} for number in range(len(primitives))],
        "accessors": [document["accessors"][old] for old in accessors],
        "bufferViews": document.get("bufferViews", []),
        "buffers": [{"uri": str(number)} for number in range(len(document.get("buffers", ())))],
    }, primitives


def _placement_of(node: Json) -> Json:
    is_visible = _extension(node, "KHR_node_visibility").get("visible", True)
    return {key: node[key] for key in _PLACEMENT if is_visible and key in node}


def _meshes_under(roots: list[int], nodes: list[Json]) -> set[int]:
    check_limit(len(nodes), MAX_NODES, "the scene has {} nodes")
    waiting, seen = list(roots), set()
    while waiting:
        if (number := waiting.pop()) in seen:
            raise ValueError(f"node {number} has two parents, or is its own ancestor")
        seen.add(number)
        waiting += nodes[number].get("children", ())
    return {nodes[number]["mesh"] for number in seen if "mesh" in nodes[number]}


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
