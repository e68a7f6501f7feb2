"""`world.pick`: a raycast from a camera that sees only what is drawn."""

from __future__ import annotations

from typing import Any

from voxelecs import BodyHit, Hit, ScenePresenter, VoxelWorld, checks
from voxelecs.rendering.screen_rays import Ray, ScreenPoint, screen_ray

MAX_DISTANCE = 2**20  # that of a raycast
_BELOW_CUT = 1e-5  # voxels; a ray that starts this far below the cut starts in the layer under it


def pick(
    world: VoxelWorld, base: Any, point: Any, camera: Any, max_distance: float | None, filters: dict[str, Any]
) -> Hit | BodyHit | None:
    """See `VoxelWorld.pick`."""
    reach = (
        MAX_DISTANCE if max_distance is None else checks.number(max_distance, "max_distance", 0, MAX_DISTANCE)
    )
    ray = screen_ray(base, world.resource(ScenePresenter).frame, _checked_point(point), camera)
    if ray is None:
        return _miss(world, filters)
    ray = ray._replace(length=min(ray.length, reach))
    if world.cut_away is None:
        hit: Hit | BodyHit | None = world.raycast(*ray, **filters)
        return hit
    return _cast_below(world, ray, world.cut_away, filters)


def _cast_below(world: VoxelWorld, ray: Ray, height: int, filters: dict[str, Any]) -> Hit | BodyHit | None:
    """A raycast that passes through everything from `height` up, and meets the caps."""
    (x, y, z), (dx, dy, dz), length = ray
    hit: Hit | BodyHit | None
    if z < height:
        hit = world.raycast(
            ray.origin, ray.direction, min(length, (height - z) / dz) if dz > 0 else length, **filters
        )
        return hit if isinstance(hit, BodyHit) or (hit is not None and hit.voxel[2] < height) else None
    if dz >= 0 or (skipped := (height - z) / dz) > length:
        return _miss(world, filters)
    x, y = x + skipped * dx, y + skipped * dy
    hit = world.raycast((x, y, height - _BELOW_CUT), ray.direction, length - skipped, **filters)
    if hit is None:
        return None
    if not any(hit.normal):
        hit = hit._replace(normal=(0, 0, 1), point=(x, y, float(height)))
        if isinstance(hit, Hit):
            hit = hit._replace(adjacent=(*hit.voxel[:2], height))
    return hit._replace(distance=hit.distance + skipped)


def _miss(world: VoxelWorld, filters: dict[str, Any]) -> Hit | None:
    """None. A wrong filter raises even so, and not only once the mouse is over the world."""
    if filters:
        world.raycast((0, 0, 0), (0, 0, 1), 0, **filters)
    return None


def _checked_point(point: Any) -> ScreenPoint | None:
    if point is None:
        return None
    try:
        x, y = point
    except (TypeError, ValueError):
        raise TypeError(f"point must be two numbers (x, y), each from -1 to 1, not {point!r}") from None
    return checks.number(x, "point"), checks.number(y, "point")
