"""Small games, one idea each. ``voxelecs run NAME`` plays one.

A sample is a module whose docstring's first line says its idea, and whose ``build(base, seed,
view_distance, path)`` sets the game up on a ShowBase and returns the world.
"""

import dis
import itertools
import pkgutil
from importlib.util import find_spec
from typing import Any

if __name__ != "voxelecs.samples":
    # Imported under two names, components stop matching in esper and numba's cache is poisoned.
    raise ImportError("import this package as voxelecs.samples")


def names() -> list[str]:
    """The names of the samples, in alphabetical order."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def catalogue() -> dict[str, str]:
    """Each sample's name and its idea. No sample is imported."""
    return {name: _idea(f"{__name__}.{name}") for name in names()}


def _idea(module: str) -> str:
    """The first line of a docstring, from the module's bytecode: a frozen program has no source."""
    spec: Any = find_spec(module)
    steps = itertools.pairwise(dis.get_instructions(spec.loader.get_code(module)))
    return next((str(load.argval) for load, store in steps if store.argval == "__doc__"), "").split("\n")[0]
