"""A liquid's flowing levels: the plain blocks ``name_1`` to ``name_7``, which look like it and are lower."""

from __future__ import annotations

from voxelecs.blocks.block_type import Layer, plain_type
from voxelecs.blocks.catalog import Catalog
from voxelecs.blocks.looks import level_height
from voxelecs.blocks.names import level_names, split_level


def levels_of(catalog: Catalog, name: str) -> dict[int, str]:
    """The levels that a liquid has so far."""
    names = level_names(name) if catalog.is_plain_liquid(name) else []
    return {level: each for level, each in enumerate(names, 1) if catalog.is_plain_liquid(each)}


def source_of(catalog: Catalog, name: str) -> str:
    """The liquid of which a block is a level; for any other block, its own name."""
    source = split_level(name)[0]
    return source if name in levels_of(catalog, source).values() else name


def add_level(catalog: Catalog, source: str, level: int) -> int:
    """The id of a plain liquid's level, which is added unless the game has a block of that name."""
    name, kind, liquid = level_names(source)[level - 1], catalog.types[source], catalog.ids[source]
    if catalog.is_defined(name):
        return catalog.ids[name]
    block = catalog.blocks[liquid]
    own = {"family": block.family or liquid, "height": level_height(block, level)}
    new = plain_type(name, False).with_layer(Layer((), {(): kind.shaped_arguments(kind.defaults) | own}))
    return catalog.add(new, catalog.plan(new))
