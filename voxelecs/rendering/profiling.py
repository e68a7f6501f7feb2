"""Shows the voxel systems in PStats."""

from __future__ import annotations

from panda3d.core import PStatCollector


def collector(system: str) -> PStatCollector:
    """A timer under App:Voxels. It costs a tenth of a microsecond while PStats is not connected."""
    return PStatCollector(f"App:Voxels:{system}")
