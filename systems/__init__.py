"""The systems of voxelecs: one `esper.Processor` a file. `order.py` says when each runs.

This folder installs as `voxelecs.systems`. A world adds the six below and `SaveSystem`, in
`world/lifetime.py`. A feature adds its own with `Resource.require_system`.
"""

if __name__ != "voxelecs.systems":
    # Imported under two names, components stop matching in esper and numba's cache is poisoned.
    raise ImportError("import this package as voxelecs.systems")

from voxelecs.systems.dirty import DirtySystem
from voxelecs.systems.generate import GenerateSystem
from voxelecs.systems.mesh import MeshSystem
from voxelecs.systems.order import Stage
from voxelecs.systems.schedule import ScheduleSystem
from voxelecs.systems.swap import SwapSystem
from voxelecs.systems.upload import UploadSystem

__all__ = [
    "DirtySystem",
    "GenerateSystem",
    "MeshSystem",
    "ScheduleSystem",
    "Stage",
    "SwapSystem",
    "UploadSystem",
]
