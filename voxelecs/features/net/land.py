"""Describes a server's world to its clients, and says which of its chunks a client may ask for."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from voxelecs import Blocks, Generator, VoxelWorld
from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.features.net.messages import Land, Viewpoint
from voxelecs.features.net.wire import ProtocolError
from voxelecs.generation.bound import BoundGenerator

# Chunks beyond a viewer's distance that a client may need: for the margin in which it keeps chunks, for the
# pairs that far tiles divide into, and for the neighbours that a mesh reads.
_MARGIN = 4
_MAX_IDENTITY = 2**20


def describe(world: VoxelWorld, secret: bool) -> Land:
    generator, radius = world.generator, getattr(world.generator, "radius", None)
    identity, seed = json.dumps(generator.identity()), hex(world.seed)
    # A game's subclass of a built-in generator has that one's identity, and may make other voxels.
    is_subclass = generator.name.startswith("voxelecs.") and not type(generator).__module__.startswith(
        "voxelecs."
    )
    is_told = not (secret or is_subclass) and len(identity) <= _MAX_IDENTITY and len(seed) <= 1024
    return Land(
        cast("Literal[16, 32, 64]", world.chunk_size),
        world.bounds,
        generator.sky_top,
        generator.radial,
        float(radius) if isinstance(radius, int | float) else None,
        identity if is_told else None,
        seed if is_told else None,
    )


def open_world(land: Land, blocks: Blocks, own: Generator | None, options: dict[str, Any]) -> VoxelWorld:
    """A client's world. Its generator is `NoGenerator` unless it has the server's."""
    try:
        generator, seed = _shared_generator(land, own), int(land.seed or "0", 16)
        if generator is not None:
            generator.bound_to(blocks, seed)  # it may name blocks that there are not
    except (TypeError, ValueError, AttributeError, RecursionError, OverflowError) as error:
        raise ProtocolError(f"the server's generator is described wrongly: {error}") from None
    lo, hi = land.bounds or ((0, 0, 0), (1, 1, 1))
    if not all(low < high <= COORDINATE_LIMIT for low, high in zip(lo, hi, strict=True)):
        raise ProtocolError(f"the server's bounds {land.bounds} are empty or out of range")
    if generator is None:
        generator, seed = NoGenerator(land), 0
        options = {**options, "far_distance": 0}
    return VoxelWorld(
        generator, seed=seed, blocks=blocks, chunk_size=land.chunk_size, bounds=land.bounds, **options
    )


def _shared_generator(land: Land, own: Generator | None) -> Generator | None:
    if land.generator is None or land.seed is None:
        return None
    identity = json.loads(land.generator)
    if own is not None and json.loads(json.dumps(own.identity())) == identity:
        return own
    try:
        return Generator.from_identity(identity)
    except ValueError:  # a later release's version of it
        return None


class NoGenerator(Generator):
    """Stands for the server's generator in a client that lacks it. It has its sky, and makes only air."""

    def __init__(self, land: Land) -> None:
        super().__init__(lambda out, region: None, name="the server's generator", sky_top=land.sky_top)
        self.radial, self.radius = land.radial, land.radius

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        bound = super()._make_bound(blocks, seed)
        bound.radial = self.radial
        return bound


def in_range(land: Land, viewers: Sequence[Viewpoint], coords: Sequence[Voxel]) -> NDArray[np.bool_]:
    """Whether a client may ask for each chunk: it is near a viewer, or may cast shade on one that is."""
    size, chunks = land.chunk_size, np.array(coords, np.int64).reshape(-1, 3)
    top, allowed = land.sky_top // size + 1, np.zeros(len(chunks), np.bool_)
    for position, distance in viewers:
        offsets = chunks - [int(part // size) for part in position]
        beyond = np.abs(offsets) > -(-distance // size) + _MARGIN
        if land.radial:
            allowed |= (beyond.sum(1) <= 1) & ~(beyond & (np.abs(chunks) > top)).any(1)
        else:
            beyond[:, 2] &= (offsets[:, 2] < 0) | (chunks[:, 2] > top)
            allowed |= ~beyond.any(1)
    return allowed
