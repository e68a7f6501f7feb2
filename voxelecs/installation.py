"""Where the library's files are, from source or in a frozen game."""

import sys
from pathlib import Path


def is_frozen() -> bool:
    """Whether this is an executable that holds Python and the game, with no source files."""
    return hasattr(sys, "frozen")


def package_folder() -> Path:
    """The `voxelecs` folder, which holds the shaders."""
    if is_frozen():  # PyInstaller names a folder. In build_apps, a module's `__file__` is made up.
        return Path(getattr(sys, "_MEIPASS", Path(sys.executable).parent), "voxelecs")
    return Path(__file__).parent
