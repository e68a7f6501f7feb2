"""A live minimap from the game's own system and jobs. Fly with W, A, S and D; B builds; F freezes loading."""

import numpy as np
from direct.showbase.ShowBase import ShowBase
from numpy.typing import NDArray
from panda3d.core import CardMaker, Texture, TransparencyAttrib

import voxelecs
from voxelecs import Budget, ChunkBatch, JobQueue, JobResults, VoxelSnapshot, VoxelSystem, VoxelWorld


def from_above(padded: NDArray[np.uint16], colors: NDArray[np.uint8]) -> bytes | None:
    """A chunk's highest blocks as RGBA rows, shaded by their slope. None if it has no surface."""
    tops = (padded[1:-1, 1:-1, 1:-1] != 0) & (padded[1:-1, 1:-1, 2:] == 0)
    height = len(tops) - tops[:, :, ::-1].argmax(axis=2)
    rgba = colors[np.take_along_axis(padded[1:-1, 1:-1], height[..., None], 2)[..., 0]]
    rgba[..., :3] = rgba[..., :3] * np.clip(0.85 + 0.1 * np.gradient(height, axis=0), 0.6, 1)[..., None]
    rgba[..., 3] = 255 * tops.any(axis=2)
    return rgba.transpose(1, 0, 2).tobytes() if tops.any() else None


class Minimap(JobQueue):
    """A batched job: workers paint the chunks that come into view or change, and the tick shows them."""

    padding = 1  # the layer above a chunk says whether its top is covered

    def __init__(self, world: VoxelWorld, base: ShowBase) -> None:
        super().__init__(world)
        self.camera, self.colors = base.camera, world.blocks.tables.color[:, 4]
        frame = base.a2dBottomLeft.attach_new_node("minimap")
        frame.set_pos_hpr_scale((0.45, 0, 0.45), (0, 0, 0), (0.0025,) * 3)
        frame.set_scissor((-160, 0, -160), (160, 0, 160))
        frame.set_transparency(TransparencyAttrib.M_alpha)
        self.cards = frame.attach_new_node("cards")
        self.card_column = world.chunks.add_column(object)  # each chunk's card, or None
        self.connect(world.changes.activated, lambda batch: self.request(batch.rows))
        self.connect(world.changes.touched, lambda batch: self.request(batch.rows))
        self.connect(world.changes.deactivated, self.forget)

    def work(self, items: VoxelSnapshot) -> list[bytes | None]:  # on a worker
        return [from_above(padded, self.colors) for padded in items]

    def commit(self, results: JobResults) -> None:  # in the tick
        self.erase(results.rows)
        n = self.world.chunk_size
        for row, pixels in zip(results.rows, results.values, strict=True):
            if pixels is not None:
                x, y, z = self.table.coords[row].tolist()
                picture, card = Texture(), self.cards.attach_new_node(CardMaker("chunk").generate())
                picture.setup_2d_texture(n, n, Texture.T_unsigned_byte, Texture.F_rgba)
                picture.set_ram_image_as(pixels, "RGBA")
                picture.wrap_u = picture.wrap_v = Texture.WM_clamp
                card.set_texture(picture)
                card.set_pos_hpr_scale((x * n, 0, y * n), (0, 0, 0), (n, n, n))
                card.set_bin("fixed", z)  # higher ground covers lower
                self.table.column(self.card_column)[row] = card

    def forget(self, batch: ChunkBatch) -> None:
        self.cancel(batch.rows)
        self.erase(batch.rows)

    def erase(self, rows: NDArray[np.int64]) -> None:
        cards = self.table.column(self.card_column)
        for card in filter(None, cards[rows]):
            card.remove_node()
        cards[rows] = None


class MinimapSystem(VoxelSystem):
    """A budgeted system: it scrolls the map, and works through the queue until its time is up."""

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for minimap in world.resources(Minimap):
            minimap.cards.set_pos(-minimap.camera.get_x(), 0, -minimap.camera.get_y())
            minimap.run(budget)


class FreezableSchedule(voxelecs.ScheduleSystem):
    """A replaced built-in system: while it is frozen, you can fly out and look at what is loaded."""

    frozen = False

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        if not self.frozen:
            super().run(world, budget)

    def toggle(self) -> None:
        self.frozen = not self.frozen


def build(base: ShowBase, seed: int = 7, view_distance: int = 256, path: str | None = None) -> VoxelWorld:
    world = VoxelWorld(seed=seed, view_distance=view_distance, path=path)
    world.attach(base)
    voxelecs.Overlay(world, base)
    voxelecs.FlyCamera(base, speed=40)
    eye = base.camera
    eye.set_pos_hpr(0, 0, world.spawn_point()[2] + 45, 0, -20, 0)

    Minimap(world, base)
    voxelecs.remove_system(MinimapSystem)  # systems outlive worlds, so an earlier `build` may have left one
    voxelecs.add_system(MinimapSystem(), voxelecs.Stage.UPLOAD - 1)
    schedule = FreezableSchedule()
    voxelecs.replace_system(voxelecs.ScheduleSystem, schedule)

    base.accept("f", schedule.toggle)
    base.accept("b", lambda: world.edit.sphere([*eye.get_mat().xform_point((0, 40, 0))], 9, "brick"))
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
