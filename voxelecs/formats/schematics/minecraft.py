"""Tells Minecraft's formats apart, by the fields of their NBT."""

from __future__ import annotations

from typing import BinaryIO

from voxelecs.errors import FormatError
from voxelecs.formats.files import Progress
from voxelecs.formats.schematics import tags
from voxelecs.formats.schematics.building import Building
from voxelecs.formats.schematics.litematic import read_litematic
from voxelecs.formats.schematics.names import quoted
from voxelecs.formats.schematics.nbt import read_nbt
from voxelecs.formats.schematics.sponge import read_sponge
from voxelecs.formats.schematics.structure import read_structure

_OTHER_NBT = {
    "Data": "a world's level.dat, which holds no blocks",
    "Level": "a chunk of a Minecraft world",
    "sections": "a chunk of a Minecraft world",
    "Inventory": "a Minecraft player's data",
    "data": "a map or other data of a Minecraft world",
}


def read_minecraft(file: BinaryIO, progress: Progress) -> Building:
    """Read a file of NBT. `progress` is told how much of it has been unpacked."""
    root = read_nbt(file, progress)
    if "Schematic" in root and root["Schematic"].kind == tags.COMPOUND:
        root = root["Schematic"]
    if "Regions" in root:
        return read_litematic(root)
    if "blocks" in root:
        return read_structure(root)
    if "Blocks" in root and root["Blocks"].kind == tags.BYTE_ARRAY:
        from voxelecs.formats.schematics.legacy import read_legacy

        return read_legacy(root)
    if "BlockData" in root or "Width" in root:
        return read_sponge(root)
    for name, what in _OTHER_NBT.items():
        if name in root:
            raise FormatError(f"it seems to be {what}")
    fields = ", ".join(map(quoted, root.field_names()[:5])) or "none"
    raise FormatError(f"it is NBT, but not a schematic or a structure; its first fields are {fields}")
