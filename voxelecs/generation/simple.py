"""`Empty` and `Flat`, which need no compiling."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.bound import MIXED, NO_CEILING, BoundGenerator
from voxelecs.generation.generator import BuiltIn, checked_block, resolve_block


class Empty(BuiltIn):
    """Nothing but air."""

    def __init__(self, *, version: int | None = None) -> None:
        super().__init__(version, sky_top=256)

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        return _BoundFlat(-NO_CEILING, 0)

    def _parameters(self) -> dict[str, Any]:
        return {}


class Flat(BuiltIn):
    """`block` wherever `z < height`, and air above.

    Raises:
        TypeError, ValueError: If `height` is no coordinate, or `block` neither a name nor an id.
    """

    def __init__(self, height: int = 0, block: str | int = "stone", *, version: int | None = None) -> None:
        self.height = checks.coordinate(height, "height")
        self.block = checked_block(block, "block")
        super().__init__(version, sky_top=min(max(self.height, 0) + 256, checks.COORDINATE_LIMIT))

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        return _BoundFlat(self.height, resolve_block(blocks, self.block, "block"))

    def _parameters(self) -> dict[str, Any]:
        return {"height": self.height, "block": self.block}


class _BoundFlat(BoundGenerator):
    def __init__(self, height: int, block: int) -> None:
        self.ceiling = height if block else -NO_CEILING
        self._block = block

    def spawn_hint(self, x: int, y: int) -> tuple[int, int, int] | None:
        return (x, y, self.ceiling) if self._block else None

    def _fill(self, out: NDArray[np.uint16], x: int, y: int, z: int, step: int) -> None:
        out[:] = np.where(z + step * np.arange(out.shape[2]) < self.ceiling, self._block, 0).astype(np.uint16)

    def _survey(self, origins: NDArray[np.int64], extent: int, step: int) -> NDArray[np.int32]:
        result = super()._survey(origins, extent, step)
        result[(result == MIXED) & (origins[:, 2] + extent - step < self.ceiling)] = self._block
        return result
