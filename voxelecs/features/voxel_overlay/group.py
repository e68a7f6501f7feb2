"""`OverlayGroup`: has a world's overlays follow its changes."""

from __future__ import annotations

from voxelecs import ChunkBatch, Resource, VoxelWorld
from voxelecs.checks import Voxel
from voxelecs.features.voxel_overlay.drawing import Drawing


class OverlayGroup(Resource):
    """Keeps the open overlays by chunk, so that a change of one chunk costs nothing for the others."""

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._by_chunk: dict[Voxel | None, dict[Drawing, None]] = {}
        self.connect(world.changes.arrived, self._refresh_chunks)
        self.connect(world.changes.shown, self._refresh_chunks)  # in the frame in which the block changes
        self.connect(world.changes.unloading, self._erase_chunks)
        self.connect(world.on_rebase, self._refresh_all)
        self.connect(world.on_cut_away, self._refresh_all)

    def __contains__(self, drawing: Drawing) -> bool:
        return drawing in self._by_chunk.get(self._chunk_of(drawing), ())

    def put(self, drawing: Drawing, voxel: Voxel | None) -> None:
        """Add a drawing, or move it."""
        if drawing in self:
            self.remove(drawing)
        drawing.voxel = voxel
        self._by_chunk.setdefault(self._chunk_of(drawing), {})[drawing] = None
        drawing.refresh()

    def remove(self, drawing: Drawing) -> None:
        chunk = self._chunk_of(drawing)
        del self._by_chunk[chunk][drawing]
        if not self._by_chunk[chunk]:
            del self._by_chunk[chunk]

    def close(self) -> None:
        for drawing in self._all():
            drawing.decal.close()
        self._by_chunk.clear()
        super().close()

    def _chunk_of(self, drawing: Drawing) -> Voxel | None:
        if drawing.voxel is None:
            return None
        (x, y, z), size = drawing.voxel, self.world.chunk_size
        return x // size, y // size, z // size

    def _all(self) -> list[Drawing]:
        return [drawing for some in self._by_chunk.values() for drawing in some]

    def _in(self, batch: ChunkBatch) -> list[Drawing]:
        return [each for x, y, z in batch.coords.tolist() for each in self._by_chunk.get((x, y, z), ())]

    def _refresh_chunks(self, batch: ChunkBatch) -> None:
        for drawing in self._in(batch):
            drawing.refresh()

    def _erase_chunks(self, batch: ChunkBatch) -> None:
        for drawing in self._in(batch):
            if drawing.style.shape is None:
                drawing.erase()

    def _refresh_all(self, event: object) -> None:
        for drawing in self._all():
            drawing.refresh()
