"""The names that a model's materials have in a `.schem` file."""

from __future__ import annotations

from voxelecs.blocks.imported.exporting import minecraft_name, nearest_name
from voxelecs.blocks.names import ImportedName
from voxelecs.blocks.registry import Blocks
from voxelecs.formats.materials import block_ids
from voxelecs.formats.model import Model


def minecraft_names(model: Model, blocks: Blocks) -> list[str]:
    """Imported blocks keep their names. The rest get the nearest. It may add to the registry."""
    materials, names = model.palette.materials, model.palette.names()
    copied = [each for each in materials if each.name and not isinstance(each.name, ImportedName)]
    ids = dict(zip(copied, block_ids(copied, blocks, None, model.palette.symmetry), strict=True))
    return [
        minecraft_name(blocks, ids[material])
        if material in ids
        else name or nearest_name(material.color, material.glow > 0)
        for material, name in zip(materials, names, strict=True)
    ]
