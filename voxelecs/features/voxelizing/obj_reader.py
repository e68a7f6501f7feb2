"""Reads OBJ files and their materials.

trimesh gets valid files wrong: it fills concave faces, counts negative indices from the end of the file, and
drops vertex colours and all but one `mtllib`.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.features.voxelizing.attachments import Attachments, numbers_in
from voxelecs.features.voxelizing.limits import MAX_PARTS, check_limit
from voxelecs.features.voxelizing.parts import GREY, WHITE, Part, check_counts, plain_look, srgb_bytes
from voxelecs.features.voxelizing.polygons import Indices, triangulated

Material = dict[bytes, bytes]  # the rest of each line, by its first word in lower case

_COMMENT = re.compile(rb"#[^\n]*")
_MAP_OPTIONS = re.compile(rb"(?:-(?:[ost](?:\s+[-+.\d]+){1,3}|mm\s+\S+\s+\S+|\w+\s+\S+)\s+)*")


class _Statements(NamedTuple):
    """The text after the keyword of each line that matters.

    Attributes:
        contexts: (F, 3): at each face, the vertices and the `uvs` so far, and its material's number.
        names: The number of each material's name.
    """

    vertices: list[bytes]
    uvs: list[bytes]
    faces: list[bytes]
    contexts: Indices
    names: dict[bytes, int]
    libraries: list[bytes]


def obj_parts(path: Path) -> list[Part]:
    """Return a part for each material, and another for its faces that have no texture coordinates."""
    text, attachments = _statements_of(path.read_bytes()), Attachments(path)
    if not text.faces:
        return []
    vertices, colors = _vertices_of(text.vertices)
    uvs = np.nan_to_num(_table_of(text.uvs, 2))
    corners, uv_corners, counts = _corners_of(text.faces, text.contexts)
    triangles, owners = triangulated(vertices, corners, counts)
    has_uvs = ((uv_corners >= 0) & (uv_corners < len(uvs)))[triangles].all(axis=1)
    keys = 2 * text.contexts[owners, 2] + has_uvs
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    check_limit(len(distinct), MAX_PARTS, "the mesh has {} parts")
    materials, names, parts = _materials_of(text.libraries, attachments), list(text.names), []
    for key, own in zip(distinct.tolist(), np.split(triangles[order], starts[1:]), strict=False):
        material = materials.get(names[key // 2], {})
        image = _image_of(material, attachments) if key % 2 else None
        if image is None:
            used, own = np.unique(corners[own], return_inverse=True)
            part = Part(vertices[used], own.reshape(-1, 3))
        else:
            pairs, own = np.unique(corners[own] * len(uvs) + uv_corners[own], return_inverse=True)
            used = pairs // len(uvs)
            part = Part(vertices[used], own.reshape(-1, 3), uvs=uvs[pairs % len(uvs)])
        parts.append(_painted(part, material, image, colors[used]))
    return parts


def _lines_of(data: bytes) -> list[bytes]:
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\\\r\n", b" ").replace(b"\\\n", b" ").splitlines()


def _statements_of(data: bytes) -> _Statements:
    vertices, uvs, faces, libraries = list[bytes](), list[bytes](), list[bytes](), list[bytes]()
    names, material, contexts = {b"": 0}, 0, list[int]()
    for line in _lines_of(data):
        if len(words := line.split(None, 1)) < 2:
            continue
        keyword, rest = words
        if keyword == b"f":
            faces.append(rest)
            contexts += len(vertices), len(uvs), material
        elif keyword == b"v":
            vertices.append(rest)
        elif keyword == b"vt":
            uvs.append(rest)
        elif keyword == b"usemtl":
            material = names.setdefault(rest.strip(), len(names))
        elif keyword == b"mtllib":
            libraries.append(rest.strip())
    check_counts(len(faces), len(vertices))
    return _Statements(vertices, uvs, faces, np.array(contexts, np.int64).reshape(-1, 3), names, libraries)


def _numbers_of(lines: list[bytes]) -> tuple[NDArray[np.float64], Indices, NDArray[np.bool_]]:
    """The numbers in some lines, the line that each is in, and whether it follows a slash."""
    text = _COMMENT.sub(b"", b"\n".join([b"", *lines])).replace(b"//", b"/0/")
    spaced = text.replace(b"/", b" ")
    numbers, codes = numbers_in(spaced), np.frombuffer(text, np.uint8)
    is_gap = np.frombuffer(spaced, np.uint8) <= ord(" ")
    gaps = np.flatnonzero(is_gap[:-1] & ~is_gap[1:])
    rows = np.searchsorted(np.flatnonzero(codes == ord("\n")), gaps, side="right") - 1
    return numbers, rows, codes[gaps] == ord("/")


def _table_of(lines: list[bytes], width: int) -> NDArray[np.float64]:
    """The first numbers of each line, with NaN for those that it lacks."""
    numbers, rows, _ = _numbers_of(lines)
    counts = np.bincount(rows, minlength=len(lines))[:, np.newaxis]
    places = np.cumsum(counts, axis=0) - counts + np.arange(width)
    return np.where(np.arange(width) < counts, np.append(numbers, 0).take(places, mode="clip"), np.nan)


def _vertices_of(lines: list[bytes]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Positions, and RGB from 0 to 1, which is NaN for a vertex that has none."""
    table = _table_of(lines, 6)
    colors = np.where(np.isnan(table[:, 5:]), np.nan, table[:, 3:])  # a lone fourth number is a weight
    return table[:, :3], colors / 255 if (colors >= 2).any() else colors


def _corners_of(faces: list[bytes], contexts: Indices) -> tuple[Indices, Indices, Indices]:
    """Each corner's vertex and its texture coordinates, or -1 for none; and each face's count of corners."""
    numbers, rows, follows_slash = _numbers_of(faces)
    if not (np.abs(numbers) < 2**31).all():
        raise ValueError("a face has an index that is no integer of 32 bits")
    firsts, given = np.flatnonzero(~follows_slash), np.append(numbers, 0).astype(np.int64)
    rows, has_second = rows[firsts], np.append(follows_slash, False)[firsts + 1]
    corners, uv_corners = (
        np.where(indices < 0, indices + contexts[rows, column], indices - 1)
        for column, indices in enumerate((given[firsts], given[firsts + 1] * has_second))
    )
    return corners, uv_corners, np.bincount(rows, minlength=len(faces)).astype(np.int64)


def _materials_of(libraries: list[bytes], attachments: Attachments) -> dict[bytes, Material]:
    materials: dict[bytes, Material] = {}
    # One line may name several files, or one whose name has spaces.
    names = [name for line in libraries for name in re.split(rb"(?i)(?<=\.mtl)\s+", line)]
    for name in dict.fromkeys(names):
        material: Material = {}
        for line in (attachments.optional(_name_of(name)) or b"").removeprefix(b"\xef\xbb\xbf").splitlines():
            if len(words := line.split(None, 1)) < 2:
                continue
            if words[0].lower() == b"newmtl":
                material = materials[words[1].strip()] = {}
            else:
                material[words[0].lower()] = words[1].strip()
    return materials


def _name_of(text: bytes) -> str:
    return text.decode("utf-8", "replace").strip('"')


def _image_of(material: Material, attachments: Attachments) -> NDArray[np.uint8] | None:
    if b"map_kd" not in material:
        return None
    return attachments.image(_name_of(_MAP_OPTIONS.sub(b"", material[b"map_kd"], count=1)))


def _values_of(material: Material, keyword: bytes) -> NDArray[np.float64]:
    """The numbers after a keyword. There are none if it is missing, or in a rare form such as `spectral`."""
    try:
        return numbers_in(material.get(keyword, b"").partition(b"#")[0])
    except ValueError:
        return np.empty(0)


def _painted(part: Part, material: Material, image: Any, colors: NDArray[np.float64]) -> Part:
    diffuse, opacity = _values_of(material, b"kd"), _values_of(material, b"d")
    look, alpha = plain_look(image, opacity[0] if len(opacity) else 1)
    # A texture replaces the diffuse colour, which exporters then fill with anything, even black.
    rgb = WHITE[:3] / 255 if image is not None else np.resize(diffuse, 3) if len(diffuse) else GREY[:3] / 255
    if not np.isnan(colors).all():
        rgb = np.where(np.isnan(colors), rgb, colors)
    rgba = np.insert(np.clip(rgb, 0, 1), 3, alpha, axis=-1)
    return part._replace(colors=srgb_bytes(rgba), look=look)
