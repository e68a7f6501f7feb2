"""Makes the public names of `voxelecs` import on first use.

They are listed once, as imports under `TYPE_CHECKING`. This reads them from the package's bytecode, which a
frozen game has too.
"""

from __future__ import annotations

import dis
import functools
import sys
from typing import Any

import lazy_loader


@functools.cache
def public_names() -> dict[str, str]:
    """The module that each public name is imported from."""
    spec: Any = sys.modules["voxelecs"].__spec__
    names, module, name = {}, "", ""
    for step in dis.get_instructions(spec.loader.get_code("voxelecs")):
        if step.opname == "IMPORT_NAME":
            module = step.argval
        elif step.opname == "IMPORT_FROM":
            name = step.argval
        elif step.opname == "STORE_NAME" and step.argval == name and module.startswith("voxelecs"):
            names[name] = module
    return names


def attach() -> Any:
    """The package's `__getattr__`, `__dir__` and `__all__`."""
    by_module: dict[str, list[str]] = {}
    for name, module in public_names().items():
        by_module.setdefault(module.partition(".")[2], []).append(name)
    return lazy_loader.attach("voxelecs", by_module.pop(""), by_module)
