"""Describe a model, a mesh, an array or a save, and check it for damage."""

from __future__ import annotations

import argparse
from pathlib import Path

from voxelecs.cli.sources import FILE_HELP, kind_of
from voxelecs.cli.terminal import Progress, printable

_MAX_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=FILE_HELP)


def run(args: argparse.Namespace) -> int:
    """Returns 1 if the file is damaged."""
    facts, problems = _examine(args.file)
    facts["damage"] = f"{len(problems):,} found" if problems else "none found"
    width = max(map(len, facts))
    for label, text in facts.items():
        print(printable(f"{label:<{width}}  {text}"))
    for problem in problems[:_MAX_SHOWN]:
        print(" ", printable(" ".join(problem.split())))
    if len(problems) > _MAX_SHOWN:
        print(f"  and {len(problems) - _MAX_SHOWN:,} more")
    return 1 if problems else 0


def _examine(path: Path) -> tuple[dict[str, str], list[str]]:
    """Only a save can be read in spite of damage. The other readers raise at the first."""
    kind = kind_of(path)
    if kind == "model":
        from voxelecs.formats import loading

        return loading.describe(path), []
    if kind == "mesh":
        from voxelecs.features.voxelizing import reading

        return reading.describe(path), []
    if kind == "array":
        from voxelecs.cli import npy

        return npy.describe(path), []
    from voxelecs.voxels.saving.report import examine

    return examine(path, Progress("checking"))
