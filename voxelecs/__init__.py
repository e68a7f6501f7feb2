"""An endless, editable voxel world for Panda3D games.

The public names are those of `__init__.pyi`. Each is imported on first use, so a program that needs only the
pool never loads numba, and a server never loads Panda3D.
"""

import lazy_loader

from voxelecs.jit import sources as _sources  # noqa: F401  (it must see the files before any is imported)

__version__ = "1.0.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
