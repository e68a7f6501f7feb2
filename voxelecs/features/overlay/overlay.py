"""`Overlay`: what the pipeline is doing, drawn over the game."""

from __future__ import annotations

import itertools
import math
from time import perf_counter
from typing import Any

import numpy as np
from direct.showbase.DirectObject import DirectObject
from direct.showbase.ShowBase import ShowBase

from voxelecs import ChunkCoord, Phase, Resource, ScenePresenter, UsageError, VoxelWorld, checks
from voxelecs.checks import Voxel
from voxelecs.features.overlay import drawing
from voxelecs.features.overlay.drawing import Color, Graph, Panel, WireBoxes
from voxelecs.interrupts import uninterrupted
from voxelecs.rendering.cameras import main_camera
from voxelecs.rendering.tasks import end_task

PHASE_COLORS: dict[Phase, Color] = {
    Phase.WAITING: (170, 170, 170),
    Phase.GENERATING: (80, 140, 255),
    Phase.DIRTY: (255, 150, 30),
    Phase.MESHING: (255, 240, 60),
    Phase.READY_TO_SWAP: (220, 110, 255),
    Phase.CLEAN: (60, 220, 100),
    Phase.FAILED: (255, 50, 50),
}
_WHITE: Color = (235, 235, 235)
_MAX_BOXES = 512
_TASK_SORT = 49  # with the tick, and just before Panda3D draws
_TEXT_SECONDS, _PICTURE_SECONDS = 0.25, 0.05


class Overlay(Resource):
    """A frame-time graph, the queues, the last tick's `FrameStats`, and chunk boxes coloured by phase.

    It starts hidden, and while hidden has no task and no nodes. Boxes are drawn around the chunks that are
    not clean, and around the clean ones next to the camera. It closes with its world.

    Args:
        world: The world to watch.
        base: The game's ShowBase.
        key: The Panda3D event that shows and hides it, or None for no key.
        boxes: Whether to draw the chunk boxes.
    """

    @uninterrupted
    def __init__(
        self, world: VoxelWorld, base: ShowBase, key: str | None = "f3", *, boxes: bool = True
    ) -> None:
        if not hasattr(base, "a2dTopRight"):
            raise TypeError(f"base must be a ShowBase, not {base!r}")
        if not isinstance(key, str | None):
            raise TypeError(f"key must be the name of an event, or None, not {key!r}")
        self._base, self._boxes, self._keys = base, checks.flag(boxes, "boxes"), DirectObject()
        self._display: _Display | None = None
        super().__init__(world)
        if key is not None:
            self._keys.accept(key, self.toggle)

    @property
    def visible(self) -> bool:
        """Whether it is shown. It can be set."""
        return self._display is not None

    @visible.setter
    @uninterrupted
    def visible(self, shown: bool) -> None:
        self.check()
        if self.closed:
            raise UsageError("the overlay is closed")
        if checks.flag(shown, "visible") != self.visible:
            if self._display is not None:
                self._display.close()
            self._display = _Display(self.world, self._base, self._boxes) if shown else None

    def toggle(self) -> None:
        """Show it if it is hidden, and hide it if it is shown."""
        self.visible = not self.visible

    @uninterrupted
    def close(self) -> None:
        """Hide it and let go of the key. Twice is harmless."""
        if not self.closed and not self.world.closed:
            self.check()
        super().close()
        self._keys.ignore_all()
        if self._display is not None:
            self._display.close()
        self._display = None


class _Display:
    """The nodes and task of an overlay. It exists only while the overlay is shown."""

    def __init__(self, world: VoxelWorld, base: ShowBase, boxes: bool) -> None:
        self._world, self._base = world, base
        self._graph, self._panel = Graph(), Panel(base.a2dTopRight)
        self._placement = world.resource(ScenePresenter).frame
        self._boxes = WireBoxes(self._placement) if boxes else None
        self._drawn: dict[Voxel, Phase] | None = None
        self._last_frame = perf_counter()
        self._text_due = self._picture_due = 0.0
        self._refresh(self._last_frame)
        self._task = base.task_mgr.add(self._frame, "voxelecs-overlay", sort=_TASK_SORT, priority=-1)

    def close(self) -> None:
        end_task(self._task)
        self._panel.close()
        if self._boxes is not None:
            self._boxes.close()

    def _frame(self, task: Any) -> Any:
        now = perf_counter()
        self._graph.record(1000 * (now - self._last_frame), self._world.stats.elapsed_ms)
        self._last_frame = now
        self._refresh(now)
        return task.cont

    def _refresh(self, now: float) -> None:
        if now >= self._picture_due:
            self._picture_due = now + _PICTURE_SECONDS
            self._panel.draw_graph(self._graph.picture(self._world.budget_ms))
        if now >= self._text_due:
            self._text_due = now + _TEXT_SECONDS
            self._panel.write(self._rows())
        if self._boxes is not None:
            self._draw_boxes(self._boxes)

    def _draw_boxes(self, boxes: WireBoxes) -> None:
        chunks, near = self._world.chunks, self._camera_chunk()
        unclean = chunks.select(*[phase for phase in Phase if phase is not Phase.CLEAN])[:_MAX_BOXES]
        around = chunks.find(np.array(list(itertools.product((-1, 0, 1), repeat=3))) + near)
        rows = np.concatenate([unclean, around[around >= 0]])
        phases = dict(zip(chunks.places(rows), map(Phase, chunks.phases[rows].tolist()), strict=True))
        if phases != self._drawn:
            self._drawn, colors = phases, [PHASE_COLORS[phase] for phase in phases.values()]
            boxes.draw(list(phases), colors, self._world.chunk_size, near)

    def _camera_voxel(self) -> Voxel:
        camera = main_camera(self._base) or self._base.camera
        here = (0.0, 0.0, 0.0) if camera is None else self._placement.locate(camera)
        x, y, z = (math.floor(part) if abs(part) < checks.COORDINATE_LIMIT else 0 for part in here)
        return x, y, z

    def _camera_chunk(self) -> Voxel:
        return ChunkCoord.from_voxel(self._camera_voxel(), self._world.chunk_size)[:]

    def _rows(self) -> list[list[tuple[str, Color]]]:
        world, graph = self._world, self._graph
        stats, budget = world.stats, world.budget_ms
        (frame, tick), (worst_frame, worst_tick) = graph.times.mean(0), graph.times.max(0)
        slowest = max(stats.system_ms, key=stats.system_ms.__getitem__, default="none")
        queues = [f"{name} {size}" for name, size in world.debug_info(quick=True)["queues"].items()]
        names = {phase: phase.name.lower().replace("ready_to_", "to ") for phase in Phase}
        phases = [(f"{names[phase]} {world.chunks.count(phase)}", PHASE_COLORS[phase]) for phase in Phase]
        lines = [
            f"slowest: {slowest} {stats.system_ms.get(slowest, 0):.2f} ms",
            f"jobs: {stats.jobs_in_flight} in flight, {stats.jobs_completed} done;"
            f" {stats.queue_remaining} chunks to go",
            f"generated {stats.chunks_generated} ({stats.generation_ms_per_chunk:.2f} ms each),"
            f" rebuilt {stats.chunks_rebuilt} ({stats.triangles:,} triangles)",
            f"meshes: {stats.meshes_swapped} swapped, {stats.meshes_uploaded} uploaded,"
            f" {stats.meshes_disposed} disposed, {stats.version_conflicts} late",
            "queues: " + ", ".join(queues[:3]),
            "    " + ", ".join(queues[3:]),
            f"voxel {self._camera_voxel()}, chunk {self._camera_chunk()}",
        ]
        frames = f"frame {frame:.1f} ms, worst {worst_frame:.0f}", f"scale {graph.top_ms:.0f} ms"
        ticks = f"tick {tick:.2f} ms, worst {worst_tick:.2f}", drawing.TICK_COLOR
        limit = "no budget" if budget is None else f"budget {budget:g} ms", drawing.BUDGET_COLOR
        legend = [[(text, drawing.FRAME_COLOR) for text in frames], [ticks, limit]]
        return [*legend, *([(line, _WHITE)] for line in lines), phases[:3], phases[3:6], phases[6:]]
