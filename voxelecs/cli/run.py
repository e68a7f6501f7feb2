"""Run a sample."""

from __future__ import annotations

import argparse
import importlib
import inspect
from typing import Any

from voxelecs import samples
from voxelecs.cli.display import add_display_arguments, count, present

_FLAGS = {"seed": "--seed", "view_distance": "--view-distance", "path": "--save"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the sample, from `voxelecs list`")
    parser.add_argument("--seed", type=int, metavar="N", help="the world's seed")
    parser.add_argument("--view-distance", type=count, metavar="N", help="how many voxels to see")
    parser.add_argument("--save", dest="path", metavar="FILE", help="keep the world in this file")
    add_display_arguments(parser)


def run(args: argparse.Namespace) -> None:
    names = samples.names()
    if args.name not in names:
        raise ValueError(f"there is no sample named {args.name!r}; choose from {', '.join(names)}")
    given = {name: getattr(args, name) for name in _FLAGS if getattr(args, name) is not None}

    def build(base: Any) -> Any:
        # Imported only now, so that the window opens before the slow imports.
        sample = importlib.import_module(f"voxelecs.samples.{args.name}")
        for name in given.keys() - inspect.signature(sample.build).parameters.keys():
            raise ValueError(f"the {args.name} sample does not take {_FLAGS[name]}")
        return sample.build(base, **given)

    present(args.name, args, build)
