"""What every reader returns, and the model that is made of it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.errors import FormatError
from voxelecs.formats.cells import Cells, Indices, extent, tight_box
from voxelecs.formats.materials import imported_material
from voxelecs.formats.model import Model, assemble_model
from voxelecs.formats.schematics.grids import CellFinder
from voxelecs.formats.schematics.names import Names, checked_name

if TYPE_CHECKING:
    from voxelecs.formats.schematics.block_entities import Entities


class Building(NamedTuple):
    """The blocks of a file, in our axes and at any offset.

    Attributes:
        format: Its name and version, for people.
        cells: Distinct, and sorted by (x, y, z).
        numbers: Each cell's number in `names`, never 0.
        entities: They may lie anywhere. Those that have no block are dropped.
        data_version: The version of Minecraft that the names and block entities belong to.
        box: If given, it holds the cells, and they stay where they are.
    """

    format: str
    cells: Cells
    numbers: Indices
    names: Names
    entities: Entities | None = None
    data_version: int | None = None
    box: tuple[Voxel, Voxel] | None = None


def check_span(lo: Voxel, hi: Voxel) -> None:
    """Raise FormatError if the box around scattered blocks is too large to number its positions."""
    size = extent(lo, hi)
    if max(size) > COORDINATE_LIMIT or math.prod(size) >= 2**62:
        raise FormatError(f"its blocks lie too far apart, in a box of {' x '.join(f'{n:,}' for n in size)}")


def model_of(building: Building) -> Model:
    """Return a building as a model, which takes over its cells."""
    _, cells, numbers, names, entities, data_version, box = building
    rows = CellFinder(cells).rows(entities.cells) if entities and entities.payloads else np.empty(0, np.intp)
    if box is None:
        lo, hi = tight_box(cells)
        for axis in range(3):
            cells[:, axis] -= lo[axis]
        box = (0, 0, 0), extent(lo, hi)
    model = assemble_model(cells, numbers, lambda n: imported_material(checked_name(names[n])), box)
    model.data_version = data_version
    last_at = {row: place for place, row in enumerate(rows.tolist()) if row >= 0}
    if entities and last_at:
        from voxelecs.formats.schematics.block_entities import EntityTexts

        kept = sorted(last_at)
        payloads = [entities.payloads[last_at[row]] for row in kept]
        blocks = [names[number] for number in numbers[kept].tolist()]
        model.texts = EntityTexts(cells[kept], payloads, blocks, entities.layout, data_version)
    return model
