"""A round world, from orbit down to the ground.

Fly with W, A, S and D, and drag to look. Enter lands, and takes off again.
"""

from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import LQuaternion, LVector3, look_at

from voxelecs import FlyCamera, Overlay, Planet, VoxelWorld

RADIUS = 400
ORBIT = LVector3(0.35, -1.75, 1.5) * RADIUS
FLIGHT_SECONDS = 10


def build(
    base: ShowBase, seed: int | None = 3, view_distance: int = 192, path: str | None = None
) -> VoxelWorld:
    world = VoxelWorld(Planet(RADIUS), seed=seed, path=path, view_distance=view_distance, far_distance=2048)
    world.attach(base)
    FlyCamera(base, speed=60)
    Overlay(world, base)
    base.camera.set_pos(ORBIT)
    base.camera.look_at(0, 0, 0)
    in_orbit = base.camera.get_hpr()

    def fly(task: Any, start: tuple[Any, Any], end: tuple[Any, Any]) -> Any:
        time = min(task.time / FLIGHT_SECONDS, 1)
        share = time * time * (3 - 2 * time)
        base.camera.set_pos_hpr(*(a + (b - a) * share for a, b in zip(start, end, strict=True)))
        return task.cont if time < 1 else task.done

    def land_or_leave() -> None:
        start = base.camera.get_pos(), base.camera.get_hpr()
        if start[0].length() > 1.3 * RADIUS:
            feet, turn = LVector3(*world.spawn_point()), LQuaternion()
            up = feet.normalized()
            look_at(turn, up.cross(LVector3.right()) - up * 0.3, up)
            end = feet + up * 14, turn.get_hpr()
        else:
            end = ORBIT, in_orbit
        base.task_mgr.remove("flight")
        base.task_mgr.add(lambda task: fly(task, start, end), "flight")

    base.accept("enter", land_or_leave)
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
