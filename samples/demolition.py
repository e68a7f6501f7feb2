"""Blow up a building and watch it fall: explosions, islands, and pieces that become voxels again.

The charges under the tower go off by themselves. X sets off another under the mouse, and R rebuilds.
Fly with W, A, S and D, and drag to look.
"""

import math

from direct.showbase.ShowBase import ShowBase
from direct.task.Task import Task
from panda3d.bullet import BulletWorld

from voxelecs import Debris, Flat, FlyCamera, Overlay, VoxelWorld

SITE = (-48, -48, -12), (48, 48, 56)  # where to look for islands; its lowest layer is ground that holds
PILLARS = ((-5, -5), (-5, 4), (4, -5), (4, 4))
Charge = tuple[tuple[float, float, float], float]  # a centre and a radius
# By the second at which they go off. The stumps that stay on the left make the tower tip to the right.
CHARGES: dict[float, list[Charge]] = {
    1.0: [((4.5, y, 2.5), 7) for y in (-4.5, 4.5)],
    1.5: [((x + 0.5, y + 0.5, z), 2) for x, y in PILLARS for z in (4.5, 19.5, 33.5)],
}


def build_tower(world: VoxelWorld) -> None:
    with world.batch(undoable=False):
        world.edit.box(*SITE, "air")
        world[-48:48, -48:48, -12:-1], world[-48:48, -48:48, -1] = "dirt", "grass"
        world[-9:9, -9:9, -1] = "cobblestone"
        for x, y in PILLARS:
            world[x, y, 0:35] = "log"
        for z in (7, 12, 21, 26):
            world[-5:5, -5:5, z : z + 6] = "sandstone"
            world[-5:5, -5:5, z + 1 : z + 5] = "brick"
            world[-3:3, -5:5, z + 2 : z + 4] = world[-5:5, -3:3, z + 2 : z + 4] = "glass"
            world[-4:4, -4:4, z + 1 : z + 5] = "air"
            world[0, 0, z + 1] = "lamp"
        world[-6:6, -6:6, 35], world[-6:6, -6:6, 36] = "planks", "fence"
        world[-5:5, -5:5, 36] = "air"
        world[-2:2, -2:2, 36], world[-2:2, -2:2, 37] = "grass", "flower_red"
        world[-14:-12, -10:10, 0:5] = "bunker"


def build(
    base: ShowBase, seed: int | None = 0, view_distance: int = 160, path: str | None = None
) -> VoxelWorld:
    world = VoxelWorld(Flat(block="grass"), seed=seed, chunk_size=32, view_distance=view_distance, path=path)
    world.blocks.add("bunker", texture=world.blocks.image("stone"), color="#8fa0b0", resistance=math.inf)
    world.blocks.ensure("fence")
    world.attach(base, shadows=True)
    physics = BulletWorld()
    physics.set_gravity((0, 0, -20))
    debris = Debris(world.attach_bullet(physics), solidify_after=2)
    world.edit.explode((0, 0, 0), 0)  # compiles now, and not at the first blast
    world.query.warm_up("raycast")  # for `pick`
    burned = 0.0  # seconds since the fuses were lit
    fuses: list[float] = []  # the keys of `CHARGES` that have yet to go off

    def blast(charges: list[Charge]) -> None:
        for center, radius in charges:
            world.edit.explode(center, radius, power=4 * radius)
        debris.detach_all(world.query.islands(*SITE))
        for center, radius in charges:
            debris.push(center, 3 * radius, 2 * radius)

    def blast_at_mouse() -> None:
        if hit := world.pick():
            blast([(hit.point, 6)])

    def rebuild() -> None:
        nonlocal burned, fuses
        for piece in debris.pieces:
            debris.remove(piece)
        build_tower(world)
        burned, fuses = 0.0, sorted(CHARGES)

    def step(task: Task) -> int:
        nonlocal burned
        if world.closed:
            return Task.DS_done
        if site.done():  # the fuses wait until the tower can be seen, however long it takes to load
            burned += min(base.clock.dt, 0.1)
        if fuses and burned >= fuses[0]:
            blast(CHARGES[fuses.pop(0)])
        physics.do_physics(base.clock.dt, 4)
        return Task.DS_cont

    if "built" not in world.notes:  # a loaded save has its ruins, and the pieces that were falling
        world.notes["built"] = True
        rebuild()
    site = world.ready(*SITE)
    base.task_mgr.add(step, "physics")  # before the world's own task, which moves the pieces' nodes
    base.accept("x", blast_at_mouse)
    base.accept("r", rebuild)

    Overlay(world, base)
    FlyCamera(base, speed=25)
    base.camera.set_pos(-2, -46, 19)
    base.camera.look_at(10, 0, 17)
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
