"""Has Panda3D load `.bam` and `.egg` files."""

from __future__ import annotations

import re
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

from panda3d.core import Filename, Loader, LoaderOptions, NodePath

from voxelecs.features.voxelizing.limits import MAX_FILE_BYTES, check_limit

# Panda3D opens whatever a model names while it loads, and has no hook to stop it. It gives a texture with one
# of these endings to FFmpeg, which follows playlists onto the network.
_VIDEO = re.compile(
    rb"\.(?:avi|asf|flv|m2v|mkv|mov|mp4|mpe?g|nut|og[mv]|webm|wmv)(?:\.[pg]z)?", re.IGNORECASE
)
_VIDEO_OBJECTS = (b"MovieTexture", b"MovieVideo", b"FfmpegVideo")
_SHARE = re.compile(rb"/hosts/|\\\\[\w.@-]{2,}[\\/][\w$ .-]+[\\/]")  # a Windows network path, in either form
_INCLUDE = re.compile(rb"<file>", re.IGNORECASE)
_LONGEST_NAME = 4096
_CHANCE_MATCHES = 256  # a gigabyte of vertices spells a video's ending about 30 times
_EGG_TOKEN = re.compile(rb'"[^"]*"?|//[^\n]*|[{}]|[^ \t\r\n{}"]+')

_BAM_MAGIC = b"pbj\0\n\r"
_NESTED_SINCE = 21  # the minor version from which each record of a .bam starts with a code
_PUSH, _POP, _FILE_DATA = b"\0", b"\1", b"\4"


def load_node(path: Path) -> NodePath[Any]:
    """Read a file with no ShowBase, and without Panda3D's caches of models."""
    data = _contents_of(path)
    if path.name.lower().removesuffix(".pz").endswith(".bam"):
        _check_bam(data)
    _check_references(data)
    options = LoaderOptions(LoaderOptions.LF_no_cache | LoaderOptions.LF_report_errors)
    node = Loader.get_global_ptr().load_sync(Filename.from_os_specific(str(path.absolute())), options)
    if node is None:
        raise ValueError("it is truncated or damaged: Panda3D could not load it")
    return NodePath(node)


def _contents_of(path: Path) -> bytes:
    data = path.read_bytes()
    if path.suffix.lower() != ".pz":
        return data
    unpacker = zlib.decompressobj(32 + zlib.MAX_WBITS)  # with either of the headers that Panda3D takes
    data = unpacker.decompress(data, MAX_FILE_BYTES + 1)
    check_limit(len(data), MAX_FILE_BYTES, "it unpacks to at least {} bytes")
    if not unpacker.eof:
        raise ValueError("it is truncated: its compressed data does not end")
    return data


def _check_bam(data: bytes) -> None:
    """Check that the records are all there. Panda3D loops for ever on some truncated files."""
    if not data.startswith(_BAM_MAGIC):
        raise ValueError("it is truncated, or no .bam: it has no header")
    at, codes = len(_BAM_MAGIC), bytearray()
    while at < len(data):
        length = int.from_bytes(data[at : at + 4], "little")
        is_raw = codes[-1:] == _FILE_DATA
        codes += b"?" if is_raw or not codes else data[at + 4 : at + 5]
        at += 4 + length
        if not length:
            raise ValueError("it is damaged: it has an empty record")
    is_nested = int.from_bytes(data[12:14], "little") >= _NESTED_SINCE
    if at > len(data) or len(codes) < 2 or (is_nested and codes.count(_PUSH) != codes.count(_POP)):
        raise ValueError("it is truncated: its last object does not end")


def _check_references(data: bytes) -> None:
    if data.startswith(_BAM_MAGIC):
        ends = [match.end() for match in islice(_VIDEO.finditer(data), _CHANCE_MATCHES)]
        has_video = len(ends) == _CHANCE_MATCHES or any(_ends_string(data, end) for end in ends)
        has_video = has_video or any(map(data.__contains__, _VIDEO_OBJECTS))
    elif _INCLUDE.search(data):
        raise ValueError("it includes other files; load it with Panda3D, and give the NodePath")
    elif _VIDEO.search(data) or _SHARE.search(data):
        data = _texture_entries(data)
        has_video = any(not data[each.end() : each.end() + 1].isalnum() for each in _VIDEO.finditer(data))
    else:
        return
    if has_video or _SHARE.search(data):
        raise ValueError("it names a video or a network share; load it with Panda3D, and give the NodePath")


def _texture_entries(egg: bytes) -> bytes:
    """The words between the braces of each `<Texture>`."""
    words, depth, is_texture = list[bytes](), 0, False
    for match in _EGG_TOKEN.finditer(egg):
        token = match[0]
        if token.startswith(b"/*"):  # whether it opens a comment depends on what follows, so all that counts
            return b" ".join([*words, egg[match.start() :]])
        if token == b"{":
            depth, is_texture = depth + (is_texture or depth > 0), False
        elif token == b"}":
            depth = max(depth - 1, 0)
        elif depth and not token.startswith(b"//"):
            words.append(token)
        elif token.lower() == b"<texture>":
            is_texture = True
    return b" ".join(words)


def _ends_string(data: bytes, end: int) -> bool:
    """Whether a `.bam` has a string that ends here, and not just vertices. Its length precedes it."""
    lengths = range(4, min(_LONGEST_NAME, end - 2))
    return any(data[end - length - 2 : end - length] == length.to_bytes(2, "little") for length in lengths)
