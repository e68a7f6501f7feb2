"""Reads PLY files.

trimesh gets valid files wrong: it fills concave faces, refuses a binary file that mixes triangles and quads,
and drops the colours of one that has texture coordinates.
"""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.features.voxelizing.attachments import Attachments, numbers_in
from voxelecs.features.voxelizing.parts import GREY, WHITE, Part, check_counts, plain_look, srgb_bytes
from voxelecs.features.voxelizing.polygons import Indices, triangulated

_TYPE_NAMES = {
    "b": "char int8",
    "B": "uchar uint8",
    "h": "short int16",
    "H": "ushort uint16",
    "i": "int int32",
    "I": "uint uint32",
    "q": "int64",
    "Q": "uint64",
    "e": "float16",
    "f": "float float32",
    "d": "double float64",
}
_TYPES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split()}
_BYTE_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_UV_NAMES = ("s", "t"), ("u", "v"), ("texture_u", "texture_v")
_TRUNCATED = "it is truncated: it has fewer elements than its header says"


class _Property(NamedTuple):
    """Its types are codes of `struct`. Only a list has a `count_type`."""

    name: str
    type: str
    count_type: str


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


class _Column(NamedTuple):
    """A property's values for all rows, one after another, how many each row has, and its declared type."""

    values: NDArray[Any]
    counts: Indices
    type: str


Table = dict[str, _Column]


def ply_parts(path: Path) -> list[Part]:
    """Return the file's one part, or none if it has only points."""
    data = path.read_bytes()
    end = data.find(b"\nend_header")
    if data[:3].lower() != b"ply" or end < 0:
        raise ValueError("it is truncated, or no PLY: it has no header")
    order, elements, texture = _header_of(data[:end].decode("utf-8", "replace"))
    rows = {element.name: element.rows for element in elements}
    check_counts(rows.get("face", 0), rows.get("vertex", 0))
    if not (rows.get("face") and rows.get("vertex")):
        return []
    body = _Body(data[data.find(b"\n", end + 1) + 1 or len(data) :], order)
    tables: dict[str, Table] = {}
    for element in elements:
        if not {"vertex", "face"} <= tables.keys():
            tables[element.name] = body.table(element)
    image = Attachments(path).image(texture) if texture else None
    with np.errstate(all="ignore"):
        return [_part_of(tables["vertex"], tables["face"], image)]


def _header_of(text: str) -> tuple[str | None, list[_Element], str | None]:
    """The byte order, which is None for text; the elements; and the name of the texture, or None."""
    order, elements, texture = None, list[_Element](), None
    for line in text.splitlines():
        match line.split():
            case ["format", name, *_] if name in _BYTE_ORDERS:
                order = _BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(_Element(name, int(count), []))
            case ["property", "list", count_type, kind, name] if (
                elements and {count_type, kind} <= _TYPES.keys()
            ):
                elements[-1].properties.append(_Property(name, _TYPES[kind], _TYPES[count_type]))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(_Property(name, _TYPES[kind], ""))
            case ["comment", key, _, *_] if key.lower() == "texturefile":
                texture = texture or line.split(None, 2)[2]
            case ["format" | "element" | "property", *_]:
                raise ValueError(f"its header is damaged at {line[:80]!r}")
    return order, elements, texture


class _Body:
    """Reads one element after another. A text is first made binary, with a double for every number."""

    def __init__(self, data: bytes, order: str | None) -> None:
        self._data, self._order, self._at = data if order else numbers_in(data).tobytes(), order, 0

    def table(self, element: _Element) -> Table:
        if not (element.rows and element.properties):
            return {}
        if element.rows * len(element.properties) > len(self._data) - self._at:
            raise ValueError(_TRUNCATED)
        return self._even_rows(element) or self._uneven_rows(element)

    def _stored(self, code: str) -> str:
        return self._order + code if self._order else "=d"

    def _walk(self, element: _Element, rows: int) -> tuple[Indices, Indices, int]:
        """Where each property of each row has its values, how many it has, and where the rows end."""
        layout = [
            (each.count_type and struct.Struct(self._stored(each.count_type)), self._size(each.type))
            for each in element.properties
        ]
        at, data, found = self._at, self._data, list[int]()
        for _ in range(rows):
            for counter, size in layout:
                count = 1
                if isinstance(counter, struct.Struct):
                    count = counter.unpack_from(data, at)[0] if at + counter.size <= len(data) else -1
                    at += counter.size
                if not 0 <= count * size <= len(data) - at:
                    raise ValueError(_TRUNCATED)
                found += at, int(count)
                at += int(count) * size
        places = np.array(found, np.int64).reshape(rows, -1, 2)
        return places[..., 0], places[..., 1], at

    def _size(self, code: str) -> int:
        return struct.calcsize(self._stored(code))

    def _even_rows(self, element: _Element) -> Table | None:
        """The table, if every row is laid out like the first. Then none needs to be visited."""
        starts, counts, end = self._walk(element, 1)
        stride, table = end - self._at, {}
        if self._at + stride * element.rows > len(self._data):
            return None

        def column(code: str, start: int, width: int) -> NDArray[Any]:
            strides = stride, self._size(code)
            return np.ndarray((element.rows, width), self._stored(code), self._data, start, strides).ravel()

        for each, start, count in zip(element.properties, starts[0], counts[0], strict=True):
            counter = each.count_type
            if counter and (column(counter, start - self._size(counter), 1) != count).any():
                return None
            every = np.broadcast_to(count, element.rows)
            table[each.name] = _Column(column(each.type, start, count), every, each.type)
        self._at += stride * element.rows
        return table

    def _uneven_rows(self, element: _Element) -> Table:
        starts, counts, self._at = self._walk(element, element.rows)
        table = {}
        for each, own_starts, own in zip(element.properties, starts.T, counts.T, strict=True):
            size = self._size(each.type)
            places = np.repeat(own_starts - (np.cumsum(own) - own) * size, own) + np.arange(own.sum()) * size
            at_each_byte = np.ndarray(
                len(self._data) - size + 1, self._stored(each.type), self._data, 0, (1,)
            )
            table[each.name] = _Column(at_each_byte[places], own, each.type)
        return table


def _stacked(table: Table, names: tuple[str, ...]) -> NDArray[np.float64] | None:
    if not all(name in table and (table[name].counts == 1).all() for name in names):
        return None
    return np.stack([table[name].values for name in names], axis=1, dtype=np.float64)


def _colors_of(table: Table) -> NDArray[np.uint8] | None:
    for prefix in ("", "diffuse_"):
        if (rgb := _stacked(table, (f"{prefix}red", f"{prefix}green", f"{prefix}blue"))) is not None:
            code = table[f"{prefix}red"].type
            full = 1 if code in "efd" and rgb.max() < 2 else 65535 if rgb.max() > 255 else 255
            return srgb_bytes(np.insert(rgb / full, 3, 1, axis=1))
    return None


def _part_of(vertex: Table, face: Table, image: NDArray[np.uint8] | None) -> Part:
    vertices, indices = (
        _stacked(vertex, ("x", "y", "z")),
        face.get("vertex_indices", face.get("vertex_index")),
    )
    if vertices is None or indices is None:
        raise ValueError("its vertices lack x, y and z, or its faces lack vertex_indices")
    corners = indices.values.astype(np.int64)
    places, owners = triangulated(vertices, corners, np.array(indices.counts))
    triangles, colors = corners[places], _colors_of(vertex)
    uvs = next((each for names in _UV_NAMES if (each := _stacked(vertex, names)) is not None), None)
    if image is not None and "texcoord" in face and (face["texcoord"].counts == 2 * indices.counts).all():
        vertices, triangles, uvs = vertices[corners], places, face["texcoord"].values.reshape(-1, 2)
        colors = None if colors is None else colors[corners]
    if colors is None and (by_face := _colors_of(face)) is not None:
        colors = by_face[owners, np.newaxis]
    if image is None or uvs is None:
        return Part(vertices, triangles, GREY if colors is None else colors)
    look, _ = plain_look(image, 1)
    return Part(vertices, triangles, WHITE if colors is None else colors, look, uvs.astype(np.float64))
