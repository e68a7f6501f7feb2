"""Reads a server's password. No flag takes the text itself, since other users can see a command line."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

_VARIABLE = "VOXELECS_PASSWORD"
_LONGEST = 1024  # what a login may carry


def add_password_argument(parser: argparse.ArgumentParser) -> None:
    """Adds the flag that `read_password` reads."""
    parser.add_argument(
        "--password-file", type=Path, metavar="FILE", help=f"holds the password; by default ${_VARIABLE} does"
    )


def read_password(args: argparse.Namespace) -> str:
    """The first line of the file, or else the environment variable. It is empty if there is neither.

    Raises:
        ValueError: It is not one that a client can send. An empty one is refused, as a likely mistake.
        OSError: The file cannot be read.
    """
    if args.password_file is not None:
        with open(source := args.password_file, encoding="utf-8-sig", errors="surrogateescape") as file:
            password = file.readline(_LONGEST + 1).removesuffix("\n")
    elif _VARIABLE in os.environ:
        source, password = _VARIABLE, os.environ[_VARIABLE]
    else:
        return ""
    if not (1 <= len(password) <= _LONGEST and password.isprintable()):
        raise ValueError(f"the password in {source} must be 1 to {_LONGEST:,} printable characters")
    return password
