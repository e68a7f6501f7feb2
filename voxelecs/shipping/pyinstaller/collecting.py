"""Adds the shaders, the compiled kernels and Panda3D's own files to a PyInstaller build."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from PyInstaller.config import CONF
from PyInstaller.depend import dylib
from PyInstaller.log import logger
from PyInstaller.utils import hooks

from voxelecs.jit import bundle
from voxelecs.shipping.contents import IMAGE_CODECS, library_modules, panda3d_plugins
from voxelecs.shipping.precompile import precompile


def hook(api: Any) -> None:
    games = [Path(script) for script in api.analysis.inputs]
    plugins = panda3d_plugins(games, [name for name, _, _ in api.analysis.datas])
    api.add_imports(*IMAGE_CODECS, *library_modules())
    api.add_binaries(hooks.collect_dynamic_libs("panda3d", search_patterns=[f"lib{p}.*" for p in plugins]))
    api.add_datas(hooks.collect_data_files("panda3d", includes=["etc", "models"]))
    api.add_datas(hooks.collect_data_files("voxelecs", includes=["rendering/shaded/glsl"]))
    api.add_datas([(str(_compiled_kernels(games, api.analysis.optimize)), f"voxelecs/{bundle.FOLDER}")])
    dylib.exclude_list = _AlsoSystemLibraries(dylib.exclude_list)


def _compiled_kernels(games: list[Path], optimize: int) -> Path:
    folder = Path(CONF["workpath"], "voxelecs-kernels")
    shutil.rmtree(folder, ignore_errors=True)
    logger.info("Compiling kernels for %s. The first build takes minutes.", bundle.portable_level().name)
    precompile(folder, games, optimize)
    return folder


class _AlsoSystemLibraries:
    """Leaves out Linux libraries that a player's graphics driver shares. It may not load with older ones."""

    def __init__(self, excluded: Any) -> None:
        self._excluded = excluded

    def check_library(self, path: str) -> bool:
        is_shared = Path(path).name.startswith(("libstdc++.so", "libgcc_s.so", "libX11.so"))
        return is_shared or bool(self._excluded.check_library(path))
