"""Fields that several of Minecraft's formats have."""

from __future__ import annotations

from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats.schematics import limits, tags
from voxelecs.formats.schematics.block_entities import NO_ENTITIES, Entities, Layout, read_entities
from voxelecs.formats.schematics.grids import from_minecraft_axes
from voxelecs.formats.schematics.nbt import Tag


def read_size(root: Tag) -> Voxel:
    """Return a schematic's size along the file's x, y and z."""
    width, height, length = (_side(root[name]) for name in ("Width", "Height", "Length"))
    return width, height, length


def _side(tag: Tag) -> int:
    side = tag.integer() & 0xFFFF if tag.kind == tags.SHORT else tag.integer()
    if side < 0:
        raise FormatError(f"its {tag.name} is negative")
    return side


def read_version(root: Tag, name: str) -> int | None:
    """Return a version number. The blocks do not depend on it, so one that makes no sense is ignored."""
    tag = root.get(name)
    version = tag.integer() if tag and tag.kind in tags.INTEGERS else 0
    return version if 0 < version < 2**31 else None


def entities_in(tag: Tag | None, layout: Layout) -> Entities:
    """Return the block entities of a list that may be missing, in our axes."""
    if tag is None:
        return NO_ENTITIES
    found = read_entities(tag.records(limits.MAX_BLOCK_ENTITIES, "block entities"), layout)
    return found._replace(cells=from_minecraft_axes(found.cells))
