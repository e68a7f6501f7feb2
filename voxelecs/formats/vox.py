"""Reading MagicaVoxel files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from voxelecs import checks
from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats import vox_scene
from voxelecs.formats.cells import Cells, encloses
from voxelecs.formats.files import StrPath, checked_path
from voxelecs.formats.model import Model, assemble_model
from voxelecs.formats.vox_palette import read_material
from voxelecs.formats.vox_parser import VoxFile, parse

BOX_ATTRIBUTE = "_voxelecs_box"
"""On the root node of a file that we wrote: the model's box, so that the air around it comes back too."""


def load_vox(path: StrPath, frame: int = 0) -> Model:
    """Read the visible scene of a MagicaVoxel file. Any thread may call it.

    The cells are in the scene's own coordinates, z up, sorted by (x, y, z).

    Args:
        path: A `.vox` file.
        frame: The frame of its animation. Past the end, the last pose holds.

    Raises:
        FormatError: It is another kind of file, is damaged, or passes a limit in `vox_limits`.
        OSError: It cannot be opened.
    """
    source, frame = checked_path(path), checks.integer(frame, "frame", 0)
    with naming_errors(source), open(source, "rb") as file:
        return read_vox(file, frame)


def read_vox(file: BinaryIO, frame: int = 0) -> Model:
    """Do `load_vox` on a seekable binary file, such as a `BytesIO`."""
    frame = checks.integer(frame, "frame", 0)
    vox = parse(file)
    return _model(vox, vox_scene.instances(vox, frame))


def describe(path: StrPath) -> dict[str, str]:
    """Check a `.vox` file for damage, and return labelled facts about it in the order to print them.

    Raises:
        FormatError: As `load_vox`, or a model that frame 0 does not show is damaged.
        OSError: It cannot be opened.
    """
    source = checked_path(path)
    with naming_errors(source), open(source, "rb") as file:
        vox = parse(file)
        placed = vox_scene.instances(vox, 0)
        model, frames = _model(vox, placed), vox_scene.frame_count(vox)
        for each in vox.models:
            vox_scene.checked_voxels(each)
    glass = sum(material.glass for material in model.palette.materials)
    lit = sum(material.glow > 0 for material in model.palette.materials)
    return {
        "format": f"MagicaVoxel, version {vox.version}",
        "bytes": f"{vox.size_bytes:,}",
        "models": f"{len(vox.models):,}",
        "visible instances": f"{len(placed):,}",
        "hidden layers": f"{len(vox.hidden_layers):,}",
        "frames": f"{frames:,}",
        "voxels": f"{len(model):,}",
        "size": " x ".join(map(str, model.size)),
        "box": f"{model.lo} to {model.hi}",
        "colours": f"{len(model.palette.materials)} ({glass} glass, {lit} glowing)",
        "palette": "its own" if vox.has_palette else "the default",
    }


@contextlib.contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Put a file's path in any FormatError that the block raises."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"cannot read {path}: {error}") from None


def _model(vox: VoxFile, placed: list[vox_scene.Instance]) -> Model:
    cells, slots = vox_scene.flatten(vox, placed)
    return assemble_model(
        cells,
        slots,
        lambda slot: read_material(slot, vox.palette, vox.materials.get(slot, {})),
        _recorded_box(vox, cells),
    )


def _recorded_box(vox: VoxFile, cells: Cells) -> tuple[Voxel, Voxel] | None:
    """Return the box that we wrote, unless an editor has since moved the voxels out of it."""
    key = BOX_ATTRIBUTE.encode()
    if 0 not in vox.nodes or key not in vox.nodes[0].attributes:
        return None
    try:
        corners = vox_scene.integers(vox.nodes[0].attributes, key, (0,) * 6)
        box = checks.box(corners[:3], corners[3:], most=None)
    except (FormatError, ValueError):
        return None
    return box if encloses(box, cells) else None
