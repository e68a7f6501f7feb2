"""Run a sample."""

from __future__ import annotations

import argparse
import importlib
import inspect
from typing import Any

from voxelecs import samples
from voxelecs.cli.display import add_display_arguments, count, present
from voxelecs.cli.password import add_password_argument, read_password

_FLAGS = {"seed": "--seed", "view_distance": "--view-distance", "path": "--save"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the sample, from `voxelecs list`")
    parser.add_argument("--seed", type=int, metavar="N", help="the world's seed")
    parser.add_argument("--view-distance", type=count, metavar="N", help="how many voxels to see")
    parser.add_argument("--save", dest="path", metavar="FILE", help="keep the world in this file")
    parser.add_argument("--connect", metavar="URL", help="play the sandbox on a server")
    parser.add_argument("--name", dest="player", metavar="NAME", help="what other players see you as")
    add_password_argument(parser)
    add_display_arguments(parser)


def run(args: argparse.Namespace) -> None:
    names = samples.names()
    if args.name not in names:
        raise ValueError(f"there is no sample named {args.name!r}; choose from {', '.join(names)}")
    given = {name: getattr(args, name) for name in _FLAGS if getattr(args, name) is not None}
    if args.connect is not None:
        _join(args, given)
        return
    for flag, value in (("--name", args.player), ("--password-file", args.password_file)):
        if value is not None:
            raise ValueError(f"{flag} needs --connect")

    def build(base: Any) -> Any:
        # Imported only now, so that the window opens before the slow imports.
        sample = importlib.import_module(f"voxelecs.samples.{args.name}")
        for name in given.keys() - inspect.signature(sample.build).parameters.keys():
            raise ValueError(f"the {args.name} sample does not take {_FLAGS[name]}")
        return sample.build(base, **given)

    present(args.name, args, build)


def _join(args: argparse.Namespace, given: dict[str, Any]) -> None:
    if args.name != "sandbox":
        raise ValueError(f"the {args.name} sample does not take --connect; the sandbox does")
    for name in ("seed", "path"):
        if name in given:
            raise ValueError(f"{_FLAGS[name]} cannot be used with --connect, since the server has the world")
    given["password"] = read_password(args)
    if args.player is not None:
        given["name"] = args.player

    def build(base: Any) -> Any:
        from voxelecs.samples.sandbox import join

        return join(base, args.connect, **given).world

    present(args.name, args, build)
