"""What a frozen game needs and no import statement shows, and what it can do without."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Iterable
from pathlib import Path

import voxelecs

# imagecodecs imports its sixty codecs by name. These read PNG, and TIFF as heightmaps are compressed.
IMAGE_CODECS = [
    f"imagecodecs._{name}"
    for name in ("shared", "shared_cython", "png", "imcd", "deflate", "zlib", "zstd", "lzma", "lerc")
]
# What the libraries import only for tests, notebooks, plots and formats that voxelecs does not read.
UNUSED_MODULES = ["IPython", "matplotlib", "pandas", "pytest", "scipy", "tkinter", "zarr"]

# Panda3D's plug-ins for OpenGL, for drawing without it, for WAV and Ogg sound and for `.egg` models.
_PLUGINS = ["pandagl", "p3headlessgl", "p3tinydisplay", "p3openal_audio", "pandaegg", "p3ptloader"]
# Those of over 10 MB, with the files that need them.
_LARGE_PLUGINS = {
    "p3ffmpeg": {".aac", ".avi", ".flac", ".m4a", ".mkv", ".mov", ".mp3", ".mp4", ".mpg", ".ogv", ".webm"},
    "p3assimp": {".3ds", ".blend", ".dae", ".fbx", ".glb", ".gltf", ".md2", ".md3", ".obj", ".ply", ".stl"},
}


def library_modules() -> list[str]:
    """The modules of voxelecs that a game can use. It imports some of them by name."""
    programs = "voxelecs.__main__", "voxelecs.cli", "voxelecs.samples", "voxelecs.shipping"
    found = pkgutil.walk_packages(voxelecs.__path__, "voxelecs.")
    return [module.name for module in found if not module.name.startswith(programs)]


def panda3d_plugins(games: Iterable[Path], other_files: Iterable[str] = ()) -> list[str]:
    """The plug-ins for some games' scripts, judging by the files under their folders and some others."""
    suffixes = {Path(name).suffix.lower() for name in other_files}
    for game in games:
        for _, folders, files in os.walk(game.resolve().parent):
            if "pyvenv.cfg" in files:
                folders.clear()
            folders[:] = [name for name in folders if name[0] != "." and name not in ("build", "dist")]
            suffixes.update(Path(name).suffix.lower() for name in files)
    return _PLUGINS + [plugin for plugin, needed_by in _LARGE_PLUGINS.items() if needed_by & suffixes]
