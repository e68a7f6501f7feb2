"""Fly over four kilometres of terrain: full detail nearby, and rings of coarser tiles to the horizon."""

from __future__ import annotations

from direct.showbase.ShowBase import ShowBase

from voxelecs import FlyCamera, Overlay, VoxelWorld


def build(
    base: ShowBase, seed: int | None = 7, view_distance: int = 256, path: str | None = None
) -> VoxelWorld:
    world = VoxelWorld(seed=seed, path=path, view_distance=view_distance, far_distance=4096)
    world.attach(base, floating_origin=2048)
    base.camera.set_pos(0, -120, 190)
    base.camera.set_hpr(0, -9, 0)
    base.camLens.set_fov(75)
    FlyCamera(base, speed=60)
    Overlay(world, base)
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
