"""`Drawing`: makes one overlay's geometry from the block that it lies on."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import ScenePresenter, VoxelWorld
from voxelecs.blocks.definition import Block
from voxelecs.blocks.face_texture import Pictures
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.shapes import Shape
from voxelecs.checks import Voxel
from voxelecs.features.voxel_overlay.cracks import crack_image
from voxelecs.features.voxel_overlay.geometry import composed, outline_edges
from voxelecs.meshing.mesh import quad_normals
from voxelecs.rendering.decals import Decal

if TYPE_CHECKING:
    from voxelecs.features.voxel_overlay.ground import Fit

Color = tuple[float, float, float, float]

# How far outside the block these are drawn, in voxels. That is enough up close, and a depth offset does the
# rest. Faces that move in the wind need more room.
_FACE_MARGIN, _OUTLINE_MARGIN, _SWAY_MARGIN = 0.004, 0.006, 0.06
_CUBE = Shape.cube()


class Style(NamedTuple):
    """The attributes of `VoxelOverlay`, checked. `stage` is that of the cracks, and 0 for none."""

    outline: Color | None
    tint: Color | None
    texture: Pictures | None
    stage: int
    shape: Shape | None

    def layers(self) -> list[Pixels]:
        """What is laid over the faces, from the bottom up."""
        tint = [] if self.tint is None else [np.rint(np.multiply([[self.tint]], 255)).astype(np.uint8)]
        texture = self.texture.images if self.texture else ()
        return [*tint, *texture, *([crack_image(self.stage)] if self.stage else ())]


class Drawing:
    """Call `refresh` after setting `voxel` or `style`."""

    def __init__(self, world: VoxelWorld, style: Style) -> None:
        self.voxel: Voxel | None = None
        self.style = style
        self.decal = Decal(world.resource(ScenePresenter).frame, "voxel-overlay")
        self._world = world
        self._drawn: tuple[object, ...] = ()  # what the decal's geometry was made from

    def refresh(self) -> None:
        """Follow the voxel, its block and the style. The geometry is kept if it would come out the same."""
        world, voxel = self._world, self.voxel
        if voxel is None or (world.cut_away is not None and voxel[2] >= world.cut_away):
            self.erase()
            return
        block = 0 if self.style.shape else world.peek(*voxel) or 0
        fit = None
        if block and world.blocks.catalog.builder.has_smooth:
            from voxelecs.features.voxel_overlay.ground import fit_to_ground

            fit = fit_to_ground(world, voxel)
        if (inputs := (block, world.blocks.redefinitions, self.style, fit)) != self._drawn:
            self.erase()
            if block or self.style.shape:
                self._draw(block, fit)
            self._drawn = inputs
        self.decal.place(voxel)

    def erase(self) -> None:
        self.decal.clear()
        self._drawn = ()

    def _draw(self, block_id: int, fit: Fit | None) -> None:
        block = self._world.blocks.definition(block_id)
        shape = self.style.shape or block.shape or (Shape.slab(block.height) if block.height < 1 else _CUBE)
        self.decal.draw_after_blended(block.blended or block.kind in ("transparent", "liquid"))
        if layers := self.style.layers():
            corners, masks = _lifted(shape, block.sway), self._masks(block_id, block)
            corners = corners if fit is None else fit.faces(corners)
            if not masks:
                self.decal.add_faces(corners, composed(layers, None))
            for face in set(shape.faces.tolist()) if masks else ():
                self.decal.add_faces(corners[shape.faces == face], composed(layers, masks[face]))
        if self.style.outline is not None:
            margin = _OUTLINE_MARGIN + _SWAY_MARGIN * (block.sway and shape == _CUBE)
            edges = outline_edges(shape, margin)
            self.decal.add_lines(edges if fit is None else fit.edges(edges), self.style.outline)

    def _masks(self, block_id: int, block: Block) -> list[Pixels]:
        """The images of a block's faces if they are cut out, as a plant's are. Otherwise none."""
        if block.blended or block.kind not in ("foliage", "model"):
            return []
        images = [self._world.blocks.image(block_id, face) for face in range(6)]
        return images if any(image[..., 3].min() < 128 for image in images) else []


def _lifted(shape: Shape, sways: bool) -> NDArray[np.float32]:
    """A shape's quads, moved outwards. They grow too, so that no gap opens at an edge."""
    corners, points = shape.quads.copy(), shape.quads[..., :3]
    normals = quad_normals(points)[:, None]
    corners[..., :3] += (normals + np.sign(points - points.mean(axis=1, keepdims=True))) * _FACE_MARGIN
    if sways and shape == _CUBE:
        corners[..., :2] += (2 * points[..., :2] - 1) * _SWAY_MARGIN
    elif sways:
        corners[..., :3] += normals * _SWAY_MARGIN
    return corners
