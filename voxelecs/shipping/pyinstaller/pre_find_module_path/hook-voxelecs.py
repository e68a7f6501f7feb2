"""Shows PyInstaller an editable install, which it cannot find on `sys.path`."""

from pathlib import Path
from typing import Any

import voxelecs.systems


def pre_find_module_path(api: Any) -> None:
    api.search_dirs = [str(Path(voxelecs.__file__).parents[1])]
    # In a checkout, `systems`, `components` and `samples` lie beside the package, which may lack the links.
    api.module_graph.append_package_path("voxelecs", str(Path(voxelecs.systems.__file__).parents[1]))
