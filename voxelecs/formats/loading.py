"""Reads any file of voxels that we know, told apart by content."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from voxelecs import checks
from voxelecs.errors import FormatError
from voxelecs.formats import vox
from voxelecs.formats.files import Progress, StrPath, checked_path, checked_progress, no_progress
from voxelecs.formats.model import Model
from voxelecs.formats.schematics import limits
from voxelecs.formats.schematics.signatures import HEAD_BYTES, Kind, kind_of, what_it_seems

if TYPE_CHECKING:
    from voxelecs.formats.schematics.building import Building

_UNPACKING_SHARE = 0.5  # of the progress; decoding and sorting take about as long
_DECODED_SHARE = 0.9
_LISTED_TYPES = 5


def load_model(path: StrPath, frame: int = 0, *, progress: Progress | None = None) -> Model:
    """Read a MagicaVoxel, Minecraft or Luanti file, whatever its suffix. Any thread may call it.

    The cells are sorted by (x, y, z), with z up and Minecraft's north as +y. A building's box is tight and
    starts at (0, 0, 0), unless we wrote the file. `Model.names` has its blocks' names, and `Model.data` its
    block entities.

    Args:
        path: A `.vox`, `.schem`, `.schematic`, `.litematic`, structure `.nbt` or `.mts` file.
        frame: The frame of a `.vox` animation. Past the end, the last pose holds.
        progress: Called on this thread with the fraction that is done, and last with 1.

    Raises:
        FormatError: It is another kind of file, is damaged, or passes a limit.
        OSError: It cannot be opened.
    """
    source, frame = checked_path(path), checks.integer(frame, "frame", 0)
    report = checked_progress(progress)
    kind = _checked_kind(source)
    model = vox.load_vox(source, frame) if kind == "vox" else _read_building(source, kind, report)[1]
    report(1.0)
    return model


def describe(path: StrPath) -> dict[str, str]:
    """Check a file that `load_model` reads, and return labelled facts about it in the order to print them.

    Raises:
        FormatError: As `load_model`.
        OSError: It cannot be opened.
    """
    from voxelecs.blocks.imported.materials import is_known
    from voxelecs.formats.schematics.names import type_of

    source = checked_path(path)
    kind = _checked_kind(source)
    if kind == "vox":
        return vox.describe(source)
    building, model = _read_building(source, kind, no_progress)
    names = [str(material.name) for material in model.palette.materials]
    unknown = sorted({type_of(name) for name in names if not is_known(name)})
    listed = ", ".join(unknown[:_LISTED_TYPES] + ["..."] * (len(unknown) > _LISTED_TYPES))
    return {
        "format": building.format,
        **({"data version": str(model.data_version)} if model.data_version else {}),
        "bytes": f"{source.stat().st_size:,}",
        "voxels": f"{len(model):,}",
        "size": " x ".join(map(str, model.size)),
        "box": f"{model.lo} to {model.hi}",
        "block types": f"{len(set(map(type_of, names))):,}",
        "block states": f"{len(names):,}",
        "block entities": f"{len(model.texts or ()):,}",
        "unknown types": f"{len(unknown):,} ({listed})" if unknown else "0",
    }


def is_model_file(path: StrPath) -> bool:
    """Say whether a file begins like one that `load_model` reads. False if it cannot be opened."""
    try:
        return kind_of(_head(checked_path(path))) is not None
    except OSError:
        return False


def _head(source: Path) -> bytes:
    with open(source, "rb") as file:
        return file.read(HEAD_BYTES)


def _checked_kind(source: Path) -> Kind:
    with vox.naming_errors(source):
        if source.is_dir():
            raise FormatError("it is a folder, such as a saved world, and not a file")
        head = _head(source)
        if (kind := kind_of(head)) is None:
            raise FormatError(what_it_seems(head, source.suffix))
    return kind


def _read_building(source: Path, kind: Kind, progress: Progress) -> tuple[Building, Model]:
    from voxelecs.formats.schematics.building import model_of

    if kind == "mts":
        from voxelecs.formats.schematics.mts import read_mts as read
    else:
        from voxelecs.formats.schematics.minecraft import read_minecraft as read

    with vox.naming_errors(source), open(source, "rb") as file:
        limits.check(os.fstat(file.fileno()).st_size, limits.MAX_FILE_BYTES, "bytes")
        building = read(file, lambda fraction: progress(fraction * _UNPACKING_SHARE))
        progress(_DECODED_SHARE)
        return building, model_of(building)
