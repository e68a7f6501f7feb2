"""Has trimesh read OBJ, PLY and STL files, after the checks that it lacks."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any

import trimesh

from voxelecs.features.voxelizing.attachments import Attachments
from voxelecs.features.voxelizing.parts import Part, check_counts
from voxelecs.features.voxelizing.trimesh_reader import trimesh_parts

_STL_HEADER, _STL_TRIANGLE = 84, 50  # bytes
_NEGATIVE_INDEX = re.compile(rb"^[ \t]*f[ \t][^\n#]*-\d", re.MULTILINE)
_INDEXED = (b"v", b"vt", b"vn")  # in the order of a corner's indices


def file_parts(path: Path, suffix: str) -> list[Part]:
    """Read a file whose suffix is one of those three."""
    data = {".obj": _checked_obj, ".ply": _checked_ply, ".stl": _checked_stl}[suffix](path.read_bytes())
    resolver: Any = _Resolver(Attachments(path))
    try:
        scene = trimesh.load_scene(io.BytesIO(data), suffix[1:], resolver=resolver, process=False)
    except ValueError as error:
        if "unexpected length" not in str(error):
            raise
        raise ValueError(
            "it is truncated, or mixes triangles with other faces; export it as triangles"
        ) from None
    return trimesh_parts(scene)


class _Resolver:
    """Gives trimesh the materials and textures that a file names."""

    def __init__(self, attachments: Attachments) -> None:
        self._attachments, self._files = attachments, dict[str, bytes | None]()

    def get(self, name: str) -> bytes:
        if name.startswith("-"):
            name = name.split()[-1]  # a texture's options come before its name
        if name not in self._files:  # trimesh asks twice
            data = self._attachments.optional(name)
            if data is not None and name.strip().lower().endswith(".mtl"):
                data = _as_utf8(data)
            elif data is not None and not self._attachments.is_image(data):
                data = None
            self._files[name] = data
        if (data := self._files[name]) is None:
            raise OSError(name)
        return data

    __getitem__ = get


def _as_utf8(text: bytes) -> bytes:
    """trimesh would need another library to guess the encoding, which matters only to names and comments."""
    return text if text.isascii() else text.decode("utf-8-sig", "replace").encode()


def _checked_obj(data: bytes) -> bytes:
    """A negative index counts back from its face. trimesh would count from the end of the file."""
    data = _as_utf8(data)
    if not _NEGATIVE_INDEX.search(data):
        return data
    counts, lines = dict.fromkeys(_INDEXED, 0), data.splitlines()

    def absolute(index: bytes, kind: bytes) -> bytes:
        if not index.startswith(b"-"):
            return index
        if not 0 < -int(index) <= counts[kind]:
            raise ValueError(f"a face has the index {int(index)}, and only {counts[kind]:,} come before it")
        return b"%d" % (counts[kind] + 1 + int(index))

    for number, line in enumerate(lines):
        keyword, *corners = line.partition(b"#")[0].split() or [b""]
        if keyword in counts:
            counts[keyword] += 1
        elif keyword == b"f":
            fixed = (b"/".join(map(absolute, corner.split(b"/"), _INDEXED)) for corner in corners)
            lines[number] = b" ".join((keyword, *fixed))
    return b"\n".join(lines)


def _checked_ply(data: bytes) -> bytes:
    """Check the header's counts. trimesh reads a truncated text as far as it goes."""
    end = data.find(b"end_header")
    if data[:3].lower() != b"ply" or end < 0:
        raise ValueError("it is truncated, or no PLY: it has no header")
    lines = [line.split() for line in data[:end].splitlines()]
    counts = {words[1]: int(words[2]) for words in lines if words[:1] == [b"element"]}
    check_counts(counts.get(b"face", 0), counts.get(b"vertex", 0))
    is_text = [b"format", b"ascii"] in [words[:2] for words in lines]
    if sum(counts.values()) > (data.count(b"\n", end) if is_text else len(data)):
        raise ValueError("it is truncated: it has fewer elements than its header says")
    return data


def _checked_stl(data: bytes) -> bytes:
    """Return what trimesh is to read. It takes a binary file of any other length for an empty text."""
    count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    expected = _STL_HEADER + count * _STL_TRIANGLE
    starts_as_text = b"\0" not in data[:1024] and data.lstrip(b"\xef\xbb\xbf \t\r\n")[:5].lower() == b"solid"
    if len(data) == expected or (len(data) > expected and not starts_as_text):
        check_counts(count, 0)
        return data[:expected]
    if not starts_as_text:
        raise ValueError(f"it is truncated, or no STL: it has {len(data):,} bytes, and says {expected:,}")
    if b"endsolid" not in data[-1024:].lower():
        raise ValueError("it is truncated: it does not end in endsolid")
    return _as_utf8(data)
