"""Step 6: puts meshes in the scene."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.meshes import Upload
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.zones import Level
from voxelecs.systems.base import WorldSystem

if TYPE_CHECKING:
    from voxelecs.rendering.merging import Piece

_NODES_A_MS = 1.5  # an edit with so few nodes for each millisecond of the budget is one small step
_BYTES_A_SECOND = 5e8  # a copy into memory that the system has yet to map


class UploadSystem(WorldSystem):
    """Builds nodes for current meshes and retires the old ones. With no window it only emits `on_shown`."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        meshes = world.meshes
        cap = None if budget.blocking else world.settings.max_uploads_per_tick

        def may_go_on() -> bool:
            return not budget.spent and (cap is None or world.stats.meshes_uploaded < cap)

        # Edits go first, but under a cap they leave a turn to streaming when it had none in the last tick.
        worked = cap is not None and meshes.uploads_waited and bool(meshes.uploads)
        while meshes.units and (not worked or (may_go_on() and not meshes.uploads_waited)):
            worked = True
            unit = meshes.units[0]
            at_once = cap is None and len(unit.uploads) <= (world.settings.budget_ms or 0) * _NODES_A_MS
            first = len(unit.nodes)
            unit.nodes += [_build(world, up) for up in unit.uploads[first : None if at_once else first + 1]]
            if len(unit.nodes) == len(unit.uploads):
                meshes.units.popleft()
                _show(world, unit.uploads, unit.nodes)
        worked = cap is not None and world.stats.meshes_uploaded >= cap
        meshes.uploads_waited = worked and bool(meshes.uploads)
        while meshes.uploads and (not worked or may_go_on()):
            mesh = meshes.uploads[0].mesh
            if worked and mesh is not None and mesh.nbytes > budget.left_in_tick * _BYTES_A_SECOND:
                break
            worked = True
            upload = meshes.uploads.popleft()
            if upload.version == upload.chunk.version.mesh:  # otherwise a unit has a newer one
                _show(world, [upload], [_build(world, upload)])


def _is_new(upload: Upload) -> bool:
    return upload.chunk.level is Level.MESHED and upload.version > upload.chunk.shown_version


def _build(world: Pipeline, upload: Upload) -> Piece | None:
    if upload.mesh is None or not _is_new(upload):
        return None
    world.stats.meshes_uploaded += 1
    (x, y, z), size, scene = upload.chunk.coord, world.voxels.size, world.stagehand.scene
    return None if scene is None else scene.build(upload.mesh, (x * size, y * size, z * size))


def _show(world: Pipeline, uploads: list[Upload], nodes: list[Piece | None]) -> None:
    """Each old node stays until its successor is attached. Handlers hear of it once all are in place."""
    shown = []
    for upload, node in zip(uploads, nodes, strict=True):
        chunk, retired = upload.chunk, node
        if _is_new(upload):
            retired, chunk.node = chunk.node, node
            chunk.shown, chunk.shown_version = True, upload.version
            shown.append(chunk)
            world.stagehand.enter(chunk)
        world.stagehand.hide(retired)
    for chunk in shown:
        world.chunks.emit(world.signals.shown, chunk)
