"""A voxel model: coloured cells in a box, with no world."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.definition import checked_axis
from voxelecs.blocks.names import ImportedName
from voxelecs.blocks.registry import Blocks, checked_ids
from voxelecs.blocks.symmetry import IDENTITY, MIRRORS, QUARTER_TURNS, Symmetry
from voxelecs.blocks.tables import RIGID
from voxelecs.checks import Voxel
from voxelecs.formats.cells import (
    Cells,
    Indices,
    encloses,
    extent,
    filled_cells,
    flat_index,
    last_of_each,
    tight_box,
    used_values,
)
from voxelecs.formats.materials import BlockMapping, Material, block_ids, material_of

Array = TypeVar("Array", bound=np.ndarray[Any, Any])

_MAX_MATERIALS = 65535


class ModelPalette(NamedTuple):
    """What each of a model's cells is made of.

    A model's blocks are not known until it meets a registry, so `symmetry` records how blocks such as stairs
    must then be turned.

    Attributes:
        materials: The distinct materials.
        indices: (N,), read-only: each cell's index into `materials`.
        symmetry: All the turns and mirrors that the model has been given.
    """

    materials: tuple[Material, ...]
    indices: Indices
    symmetry: Symmetry = IDENTITY

    def cell_ids(self, blocks: Blocks, mapping: BlockMapping | None = None) -> NDArray[np.uint16]:
        """Return each cell's block id, adding blocks to the registry as `Model.to_array` describes."""
        return np.array(block_ids(self.materials, blocks, mapping, self.symmetry), np.uint16)[self.indices]

    def names(self) -> list[str | None]:
        """Return each material's name. Those from Minecraft and Luanti files are turned with the model."""
        names = [material.name for material in self.materials]
        if any(isinstance(name, ImportedName) for name in names):
            from voxelecs.blocks.imported.names import transformed

            return [str(transformed(n, self.symmetry)) if isinstance(n, ImportedName) else n for n in names]
        return names


class ModelMagnitudes(NamedTuple):
    """A model's density, as the magnitudes that are not the default: see `storage.density`.

    Attributes:
        cells: (M, 3). They include the air near the ground's surface, which may lie just outside the box.
        values: (M,).
    """

    cells: NDArray[Any]
    values: NDArray[np.uint8]

    @staticmethod
    def of(magnitudes: NDArray[np.uint8], lo: Voxel = (0, 0, 0)) -> ModelMagnitudes:
        """Those of a 3D array whose first cell is `lo`."""
        from voxelecs.storage.density import FULL

        cells, shortfall = filled_cells(FULL - magnitudes, lo)
        return ModelMagnitudes(cells, FULL - shortfall)

    @property
    def box(self) -> tuple[Voxel, Voxel]:
        return tight_box(self.cells)

    def dense(self, box: tuple[Voxel, Voxel]) -> NDArray[np.uint8]:
        """A new array of the magnitudes of any box."""
        from voxelecs.storage.density import FULL

        grid = np.full(size := extent(*box), FULL, np.uint8)
        inside = ((self.cells >= box[0]) & (self.cells < box[1])).all(axis=1)
        grid.reshape(-1)[flat_index(self.cells[inside], box[0], size)] = self.values[inside]
        return grid


class Model:
    """Distinct cells, each of some `Material`, in a box. It never changes, so any thread may read it.

    `load_model`, `voxelize` and `world.copy` make models, and so can a game. Z is up. A cell whose position,
    colour or glow is masked is left out.

    Args:
        cells: (N, 3) integer coordinates. Where one comes twice, the last wins.
        colors: (N, 3) or (N, 4) integers from 0 to 255, or one colour for all. Opacity below 255 is glass.
        glow: The level of light, from 0 to 15, of each cell or of all.
        box: `(lo, hi)` around the cells, if the air about them belongs to the model.

    Attributes:
        cells: int32 (N, 3), read-only.
        lo: The box's lowest corner, which is what `paste` puts at the place given.
        hi: The box's highest corner, excluded.
    """

    cells: Cells
    lo: Voxel
    hi: Voxel
    palette: ModelPalette  # for readers, writers and brushes, not for games
    texts: Mapping[Voxel, str] | None  # `data` as JSON, if it was copied; likewise not for games
    magnitudes: ModelMagnitudes | None  # its density, if it has any; likewise not for games
    data_version: int | None  # of Minecraft, if it came from a file that says; likewise not for games

    def __init__(
        self, cells: ArrayLike, colors: ArrayLike, *, glow: ArrayLike = 0, box: Sequence[Any] | None = None
    ) -> None:
        checked = checks.filled_voxels(checks.filled(cells), "cells").astype(np.int32)
        looks, kept = np.full((len(checked), 8), 255, np.uint8), np.ones(len(checked), np.bool_)
        rgba = _small_integers(colors, "colors", 255)
        if rgba.size or len(checked):
            if rgba.shape not in ((3,), (4,), (len(checked), 3), (len(checked), 4)):
                raise ValueError(f"colors must be one RGB or RGBA, or one a cell, not shape {rgba.shape}")
            looks[:, : rgba.shape[-1]] = rgba
        levels = _small_integers(glow, "glow", 15)
        if levels.shape not in ((), (len(checked),)):
            raise ValueError(f"glow must be one level, or one a cell, not shape {levels.shape}")
        looks[:, 4] = levels
        for mask in (checks.masked_rows(cells), checks.masked_rows(colors), checks.mask_of(glow)):
            if mask is not None:
                kept &= ~mask
        if not kept.all():
            checked, looks = checked[kept], looks[kept]
        distinct, indices = np.unique(looks.view(np.uint64)[:, 0], return_inverse=True)
        if len(distinct) > _MAX_MATERIALS:
            raise ValueError(f"colors holds {len(distinct):,} colours; the limit is {_MAX_MATERIALS:,}")
        rows = distinct.view(np.uint8).reshape(-1, 8).tolist()
        palette = {i + 1: Material((r, g, b, a), level) for i, (r, g, b, a, level, *_) in enumerate(rows)}
        checked, numbers = last_of_each(checked, (indices + 1).astype(np.uint16))
        _fill(self, checked, numbers, palette.__getitem__, _checked_box(box, checked))

    @classmethod
    def from_array(cls, voxels: ArrayLike, blocks: Blocks, *, density: ArrayLike | None = None) -> Model:
        """Make a model of an `[x, y, z]` array of ids. Its box is the array's, from (0, 0, 0).

        It remembers the blocks by name, so it pastes back exactly. Masked voxels are air. With a `density`
        of the same shape, the ids are first changed to match it, as by `world.density`.
        """
        ids, magnitudes = checked_grid(voxels, blocks), None
        if density is not None:
            from voxelecs.blocks.density import checked_density, magnitudes_of, shaped

            values = checked_density(checks.unmasked(density, "density"), "density")
            if values.shape != ids.shape:
                raise ValueError(f"density must have the voxels' shape, {ids.shape}, not {values.shape}")
            ids = shaped(blocks, ids, values, blocks.tables.surface[ids] != RIGID)
            magnitudes = ModelMagnitudes.of(magnitudes_of(values))
        x, y, z = ids.shape
        model = _fill(
            cls.__new__(cls),
            *filled_cells(ids),
            lambda block: material_of(blocks, block),
            ((0, 0, 0), (x, y, z)),
        )
        model.magnitudes = magnitudes
        return model

    @property
    def size(self) -> Voxel:
        """The box's length along each axis."""
        return extent(self.lo, self.hi)

    @property
    def data(self) -> dict[Voxel, Any]:
        """A new dict, by cell, of a file's block entities or the voxel data that `world.copy` took along."""
        return {cell: json.loads(text) for cell, text in (self.texts or {}).items()}

    @cached_property
    def colors(self) -> NDArray[np.uint8]:
        """uint8 (N, 4): each cell's sRGB colour and opacity."""
        palette = np.array([material.color for material in self.palette.materials], np.uint8).reshape(-1, 4)
        return _frozen(palette.take(self.palette.indices, axis=0))

    @cached_property
    def glass(self) -> NDArray[np.bool_]:
        """bool (N,): whether each cell is see-through."""
        return _frozen(
            np.array([material.glass for material in self.palette.materials], np.bool_)[self.palette.indices]
        )

    @cached_property
    def glow(self) -> NDArray[np.uint8]:
        """uint8 (N,): the level of light that each cell gives, from 0 to 15."""
        return _frozen(
            np.array([material.glow for material in self.palette.materials], np.uint8)[self.palette.indices]
        )

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """object (N,): the block that each cell was copied from, its name in a building's file, or None."""
        return _frozen(np.array(self.palette.names(), object)[self.palette.indices])

    def turned(self, quarters: int = 1) -> Model:
        """Return the model turned about z, counter-clockwise from above, with `lo` where it was.

        Blocks that have turns or an orientation, such as stairs, turn with it.
        """
        quarters = checks.integer(quarters, "quarters") % 4
        if quarters == 0:
            return self
        return self._transformed(QUARTER_TURNS[quarters])

    def mirrored(self, axis: str | int) -> Model:
        """Return the model reversed along `"x"`, `"y"` or `"z"` (or 0, 1 or 2), in the same box."""
        return self._transformed(MIRRORS[checked_axis(axis, "axis")])

    def oriented(self, turns: int = 0, mirror: str | int | None = None) -> Model:
        """Return the model mirrored and then turned, as `paste` does it."""
        turns = checks.integer(turns, "turns")
        return (
            self if mirror is None else self._transformed(MIRRORS[checked_axis(mirror, "mirror")])
        ).turned(turns)

    def to_array(self, blocks: Blocks, *, mapping: BlockMapping | None = None) -> NDArray[np.uint16]:
        """Return the box as a new `[x, y, z]` array of ids, such as a generator's structure.

        Each material becomes the block that `mapping` gives; failing that, the block that it was copied
        from; failing that, a block of its colour, which is added to `blocks`. Main thread only.

        Args:
            blocks: The registry that the ids belong to. It is unchanged if the call raises.
            mapping: A dict whose keys are names of copied blocks, `.vox` palette indices, `(r, g, b)` from 0
                to 255 or `"#rrggbb"`; or a function of a `Material`. Either gives a block, or None.

        Raises:
            ValueError: The box holds more than 2**28 voxels.
        """
        _check_volume(self.size, "the model's box")
        ids = self.palette.cell_ids(blocks, mapping)
        grid = np.zeros(self.size, np.uint16)
        grid.reshape(-1)[flat_index(self.cells, self.lo, self.size)] = ids
        return grid

    def to_density(self, blocks: Blocks, *, mapping: BlockMapping | None = None) -> NDArray[np.float32]:
        """Return the box as a new array of densities, as `world.density` would read it. See `to_array`."""
        from voxelecs.blocks.density import density_of

        ids = self.to_array(blocks, mapping=mapping)
        stored = self.magnitudes or ModelMagnitudes(np.empty((0, 3), np.int32), np.empty(0, np.uint8))
        return density_of(blocks.tables, ids, stored.dense((self.lo, self.hi)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"magnitudes": None, "data_version": None} | state)  # release 1.0 had neither

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows."""
        from voxelecs.formats.picture import model_png

        return model_png(self)

    def __len__(self) -> int:
        return len(self.cells)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.size))
        return f"<Model of {len(self):,} cells in {size}, {len(self.palette.materials)} materials>"

    def _transformed(self, symmetry: Symmetry) -> Model:
        """The model turned or mirrored, with `lo` where it was."""
        size = [abs(length) for length in symmetry.step(self.size)]
        last = checks.voxel(
            [a + b - 1 for a, b in zip(self.lo, size, strict=True)], "the turned model's far corner"
        )

        def move(cells: Cells) -> Cells:
            moved = np.empty_like(cells)
            for axis, face in enumerate(symmetry):
                along = cells[:, axis] - np.int64(self.lo[axis])
                moved[:, face >> 1] = last[face >> 1] - along if face & 1 else self.lo[face >> 1] + along
            return moved

        model = Model.__new__(Model)
        palette = self.palette._replace(symmetry=symmetry.after(self.palette.symmetry))
        vars(model).update(vars(self), cells=_frozen(move(self.cells)), palette=palette)
        vars(model).pop("names", None)  # imported names turn
        model.hi = last[0] + 1, last[1] + 1, last[2] + 1
        if self.magnitudes is not None:
            model.magnitudes = self.magnitudes._replace(cells=move(self.magnitudes.cells))
        if self.texts:
            places = map(tuple, move(np.array(list(self.texts), np.int32)).tolist())
            model.texts = dict(zip(places, self.texts.values(), strict=True))
        return model


def assemble_model(
    cells: Cells,
    numbers: NDArray[Any],
    material: Callable[[int], Material],
    box: tuple[Voxel, Voxel] | None = None,
) -> Model:
    """Make a model with no checks, for readers of files. It takes over `cells`, which must be distinct.

    `numbers` holds a uint8 or uint16 for each cell, and `material` says what each number stands for.
    """
    return _fill(Model.__new__(Model), cells, numbers, material, box)


def _fill(
    model: Model,
    cells: Cells,
    numbers: NDArray[Any],
    material: Callable[[int], Material],
    box: tuple[Voxel, Voxel] | None,
) -> Model:
    used = used_values(numbers)
    places = np.zeros(1 << 16, np.uint16)
    places[used] = np.arange(len(used))
    model.cells, model.texts, model.magnitudes, model.data_version = _frozen(cells), None, None, None
    model.palette = ModelPalette(tuple(map(material, used.tolist())), _frozen(places[numbers]))
    model.lo, model.hi = box or tight_box(cells)
    return model


def checked_model(model: object) -> Model:
    """Return `model` if it is one."""
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a Model, as from load_model or world.copy, not {type(model).__name__}"
        )
    return model


def checked_grid(voxels: ArrayLike, blocks: Blocks) -> NDArray[np.uint16]:
    """Return `voxels` as a 3D array of ids that `blocks` knows, with air where it is masked."""
    if not isinstance(blocks, Blocks):
        raise TypeError(f"blocks must be a Blocks, not {type(blocks).__name__}")
    array = np.asarray(checks.filled(voxels))
    if array.ndim != 3:
        raise ValueError(f"voxels must be a 3D array, not shape {array.shape}")
    _check_volume(array.shape, "voxels")
    return checked_ids(blocks, array, "voxels")


def _check_volume(size: Sequence[int], name: str) -> None:
    if math.prod(size) > checks.VOLUME_LIMIT:
        raise ValueError(f"{name} holds {math.prod(size):,} voxels; the limit is {checks.VOLUME_LIMIT:,}")


def _checked_box(box: Sequence[Any] | None, cells: Cells) -> tuple[Voxel, Voxel] | None:
    if box is None:
        return None
    if not isinstance(box, Sequence | np.ndarray) or len(box) != 2:
        raise TypeError(f"box must be (lo, hi), not {box!r}")
    checked = checks.box(box[0], box[1], "box", None)
    if not encloses(checked, cells):
        raise ValueError(f"box {checked} does not hold all the cells, which fill {tight_box(cells)}")
    return checked


def _small_integers(values: ArrayLike, name: str, most: int) -> NDArray[np.uint8]:
    array = np.asarray(checks.filled(values))
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers from 0 to {most}, not {array.dtype}")
    if array.size and (array.min() < 0 or array.max() > most):
        raise ValueError(f"{name} must hold integers from 0 to {most}")
    return array.astype(np.uint8)


def _frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array
