"""Panda3D's `build_apps` command, with what a game of voxelecs needs."""

from __future__ import annotations

import ctypes
import importlib
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

from direct.dist import commands

from voxelecs.jit import bundle
from voxelecs.shipping.contents import IMAGE_CODECS, UNUSED_MODULES, library_modules, panda3d_plugins
from voxelecs.shipping.precompile import precompile

_THIS_PLATFORM = sysconfig.get_platform().replace("-", "_").replace(".", "_")
# What compiled modules import, and what Python imports by name.
_HIDDEN_MODULES = [*IMAGE_CODECS, "numpy._core._exceptions", "numpy._core._dtype_ctypes", "PIL.*"]
_PACKAGE_DATA: dict[str, Any] = {
    "voxelecs": [("voxelecs/rendering/shaded/glsl/*", "voxelecs/rendering/shaded/glsl", ())],
    "panda3d": [("panda3d/models/**", "models", ())],
    "llvmlite": [("llvmlite/binding/*llvmlite.*", "", ("PKG_DATA_MAKE_EXECUTABLE",))],
}
# Panda3D gives the main script no `__file__`, by which a game finds its assets. And llvmlite finds its
# library with `importlib.resources`, which Panda3D's importer does not support.
_START_UP = """
sys.modules["__main__"].__file__ = sys.executable

class _BesideTheExecutable:
    def files(self):
        import pathlib
        return pathlib.Path(sys.executable).parent

FrozenImporter.get_resource_reader = {"llvmlite.binding": _BesideTheExecutable()}.get
"""


class BuildApps(commands.build_apps):
    """Give it to `setup` as `cmdclass={"build_apps": BuildApps}`. It takes the options of Panda3D's command.

    By default it builds for this platform alone, since kernels can be compiled only for the platform that
    builds them, and it takes no wheels from Panda3D's own server.
    """

    def initialize_options(self) -> None:
        super().initialize_options()
        self.platforms = [_THIS_PLATFORM]
        self.use_optimized_wheels = False
        self.pypi_extra_indexes = []
        self.exclude_dependencies.append("libsqlite3.so")  # `_add_sqlite` supplies it

    def finalize_options(self) -> None:
        super().finalize_options()
        self._games = [Path(script) for script in (self.gui_apps | self.console_apps).values()]
        self.plugins = self.plugins or panda3d_plugins(self._games)
        self.include_modules["*"] = [*self.include_modules.get("*", ()), *_HIDDEN_MODULES, *library_modules()]
        required = Path(self.requirements_path).read_text("utf-8").lower()
        unused = [name for name in UNUSED_MODULES if name.lower() not in required]
        self.exclude_modules["*"] = [*self.exclude_modules.get("*", ()), *unused]
        self.package_data_dirs = {**_PACKAGE_DATA, **self.package_data_dirs}

    def download_wheels(self, platform: str) -> list[str]:
        """For this platform, pip can also build a requirement, and knows best which wheels fit."""
        if platform != _THIS_PLATFORM:
            return super().download_wheels(platform)
        shutil.rmtree(self._wheels, ignore_errors=True)
        subprocess.check_call(
            [sys.executable, "-m", "pip", "wheel", "-w", self._wheels, "-r", self.requirements_path]
        )
        return [str(wheel) for wheel in sorted(self._wheels.glob("*.whl"))]

    def build_runtimes(self, platform: str, use_wheels: bool) -> None:
        with mock.patch.object(commands, "SITE_PY", commands.SITE_PY + _START_UP):
            super().build_runtimes(platform, use_wheels)
        if platform != _THIS_PLATFORM:
            self.warn(f"the game for {platform} has no kernels, and will compile them at its first start")
            return
        if sys.platform == "linux":
            self._add_sqlite(Path(self.build_base, platform))
            if any(self._wheels.glob("websockets-*.whl")):
                self._add_openssl(Path(self.build_base, platform))
        # The kernels must come from the wheels' code, which need not be what is installed here.
        packages = Path(self.build_base, "__whl_cache__", "unpacked").resolve()
        for old in list(packages.rglob("*")):
            if old.is_file() and old.suffix != ".nbc":  # the compiled kernels stay, for the next build
                old.unlink()
        for wheel in self._wheels.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(packages)
        folder = Path(self.build_base, platform, "voxelecs", bundle.FOLDER)
        precompile(folder, self._games, 2 if self.strip_docstrings else 1, packages)

    def _add_sqlite(self, folder: Path) -> None:
        """Panda3D's `sqlite3` module links to `libsqlite3.so`, a name that only developers' machines have."""
        ctypes.CDLL("libsqlite3.so.0")
        shutil.copyfile(_loaded_libraries(r"libsqlite3\.so\.0")[0], folder / "libsqlite3.so")

    def _add_openssl(self, folder: Path) -> None:
        """Panda3D's `ssl` module needs a newer OpenSSL than many systems have, so this Python's replaces it.

        The websockets library imports `ssl` even for a connection without TLS.
        """
        for name in ("_ssl", "_hashlib"):
            if (path := getattr(importlib.import_module(name), "__file__", None)) is None:
                self.warn(f"{name} is built into this Python, so multiplayer will need the player's OpenSSL")
                return
            shutil.copyfile(path, folder / f"{name}.so")
        for path in _loaded_libraries(r"lib(?:ssl|crypto)\.so"):
            shutil.copyfile(path, folder / Path(path).name)

    @property
    def _wheels(self) -> Path:
        return Path(self.build_base, "__whl_cache__", _THIS_PLATFORM)


def _loaded_libraries(pattern: str) -> list[str]:
    """On Linux, the paths of this process's shared libraries whose names start with a regular expression."""
    return sorted(set(re.findall(rf"/.*/{pattern}.*", Path("/proc/self/maps").read_text())))
