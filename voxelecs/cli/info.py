"""Describe a save or a .vox file, and check it for damage."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

_MAX_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a save or a MagicaVoxel file")


def run(args: argparse.Namespace) -> int:
    """Returns 1 if the file is damaged."""
    problems: list[str] = []
    if is_vox(args.file):
        from voxelecs.formats.vox import describe

        facts = describe(args.file)
    else:
        from voxelecs.voxels.saving.report import examine

        facts, problems = examine(args.file, Progress("checking"))
    facts["damage"] = f"{len(problems):,} found" if problems else "none found"
    width = max(map(len, facts))
    for label, text in facts.items():
        print(f"{label:<{width}}  {text}")
    for problem in problems[:_MAX_SHOWN]:
        print(" ", ascii(" ".join(problem.split()))[1:-1].replace("\\'", "'"))
    if len(problems) > _MAX_SHOWN:
        print(f"  and {len(problems) - _MAX_SHOWN:,} more")
    return 1 if problems else 0


def is_vox(path: Path) -> bool:
    """Whether to read a file as a model: by its first bytes or, if they say neither, by its name."""
    with open(path, "rb") as file:
        start = file.read(6)
    return start.startswith(b"VOX ") or (start != b"SQLite" and path.suffix.lower() == ".vox")


class Progress:
    """Call it with a fraction. Work that ends quickly prints nothing."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._in_place = sys.stderr.isatty()
        self._gap = 0.2 if self._in_place else 2.0
        self._next = time.monotonic() + self._gap
        self._shown = False

    def __call__(self, fraction: float) -> None:
        if time.monotonic() >= self._next or (fraction >= 1 and self._shown):
            self._next, self._shown = time.monotonic() + self._gap, True
            end = "\r" if self._in_place and fraction < 1 else "\n"
            print(f"{self._label}: {fraction:4.0%}", end=end, file=sys.stderr, flush=True)
