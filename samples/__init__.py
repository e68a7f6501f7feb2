"""Small games, one idea each. ``voxelecs run NAME`` plays one.

A sample is a module whose docstring's first line says its idea, and whose ``build(base, seed,
view_distance, path)`` sets the game up on a ShowBase and returns the world.
"""

import ast
import pkgutil
from pathlib import Path

if __name__ != "voxelecs.samples":
    # Imported under two names, components stop matching in esper and numba's cache is poisoned.
    raise ImportError("import this package as voxelecs.samples")


def names() -> list[str]:
    """The names of the samples, in alphabetical order."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def catalogue() -> dict[str, str]:
    """Each sample's name and its idea. No sample is imported."""
    return {name: _idea(Path(__file__).parent / name) for name in names()}


def _idea(stem: Path) -> str:
    source = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    return (ast.get_docstring(ast.parse(source.read_bytes())) or "").partition("\n")[0]
