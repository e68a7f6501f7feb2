"""Convert a model, a mesh, an array or a box of a save to .schem, .vox, .glb, .bam or a picture."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from voxelecs.cli import sources
from voxelecs.cli.display import add_camera_arguments, camera_of, check_writable, picture_size
from voxelecs.cli.terminal import Progress, printable

if TYPE_CHECKING:
    from voxelecs.blocks.registry import Blocks
    from voxelecs.formats.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="IN", type=Path, help=sources.FILE_HELP)
    parser.add_argument(
        "out", metavar="OUT", type=Path, help="the file to write; its suffix gives the format"
    )
    parser.add_argument(
        "--box",
        type=int,
        nargs=6,
        metavar=("X0", "Y0", "Z0", "X1", "Y1", "Z1"),
        help="the part of a save to take; the second corner is excluded",
    )
    sources.add_source_arguments(parser)
    picture = parser.add_argument_group("for a picture")
    picture.add_argument("--size", type=picture_size, metavar="WxH", help="default: to fit, within 800x600")
    add_camera_arguments(picture)


def run(args: argparse.Namespace) -> None:
    from voxelecs.formats import picture
    from voxelecs.rendering import models

    suffixes = [*models.SUFFIXES, *picture.SUFFIXES]
    if args.out.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {args.out}: it must end in one of {', '.join(suffixes)}")
    check_writable(args.out.resolve())
    kind = sources.checked_kind(args)
    if args.out.exists() and args.out.samefile(args.file):
        raise ValueError(f"cannot write {args.out}: it is the file to be read")
    if kind != "save":
        sources.refuse_flags(args, "box", "a save")
    elif args.box is None:
        raise ValueError("a save needs --box X0 Y0 Z0 X1 Y1 Z1; `voxelecs info` gives the box of its edits")
    write = _write_picture if args.out.suffix.lower() in picture.SUFFIXES else _write_model
    summary = write(kind, args)
    print(printable(f"Wrote {args.out.resolve()}: {summary}, {args.out.stat().st_size:,} bytes"))


def _write_model(kind: sources.Kind, args: argparse.Namespace) -> str:
    from voxelecs.rendering.models import export_model

    sources.refuse_flags(args, "size angle zoom", "a picture")
    if kind == "save":
        model, blocks = _box_of_save(args)
    else:
        blocks = sources.textured_blocks(args)
        model = sources.read_model(kind, args)
    if not len(model):
        raise _empty(args)
    export_model(args.out, model, blocks, progress=Progress("writing"))
    return f"{len(model):,} voxels in {' x '.join(map(str, model.size))}"


def _write_picture(kind: sources.Kind, args: argparse.Namespace) -> str:
    from voxelecs.formats.picture import picture_of, write_picture
    from voxelecs.formats.picture_surfaces import surfaces_of_model

    angle, zoom = camera_of(args)
    if kind == "save":
        surfaces = surfaces_of_model(*_box_of_save(args), Progress("meshing"))
    else:
        surfaces, _ = sources.read_surfaces(kind, args)
    if not surfaces:
        raise _empty(args)
    pixels = picture_of(surfaces, args.size, angle, zoom)
    write_picture(args.out, pixels)
    return f"{pixels.shape[1]} x {pixels.shape[0]} pixels"


def _box_of_save(args: argparse.Namespace) -> tuple[Model, Blocks | None]:
    from voxelecs import checks
    from voxelecs.world.voxel_world import VoxelWorld

    lo, hi = checks.box(args.box[:3], args.box[3:], "--box")
    blocks = sources.textured_blocks(args)
    with sources.copy_of_save(args.file) as (copy, _):
        world = VoxelWorld(path=copy, blocks=blocks)
        try:
            return world.copy(lo, hi, data=True), world.blocks
        finally:
            world.close(save=False)


def _empty(args: argparse.Namespace) -> ValueError:
    return ValueError(f"{args.file} has no voxels{' in that box' if args.box else ''}")
