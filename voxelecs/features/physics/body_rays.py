"""The arguments of rays that may hit bodies, and the merging of their hits with those of blocks."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.checks import Point
from voxelecs.features.physics.body_search import BodySearch
from voxelecs.features.physics.kernels.body_index import Integers
from voxelecs.features.physics.kernels.body_rays import ALL, SOLID, TANGIBLE
from voxelecs.features.physics.kernels.body_rows import Rows
from voxelecs.features.physics.results import BodyHit, Hits

BodyChoice = bool | Literal["all", "solid"]
Skipped = int | Iterable[int] | None

_NAMED = {"all": ALL, "solid": SOLID}


def body_choice(bodies: Any, skip: Any) -> int | None:
    """What `cast_at_bodies` calls a choice of bodies, or None if rays are to pass through them all."""
    if isinstance(bodies, str):
        if bodies not in _NAMED:
            raise ValueError(f'bodies must be True, False, "all" or "solid", not {bodies!r}')
        return _NAMED[bodies]
    if checks.flag(bodies, "bodies"):
        return TANGIBLE
    if skip is not None:
        raise ValueError("skip names bodies to pass through, so it needs bodies=True")
    return None


def cast_one(
    search: BodySearch, which: int, skip: Skipped, start: Point, way: Point, reach: float
) -> BodyHit | None:
    points, distances = np.array([start]), np.array([reach])
    normals, entities = search.cast(which, _entities(skip)[None], points, np.array([way]), distances)
    if not (entity := entities.item(0)):
        return None
    return BodyHit(entity, tuple(points[0].tolist()), tuple(normals[0].tolist()), distances.item(0))


def cast_many(
    search: BodySearch,
    which: int,
    skip: Any,
    blocks: Hits,
    points: Rows,
    ways: Rows,
    reach: NDArray[np.float64],
) -> Hits:
    """The hits on `blocks`, with those on bodies wherever they are no farther. It takes over the arrays."""
    skipped = _entities(skip)
    if skip is not None and len(skipped) not in (1, len(points)):
        raise ValueError(
            f"skip must be one entity, or one for each of the {len(points)} rays, not {len(skipped)}"
        )
    skipped = np.resize(skipped, (len(points), int(skip is not None)))
    distances = np.minimum(reach, blocks.distances)
    normals, entities = search.cast(which, skipped, points, ways, distances)
    rays = entities.nonzero()[0]
    blocks.voxels[rays], blocks.blocks[rays] = 0, 0
    blocks.normals[rays], blocks.points[rays], blocks.distances[rays] = (
        normals[rays],
        points[rays],
        distances[rays],
    )
    if blocks.steps is not None:
        blocks.steps[rays] = normals[rays]
    return dataclasses.replace(blocks, entities=entities)


def _entities(skip: Any) -> Integers:
    if isinstance(skip, np.ndarray) and skip.dtype.kind in "iu" and skip.ndim <= 1:
        return np.array(skip, np.int64, ndmin=1)
    listed = () if skip is None else skip if isinstance(skip, Iterable) else (skip,)
    return np.array([checks.integer(entity, "skip", 0, 2**62) for entity in listed], np.int64)
