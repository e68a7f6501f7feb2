"""Where the library's files are, from source or in a frozen game."""

import sys
from pathlib import Path


def is_frozen() -> bool:
    """Whether this is an executable that holds Python and the game, with no source files."""
    return hasattr(sys, "frozen")


def package_folder() -> Path:
    """The `voxelecs` folder, which holds the shaders."""
    here = Path(__file__)
    # Panda3D's build_apps gives every module the path of the executable.
    return here.parent if here != Path(sys.executable) else here.parent / "voxelecs"
