"""A live minimap, drawn by the game's own per-chunk jobs. Fly with W, A, S and D; B builds a ball."""

import esper
import numpy as np
from direct.showbase.ShowBase import ShowBase
from numpy.typing import NDArray
from panda3d.core import CardMaker, NodePath, Texture, TransparencyAttrib

from voxelecs import ChunkEvent, ChunkJobs, ChunkResult, FlyCamera, Overlay, VoxelWorld


def build(base: ShowBase, seed: int = 7, view_distance: int = 256, path: str | None = None) -> VoxelWorld:
    world = VoxelWorld(seed=seed, view_distance=view_distance, path=path)
    world.attach(base)
    Overlay(world, base)
    FlyCamera(base, speed=40)
    base.camera.set_pos_hpr(0, 0, world.spawn_point()[2] + 45, 0, -20, 0)
    n, colors, eye = world.chunk_size, world.blocks.tables.color[:, 4], base.camera
    frame = base.a2dBottomLeft.attach_new_node("minimap")
    frame.set_pos_hpr_scale((0.45, 0, 0.45), (0, 0, 0), (0.0025,) * 3)
    frame.set_scissor((-160, 0, -160), (160, 0, 160))
    frame.set_transparency(TransparencyAttrib.M_alpha)
    cards = frame.attach_new_node("cards")

    def from_above(padded: NDArray[np.uint16]) -> bytes | None:  # on a worker
        tops = (padded[1:-1, 1:-1, 1:-1] != 0) & (padded[1:-1, 1:-1, 2:] == 0)
        height = n - tops[:, :, ::-1].argmax(axis=2)
        rgba = colors[np.take_along_axis(padded[1:-1, 1:-1], height[..., None], 2)[..., 0]]
        rgba[..., :3] = rgba[..., :3] * np.clip(0.85 + 0.1 * np.gradient(height, axis=0), 0.6, 1)[..., None]
        rgba[..., 3] = 255 * tops.any(axis=2)
        return rgba.transpose(1, 0, 2).tobytes() if tops.any() else None

    def erase(chunk: ChunkEvent | ChunkResult) -> None:
        if esper.has_component(chunk.entity, NodePath):
            esper.remove_component(chunk.entity, NodePath).remove_node()

    def draw(chunk: ChunkResult) -> None:  # in the tick; the card becomes a component of the chunk
        erase(chunk)
        if chunk.value is not None:
            picture, card = Texture(), cards.attach_new_node(CardMaker("chunk").generate())
            picture.setup_2d_texture(n, n, Texture.T_unsigned_byte, Texture.F_rgba)
            picture.set_ram_image_as(chunk.value, "RGBA")
            picture.wrap_u = picture.wrap_v = Texture.WM_clamp
            card.set_texture(picture)
            card.set_pos_hpr_scale((chunk.coord.x * n, 0, chunk.coord.y * n), (0, 0, 0), (n, n, n))
            card.set_bin("fixed", chunk.coord.z)  # higher ground covers lower
            esper.add_component(chunk.entity, card)

    ChunkJobs(world, from_above, draw)
    world.on_unloaded.connect(erase)
    base.task_mgr.add(lambda task: (cards.set_pos(-eye.get_x(), 0, -eye.get_y()), task.cont)[1], "scroll")
    base.accept("b", lambda: world.edit.sphere([*eye.get_mat().xform_point((0, 40, 0))], 9, "brick"))
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()
