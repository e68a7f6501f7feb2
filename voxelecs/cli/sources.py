"""The files that `view`, `info` and `convert` take: telling them apart, their flags, and reading them."""

from __future__ import annotations

import argparse
import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from voxelecs.cli.display import count
from voxelecs.cli.terminal import Progress

if TYPE_CHECKING:
    from voxelecs.blocks.registry import Blocks
    from voxelecs.checks import Voxel
    from voxelecs.formats.model import Model
    from voxelecs.formats.surfaces import Surface

Kind = Literal["model", "mesh", "array", "save"]

FILE_HELP = "a .schem, .litematic, .nbt, .schematic, .mts or .vox model, a mesh, a .npy array or a save"
_DEFAULT_RESOLUTION = 64
_SIGNATURES: dict[bytes, Kind] = {b"SQLite": "save", b"\x93NUMPY": "array"}
_SUFFIXES: dict[str, Kind] = {".db": "save", ".npy": "array"}
_log = logging.getLogger("voxelecs")


def kind_of(path: Path) -> Kind:
    """Tells by a file's first bytes, or else by its name, so that a reader can say what is wrong with it."""
    with open(path, "rb") as file:
        if kind := _SIGNATURES.get(file.read(6)):
            return kind
    from voxelecs.formats.loading import is_model_file

    if is_model_file(path):
        return "model"
    from voxelecs.features.voxelizing.reading import MESH_SUFFIXES

    if path.name.lower().endswith(MESH_SUFFIXES):
        return "mesh"
    return _SUFFIXES.get(path.suffix.lower(), "model")  # `load_model` says what a foreign file seems to be


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that this module's functions read."""
    parser.add_argument("--frame", type=int, default=0, metavar="N", help="which frame of a .vox animation")
    parser.add_argument("--textures", type=Path, metavar="FOLDER", help="PNGs named after imported blocks")
    mesh = parser.add_argument_group("for a mesh")
    mesh.add_argument(
        "--resolution",
        type=count,
        metavar="N",
        help=f"its longest side in voxels; default: {_DEFAULT_RESOLUTION}",
    )
    mesh.add_argument("--solid", action="store_true", help="fill its inside")
    mesh.add_argument(
        "--up",
        choices=("x", "y", "z", "-x", "-y", "-z"),
        help="its up axis, as in --up=-y; default: by its format",
    )


def refuse_flags(args: argparse.Namespace, flags: str, why: str) -> None:
    """Raises ValueError if any of some flags, separated by spaces, was given."""
    for flag in flags.split():
        if (value := getattr(args, flag)) is not None and value is not False:
            raise ValueError(f"--{flag} is only for {why}")


def checked_kind(args: argparse.Namespace) -> Kind:
    """The kind of `args.file`, which the flags must suit."""
    kind = kind_of(args.file)
    if kind != "mesh":
        refuse_flags(args, "resolution solid up", "a mesh")
    if kind in ("mesh", "array"):
        refuse_flags(args, "textures", "a file with named blocks")
    return kind


def textured_blocks(args: argparse.Namespace) -> Blocks | None:
    """A registry that uses `--textures`, if that was given."""
    if args.textures is None:
        return None
    from voxelecs.blocks.registry import Blocks

    blocks = Blocks.default()
    blocks.use_textures(args.textures)
    return blocks


def read_model(kind: Kind, args: argparse.Namespace) -> Model:
    """Any file but a save, as a model."""
    if kind == "array":
        from voxelecs.cli import npy

        return npy.read(args.file).to_model()
    if kind == "mesh":
        from voxelecs.features.voxelizing.voxelize import voxelize

        size = args.resolution or _DEFAULT_RESOLUTION
        return voxelize(args.file, size, solid=args.solid, up=args.up, progress=Progress("voxelizing"))
    from voxelecs.formats.loading import load_model

    return load_model(args.file, args.frame, progress=Progress("reading"))


def read_surfaces(kind: Kind, args: argparse.Namespace) -> tuple[list[Surface], Voxel]:
    """The faces of any file but a save, and the lowest corner of its box, from which they are measured."""
    from voxelecs.formats.picture_surfaces import surfaces_of_colors, surfaces_of_model

    if kind == "array":  # as a model it might lose colours
        from voxelecs.cli import npy

        return surfaces_of_colors(npy.read(args.file), Progress("meshing")), (0, 0, 0)
    blocks = textured_blocks(args)
    model = read_model(kind, args)
    if any(material.slot for material in model.palette.materials):  # release 1.0 shows a .vox of any size
        from voxelecs.formats.surfaces import model_surfaces

        return model_surfaces(model, blocks, None, True, Progress("meshing")), model.lo
    return surfaces_of_model(model, blocks, Progress("meshing")), model.lo


@contextlib.contextmanager
def copy_of_save(path: Path) -> Iterator[tuple[Path, list[Voxel]]]:
    """A temporary copy, since a world writes to its save even when nobody edits it; and its edited chunks."""
    from voxelecs.voxels.saving.report import copy_to_view

    with tempfile.TemporaryDirectory(prefix="voxelecs-") as folder:
        copy = Path(folder, "view.db")
        edited, has_ground = copy_to_view(path, copy)
        if not has_ground:
            _log.info("the ground needs the game's own generator, so only the edits are shown")
        yield copy, edited
