"""The names of imported blocks: ``namespace:path[key=value,...]``."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from voxelecs.blocks.imported import luanti, minecraft
from voxelecs.blocks.imported.reading import Reading
from voxelecs.blocks.names import parse_name, text_of
from voxelecs.blocks.symmetry import IDENTITY, Symmetry


def split(name: str) -> tuple[str, dict[str, str]]:
    """A name's type, and a new dict of its properties."""
    parts = parse_name(name)[-1]
    return (parts.type, parts.texts) if parts.texts else (str(name), {})


def joined(kind: str, properties: Mapping[str, object]) -> str:
    pairs = ",".join(f"{key}={text_of(value)}" for key, value in properties.items())
    return f"{kind}[{pairs}]" if pairs else kind


def canonical(name: str) -> str:
    """The name with its properties in alphabetical order, as a registry has it."""
    kind, texts = split(name)
    return joined(kind, dict(sorted(texts.items())))


@lru_cache(maxsize=4096)
def read(name: str) -> Reading:
    """What a name says about the block's looks. Any text has a reading."""
    kind, texts = split(name)
    mod, _, path = kind.lower().rpartition(":")
    return (
        luanti.read(mod, path, texts) if luanti.is_luanti(mod, path, texts) else minecraft.read(path, texts)
    )


def transformed(name: str, symmetry: Symmetry) -> str:
    """The name after a turn or mirror. Only a Minecraft block with an axis can be laid on its side."""
    if symmetry == IDENTITY:
        return name
    kind, texts = split(name)
    mod, colon, path = kind.rpartition(":")
    if luanti.is_luanti(mod, path, texts):
        if not symmetry.keeps_z_axis:
            return name
        path, texts = luanti.transformed(mod, path, texts, symmetry)
        return joined(mod + colon + path, texts)
    return joined(kind, minecraft.transformed(path, texts, symmetry))
