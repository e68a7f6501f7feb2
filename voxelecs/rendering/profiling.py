"""Shows the voxel systems in PStats."""

from panda3d.core import PStatCollector


class Profiled:
    """Times a `with` block under App:Voxels. It costs under a microsecond while PStats is not connected."""

    def __init__(self, system: str) -> None:
        self._collector = PStatCollector(f"App:Voxels:{system}")

    def __enter__(self) -> None:
        self._collector.start()

    def __exit__(self, *exception: object) -> None:
        self._collector.stop()
