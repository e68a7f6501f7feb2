"""Reads Litematica's files (`.litematic`)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.formats.cells import Cells, Indices, last_of_each, tight_box
from voxelecs.formats.schematics import kernels, limits, tags
from voxelecs.formats.schematics.block_entities import Entities, Layout, check_totals
from voxelecs.formats.schematics.building import Building, check_span
from voxelecs.formats.schematics.grids import CellFinder, checked_volume
from voxelecs.formats.schematics.headers import entities_in, read_version
from voxelecs.formats.schematics.indices import decoded_cells
from voxelecs.formats.schematics.names import Names
from voxelecs.formats.schematics.nbt import Tag

_LAYOUT = Layout(wrapper="TileNBT")  # Only version 1 has the wrapper.


class _Region(NamedTuple):
    """A region's blocks, relative to `origin`, which is where its array starts, in our axes."""

    origin: Voxel
    cells: Cells
    numbers: Indices
    entities: Entities


def read_litematic(root: Tag) -> Building:
    """Read the union of all regions. Where two have a block, the later one's stays."""
    region_tags = root["Regions"].children("a region", tags.COMPOUND)
    volumes = (checked_volume(_box(tag)[1]) for tag in region_tags)
    limits.check(sum(volumes), limits.MAX_VOLUME, "positions in its regions")
    palettes = (tag["BlockStatePalette"] for tag in region_tags)
    limits.check(sum(tag.end - tag.start for tag in palettes), limits.MAX_PALETTE_BYTES, "bytes of palettes")
    names, regions = Names(), list[_Region]()
    cell_count = entity_count = entity_bytes = 0
    for tag in region_tags:
        region = _read_region(tag, names, cell_count)
        cell_count += len(region.cells)
        entity_count += len(region.entities.payloads)
        entity_bytes += sum(map(len, region.entities.payloads))
        check_totals(entity_count, entity_bytes)
        if len(region.cells):
            regions.append(region)
    cells, numbers, entities = _joined(regions)
    version = read_version(root, "Version")
    label = f"Litematica, version {version}" if version else "Litematica"
    return Building(label, cells, numbers, names, entities, read_version(root, "MinecraftDataVersion"))


def _box(region: Tag) -> tuple[Voxel, Voxel]:
    """Return a region's lowest corner and its size. A negative size reaches back from its position."""
    position, size = ([tag[axis].integer() for axis in "xyz"] for tag in (region["Position"], region["Size"]))
    x, y, z = (start + min(0, length + 1) for start, length in zip(position, size, strict=True))
    return (x, y, z), (abs(size[0]), abs(size[1]), abs(size[2]))


def _read_region(tag: Tag, names: Names, earlier_cells: int) -> _Region:
    (x, y, z), size = _box(tag)
    palette = names.of_palette(tag["BlockStatePalette"].value(tags.LIST))
    data = tag["BlockStates"].array(tags.LONG_ARRAY)
    cells, numbers = decoded_cells(kernels.read_bit_fields, data, palette, size, earlier_cells)
    return _Region((x, -z, y), cells, numbers, entities_in(tag.get("TileEntities"), _LAYOUT))


def _joined(regions: list[_Region]) -> tuple[Cells, Indices, Entities | None]:
    if not regions:
        return np.empty((0, 3), np.int32), np.empty(0, np.uint16), None
    if len(regions) == 1:
        return regions[0][1:]
    shifts = _shifts(regions)
    # Each number has its region's index in the high bits, which tells afterwards whose block stayed.
    cells, tagged = last_of_each(
        np.concatenate([region.cells + shift for region, shift in zip(regions, shifts, strict=True)]),
        np.concatenate([region.numbers | np.uint32(index << 16) for index, region in enumerate(regions)]),
    )
    owners = np.repeat(np.arange(len(regions)), [len(region.entities.payloads) for region in regions])
    places = np.concatenate([region.entities.cells for region in regions]) + shifts[owners]
    payloads = [payload for region in regions for payload in region.entities.payloads]
    kept = np.flatnonzero(tagged[CellFinder(cells).rows(places)] >> 16 == owners)
    return cells, tagged.astype(np.uint16), Entities(places[kept], [payloads[i] for i in kept], _LAYOUT)


def _shifts(regions: list[_Region]) -> Cells:
    """Return what to add to each region's cells, so that the lowest of all on each axis is 0."""
    # Python's integers, because a file's positions may be anything.
    origins = np.array([region.origin for region in regions], object)
    boxes = np.array([tight_box(region.cells) for region in regions], object) + origins[:, None]
    lo, hi = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    check_span(tuple(lo), tuple(hi))
    shifts: Cells = (origins - lo).astype(np.int32)
    return shifts
