"""Step 5: makes pending meshes current."""

from __future__ import annotations

from voxelecs.components import Phase
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.meshes import Unit, Upload
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem


class SwapSystem(WorldSystem):
    """Swaps in each pending mesh that is newer than the current one; those of one edit, all at once."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        meshes = world.meshes
        if len(meshes.groups) and (released := meshes.groups.release()):
            meshes.units.append(Unit([_swap(world, chunk) for chunk in released]))
        for built in (meshes.built_edits, meshes.built):  # each gets a step, so neither starves the other
            while built:
                chunk = built.popleft()
                if chunk.state.phase is Phase.READY_TO_SWAP and not meshes.groups.holds(chunk):
                    if chunk.urgent or chunk.shown:
                        meshes.units.append(Unit([_swap(world, chunk)]))
                    else:
                        meshes.uploads.append(_swap(world, chunk))
                if budget.spent:
                    break


def _swap(world: Pipeline, chunk: Chunk) -> Upload:
    mesh, version = chunk.mesh, chunk.version
    if chunk.pending_version > version.mesh:
        world.stats.meshes_swapped += 1
        world.stats.meshes_disposed += mesh.current is not None
        mesh.current, version.mesh = mesh.pending, chunk.pending_version
    mesh.pending = None
    if version.mesh < version.data:  # shown all the same, or a chunk edited in every frame would never update
        world.stats.version_conflicts += 1
        world.meshes.redo(chunk)
    else:
        chunk.urgent = False
        world.index.set_phase(chunk, Phase.CLEAN)
    return Upload(chunk, mesh.current, version.mesh)
