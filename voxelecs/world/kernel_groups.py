"""Where the library's kernels are, by the feature that runs them. A test finds any that is missing."""

from __future__ import annotations

import importlib
from typing import NamedTuple

from voxelecs.jit.decorators import LibraryKernel, kernels_in


class Group(NamedTuple):
    """Some kernels, whose modules are imported only if they are asked for.

    Attributes:
        what: Their name in reports of progress.
        places: Separated by spaces: a module of `voxelecs` for all its kernels, or `module:kernel` for one.
        smooth_places: Likewise, those that it runs only on smooth ground.
    """

    what: str
    places: str
    smooth_places: str = ""

    def kernels(self, smooth: bool = True) -> list[LibraryKernel]:
        found: list[LibraryKernel] = []
        for place in f"{self.places} {self.smooth_places * smooth}".split():
            path, _, name = place.partition(":")
            module = importlib.import_module(f"voxelecs.{path}")
            found += [getattr(module, name)] if name else kernels_in(module)
        return found


def _under(package: str, modules: str) -> str:
    return "".join(f" {package}.{module} " for module in modules.split())


_PHYSICS = "features.physics.kernels"
_ON_GROUND = _under(_PHYSICS, "ground.rays ground.mover ground.requests")

CORE = (
    Group(
        "storage and the scheduler",
        _under("storage", "palette_chunk chunk_map changes row_kernels neighbours")
        + _under("streaming", "interest swap_groups")
        + "voxels.saving.bodies features.culling.sweep",
    ),
    Group(
        "the mesher and light",
        _under("meshing", "greedy.kernel triage lighting.sky_masks lighting.flood:flood_box"),
    ),
)

FEATURES = {
    "rendering": Group(
        "rendering",
        _under(
            "rendering",
            "blending.bsp blending.draw_order back_faces.grouping back_faces.needs",
        )
        + "meshing.simplify",
        "rendering.smooth.buffers rendering.smooth.baking features.voxel_overlay.ground",
    ),
    "player": Group(
        "the player", _under(_PHYSICS, "bodies:step_bodies sweep:move_box rays:cast_ray"), _ON_GROUND
    ),
    "editing": Group("the brushes", _under("voxels.edits", "brushes flood painting blast") + "blocks.links"),
    "queries": Group("queries", _under(_PHYSICS, "rays search sweep materials islands"), _ON_GROUND),
    "bodies": Group(
        "bodies", _under(_PHYSICS, "bodies body_index pairs contacts body_rays decks"), _ON_GROUND
    ),
    "navigation": Group(
        "paths", _under(_PHYSICS, "paths steering"), _ON_GROUND + _under(_PHYSICS, "ground.clearance")
    ),
    "colliders": Group("colliders", _under(_PHYSICS, "solids"), _ON_GROUND + _under(_PHYSICS, "rays")),
    "debris": Group("debris", _under(_PHYSICS, "islands solids") + "meshing.lighting.flood", _ON_GROUND),
    "rules": Group("block updates", _under("features.block_updates", "finding proposals")),
    "light_at": Group("light", _under("meshing.lighting", "flood sky")),
    "far_tiles": Group(
        "far tiles",
        _under("features.lod", "cells light_kernels") + "meshing.lighting.flood",
        _under("features.lod.smooth", "edits shares skirt_faces skirt_vertices"),
    ),
    "smooth": Group(
        "smooth ground",
        _under("meshing.smooth", "kernel junctions")
        + "storage.density blocks.density voxels.edits.painting "
        + _under("features", "sculpting.distances culling.buried"),
    ),
    "cut_away": Group("the cut-away view", "features.cut_away.kernels", "features.cut_away.slices"),
    "chunk_jobs": Group("chunk jobs", "voxels.snapshots"),
    "meshers": Group(
        "meshers", "meshing.custom_kernel", "meshing.custom_density meshing.smooth.sample_kernel"
    ),
    "noise": Group("noise", _under("noise", "cellular grids overloads scattered splines")),
    "generators": Group(
        "other generators",
        _under("generation.stages", "columns decoration driver flatland landform lattice samples underground")
        + _under("generation", "functions stages.sphere stages.sphere_decoration")
        + _under("noise", "grids scattered"),
        _under("generation.stages.smooth", "splines columns ground caves driver")
        + "generation.smooth_functions",
    ),
    "schematics": Group("the readers of buildings", "formats.schematics.kernels"),
    "voxelize": Group(
        "voxelize",
        _under(
            "features.voxelizing",
            "borders cells coloring density duplicates fitting flood inside palette shell ties",
        ),
    ),
    "pictures": Group("pictures of models", "formats.picture_kernels"),
}
# These are slow to compile and seldom run in play, so `warm_up` takes them only by name.
ON_REQUEST = ("voxelize", "pictures")
