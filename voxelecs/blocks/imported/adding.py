"""Adds imported blocks to a registry.

Each state is a block of its own, added when it is first needed, since a file may give a type any properties.
It keeps the shape that its name says, and does not follow its neighbours.
"""

from __future__ import annotations

import dataclasses
import logging
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from voxelecs.blocks.block_type import BlockType, Layer, plain_type
from voxelecs.blocks.imported import materials, names, textures
from voxelecs.blocks.imported.forms import FORMS
from voxelecs.blocks.imported.pictures import PictureFolder
from voxelecs.blocks.looks import make_look, read_arguments
from voxelecs.blocks.symmetry import IDENTITY
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from voxelecs.blocks.catalog import Catalog

_log = logging.getLogger("voxelecs")
_MAX_REPORTED = 20
_SOURCES = {"water": "minecraft:water[level=0]", "lava": "minecraft:lava[level=0]"}
_ALWAYS_IN_WATER = ("kelp", "kelp_plant", "seagrass", "tall_seagrass")
_RESISTANCE = {"bedrock": math.inf, "barrier": math.inf, "obsidian": 50.0, "crying_obsidian": 50.0}
_TWO_PICTURES = ("pot", "campfire")  # their top's picture is a plant or a flame


def ids_of(catalog: Catalog, wanted: Iterable[str], report: bool = False) -> list[int]:
    """The id of each name, adding those that are new. On an error none is added.

    Args:
        report: Whether to log the types that are new and have no known looks.
    """
    ordered = [names.canonical(name) for name in wanted]
    new = [name for name in dict.fromkeys(ordered) if not catalog.is_defined(name)]
    if new:
        catalog.check_room(new[0], len(new) + len(_SOURCES))
        kinds = [_type(name, catalog.pictures) for name in new]
        if report:
            _report(catalog, new)
        _add(catalog, kinds)
    return [catalog.ids[name] for name in ordered]


@uninterrupted
def use_pictures(catalog: Catalog, folder: PictureFolder) -> None:
    """Gives a folder's pictures to the imported blocks that a registry has, and to those that it gains."""
    changed = []
    for block in (block for members in catalog.imported.values() for block in members):
        name = catalog.blocks[block].name
        if _own_texture(name, folder):
            new = _type(name, folder).layers[0].arguments[()]
            look = {"texture": new["texture"], "color": None, "variation": 0.0}
            changed.append(catalog.types[name].with_layer(Layer((), {(): look})))
    catalog.pictures = folder
    for kind in changed:
        catalog.replace(kind, catalog.plan_again(kind))


@uninterrupted
def _add(catalog: Catalog, kinds: list[BlockType]) -> None:
    for kind in kinds:
        kind = _with_liquid(catalog, kind)
        if not catalog.is_defined(kind.name):  # `_with_liquid` may have added it, as a liquid's source
            catalog.add(kind, kind.looks())


def _report(catalog: Catalog, new: list[str]) -> None:
    kinds = {
        names.split(name)[0]
        for name in new
        if not materials.is_known(name) and not _own_texture(name, catalog.pictures)
    }
    if unknown := sorted(kind for kind in kinds if not catalog.imported.get(kind)):
        more = f" and {len(unknown) - _MAX_REPORTED:,} more" if len(unknown) > _MAX_REPORTED else ""
        shown = ", ".join(ascii(kind)[1:-1] for kind in unknown[:_MAX_REPORTED])
        _log.warning("these blocks are unknown, so they are drawn plain: %s%s", shown, more)


def _own_texture(name: str, folder: PictureFolder | None) -> Mapping[str, object] | None:
    reading = names.read(name)
    if folder is None or reading.form in _TWO_PICTURES:
        return None
    return folder.texture(names.split(name)[0], reading, materials.substance_of(name))


def _type(name: str, folder: PictureFolder | None) -> BlockType:
    """A plain block, already turned into its pose. It changes nothing."""
    reading, substance = names.read(name), materials.substance_of(name)
    cube = textures.material_arguments(substance, reading.stem)
    given = cube | FORMS[reading.form](reading, substance, cube) | {"light": materials.light_of(name)}
    if reading.stem in _RESISTANCE:
        given["resistance"] = _RESISTANCE[reading.stem]
    if texture := _own_texture(name, folder):
        given |= {"texture": texture, "color": None, "variation": 0.0}
    # The words of a name can pair any form with any substance, such as stairs with leaves.
    if "shape" in given and given.get("kind") != "transparent":
        given["kind"] = "model"
    elif given.get("kind") != "foliage":
        given["sway"] = False
    if given.get("kind") == "liquid" and reading.form != "liquid":
        given["kind"] = "transparent"
    arguments = read_arguments(name, {k: v for k, v in given.items() if v is not None}, lambda *_: 0)
    is_upright = reading.form == "liquid" or (reading.form == "hopper" and not reading.pose.keeps_z_axis)
    look = make_look(name, arguments, IDENTITY if is_upright else reading.pose)
    arguments.pop("glow", None)  # the faces have it now
    arguments |= {"texture": look.faces} | ({"shape": look.block.shape} if look.block.shape else {})
    kind = plain_type(name, False).with_layer(Layer((), {(): arguments}))
    return dataclasses.replace(kind, imported=names.split(name)[0])


def _with_liquid(catalog: Catalog, kind: BlockType) -> BlockType:
    """A liquid joins the world's own, and a waterlogged model stands in that."""
    reading, arguments = names.read(kind.name), kind.layers[0].arguments[()]
    is_wet = reading.texts.get("waterlogged") == "true" or reading.stem in _ALWAYS_IN_WATER
    if reading.form != "liquid" and not (is_wet and "shape" in arguments):
        return kind
    liquid = "lava" if reading.form == "liquid" and "lava" in reading.stem else "water"
    if not catalog.is_plain_liquid(liquid):  # the name stays free for the game
        liquid = _SOURCES[liquid]
        if kind.name != liquid:
            ids_of(catalog, [liquid])
        if kind.name == liquid or not catalog.is_plain_liquid(liquid):
            return kind
    if reading.form == "liquid":
        source = catalog.blocks[catalog.ids[liquid]]
        return kind.with_layer(Layer((), {(): {"family": source.family or catalog.ids[liquid]}}))
    return dataclasses.replace(kind, liquid=liquid)
