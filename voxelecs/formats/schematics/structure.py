"""Reads the files of Minecraft's structure blocks (`.nbt`)."""

from __future__ import annotations

import numpy as np

from voxelecs.errors import FormatError
from voxelecs.formats.cells import last_of_each
from voxelecs.formats.schematics import limits, tags
from voxelecs.formats.schematics.block_entities import Entities, payloads_of
from voxelecs.formats.schematics.building import Building, check_span
from voxelecs.formats.schematics.grids import from_minecraft_axes
from voxelecs.formats.schematics.headers import read_version
from voxelecs.formats.schematics.names import Names
from voxelecs.formats.schematics.nbt import Tag


def read_structure(root: Tag) -> Building:
    """Read a structure. Where it lists a position twice, the later entry counts."""
    names = Names()
    palette = names.of_palette(_palette(root).value(tags.LIST))
    blocks = root["blocks"].records(limits.MAX_CELLS, "blocks")
    states, places = blocks.integers("state"), from_minecraft_axes(blocks.triples("pos"))
    if len(lacking := states[(states < 0) | (states >= len(palette))]):
        raise FormatError(f"a block has the state {lacking[0]:,}, which its palette lacks")
    if len(places):
        places -= places.min(axis=0)
        check_span((0, 0, 0), tuple((places.max(axis=0) + 1).tolist()))
    cells, ordinals = last_of_each(places.astype(np.int32), np.arange(1, len(places) + 1, dtype=np.int32))
    entries = ordinals - 1
    numbers = palette[states[entries]].astype(np.uint16)
    compounds = blocks.column("nbt")[entries]
    has_entity = compounds["kind"] == tags.COMPOUND
    entities = Entities(places[entries[has_entity]], payloads_of(root.data, compounds[has_entity]))
    filled, data_version = numbers != 0, read_version(root, "DataVersion")
    return Building("Minecraft structure", cells[filled], numbers[filled], names, entities, data_version)


def _palette(root: Tag) -> Tag:
    """Return the palette, or the first of several that the game would choose from."""
    if "palette" in root or "palettes" not in root:
        return root["palette"]
    choices = root["palettes"].children("a palette", tags.LIST)
    if not choices:
        raise FormatError("its list of palettes is empty")
    return choices[0]
