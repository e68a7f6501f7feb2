"""What a file is, or seems to be, by its first bytes."""

from __future__ import annotations

import re
import zlib
from typing import Literal

from voxelecs.formats.schematics.inflating import GZIP_OR_ZLIB, is_compressed

HEAD_BYTES = 4096
"""Enough for a gzip header with a file name, and the tables of its first block."""

Kind = Literal["vox", "mts", "nbt"]

# A compound's kind and a short name, or no name and a field's kind. Text, after a blank line, has no NUL.
_NBT = re.compile(rb"\n\x00(?:\x00[\x00-\x0c]|[^\x00])")
_MESH = "a mesh, which voxelize turns into a model"
_BY_CONTENT = (
    (rb"[\x03-\x0a]\x00\x00\x00...\x00\n\x00\x00", "a Bedrock world's level.dat, which holds no blocks"),
    (rb"\n\x00\x00[\x01-\x0c][^\x00]\x00", "a Bedrock .mcstructure or other little-endian NBT"),
    (rb"PK[\x03\x05]", "a zip archive; unpack it first"),
    (rb"Rar!|7z\xbc\xaf|\xfd7zXZ|BZh[1-9]|\x28\xb5\x2f\xfd", "an archive; unpack it first"),
    (rb"SQLite format 3", "a saved world or another SQLite database"),
    (rb"\d(?:,[\w,]*)?:(?:return|local) |return \{", "a Luanti WorldEdit .we file; save it as .mts instead"),
    (rb"glTF|ply\r?\n|solid\b|pbj\x00|Kaydara FBX|C?OFF\s|\s*<CoordinateSystem>", _MESH),
    (rb"\x89PNG|\xff\xd8\xff", "a picture"),
    (rb"(?i)\s*<(?:!doctype html|html)", "a web page, saved in place of the download"),
    (rb"version https://git-lfs", "a Git LFS pointer to the real file"),
    (rb"\Z", "empty"),
)
_BY_SUFFIX = {
    **dict.fromkeys((".obj", ".stl", ".gltf", ".dae", ".egg", ".fbx", ".3ds"), _MESH),
    **dict.fromkeys((".mca", ".mcr"), "a region of a Minecraft world"),
    ".we": "a Luanti WorldEdit .we file; save it as .mts instead",
    ".snbt": "NBT as text",
}


def kind_of(head: bytes) -> Kind | None:
    """Return which reader a file is for, given its first `HEAD_BYTES`."""
    if head.startswith(b"VOX "):
        return "vox"
    if head.startswith(b"MTSM"):
        return "mts"
    start = _unpacked(head)
    if start is None:  # Damaged or cut short, which the reader will say. zlib's header is too easily matched.
        return "nbt" if head.startswith((b"\x1f\x8b", b"\x78\x01", b"\x78\x9c", b"\x78\xda")) else None
    return "nbt" if _NBT.match(start) and _by_content(start) is None else None


def what_it_seems(head: bytes, suffix: str) -> str:
    """Return why a file of no known kind cannot be read."""
    start = _unpacked(head) or head
    if what := _by_content(start):
        return f"it seems to be {what}"
    if start is not head and start.startswith((b"\x1f\x8b", b"VOX ", b"MTSM")):
        return "it seems to be compressed once too often; unpack it first"
    if suffix.lower() in _BY_SUFFIX:
        return f"it seems to be {_BY_SUFFIX[suffix.lower()]}"
    return "it is not a .vox, .schem, .schematic, .litematic, structure .nbt or .mts file"


def _by_content(start: bytes) -> str | None:
    return next((what for pattern, what in _BY_CONTENT if re.match(pattern, start, re.DOTALL)), None)


def _unpacked(head: bytes) -> bytes | None:
    """Return a file's first bytes once unpacked, or None if they are compressed and cannot be had."""
    if not is_compressed(head):
        return head
    try:
        start = zlib.decompressobj(GZIP_OR_ZLIB).decompress(head, 64)
    except zlib.error:
        return None
    return start if len(start) >= 4 else None
