"""What drawing costs the main thread, apart from the frame itself."""

from __future__ import annotations

import builtins
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row, measure
from voxelecs.blocks.registry import Blocks
from voxelecs.cli.windows import open_base
from voxelecs.meshing.voxels import mesh_voxels
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.scene import Scene


def rows(quick: bool) -> Iterator[Row]:
    base = getattr(builtins, "base", None) or open_base((320, 180), onscreen=False)
    blocks, repeats = Blocks.default(), 3 if quick else 9

    def microseconds(name: str, work: object, calls: int) -> Row:
        return Row(name, [1e6 * seconds for seconds in measure(work, repeats, calls)], "µs")

    for shaders in (True, False):
        scene = Scene(Frame(), blocks, base, shaders=shaders)
        for side in (8, 22):
            voxels = np.zeros((66, 66, 66), np.uint16)
            voxels[1 : 2 * side : 2, 1 : 2 * side : 2, 1] = blocks["stone"]
            mesh = mesh_voxels(voxels, blocks)
            yield microseconds(
                f"Upload {mesh.quad_count:,} quads ({scene.renderer})",
                lambda scene=scene, mesh=mesh: scene.build(mesh, (0, 0, 0)),
                100 if shaders else 10,
            )
        for state, scene.sky.day_length in (("still", None), ("moving", 600)):
            name = f"Update the sky, sun {state} ({scene.renderer})"
            yield microseconds(name, lambda scene=scene: scene.update(1 / 60), 200)
        scene.close()
