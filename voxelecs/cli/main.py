"""Parses the command line, and turns failures into one line and an exit code."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import importlib.util
import io
import logging
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from voxelecs.cli.terminal import printable
from voxelecs.errors import VoxelError

SUBCOMMANDS = ("run", "list", "serve", "view", "convert", "map", "info")
DEFAULT = ("run", "sandbox")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"voxelecs: {printable(record.message)}"


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: Any) -> None:
        from importlib.metadata import version  # slow to import

        print(f"voxelecs {version('voxelecs')}")
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit code: 0, 1 for a failure, or 130 after Ctrl-C.

    Raises:
        SystemExit: After ``--help`` or ``--version``, and with code 2 for a malformed command line.
    """
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words = [*DEFAULT, *words]
    args = _parser(words[0]).parse_args(words)

    logger = logging.getLogger("voxelecs")
    handler, level = logging.StreamHandler(), logger.level
    handler.setFormatter(_Formatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with _escaping(sys.stdout):  # Python does the same for stderr
            return args.run(args) or 0
    except (ValueError, OSError, VoxelError) as error:
        print(f"voxelecs: error: {_one_line(error)}", file=sys.stderr)
        return 1
    except ImportError as error:
        if not (error.name or "").startswith(("ssl", "websockets")):  # the transport says what it needs
            raise
        print(f"voxelecs: error: {_one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextlib.contextmanager
def _escaping(stream: object) -> Iterator[None]:
    """Has a stream write what its encoding lacks, as in a path or a block's name, as backslash escapes."""
    if not isinstance(stream, io.TextIOWrapper):
        yield
        return
    errors = stream.errors
    stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        stream.reconfigure(errors=errors)


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(prog="voxelecs", description="Voxel worlds for Panda3D. Alone, it runs the sandbox.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [chosen] if chosen in SUBCOMMANDS else SUBCOMMANDS:  # the others' imports cost time
        if importlib.util.find_spec(f"voxelecs.cli.{name}") is None:
            continue
        module = importlib.import_module(f"voxelecs.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(" ".join(str(error).split())) or type(error).__name__
