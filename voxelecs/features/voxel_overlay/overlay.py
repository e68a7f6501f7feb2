"""`VoxelOverlay`: an outline, a tint, a texture or cracks on one voxel."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from voxelecs import UsageError, VoxelWorld, checks
from voxelecs.blocks.definition import checked_color
from voxelecs.blocks.face_texture import Pictures
from voxelecs.blocks.images import Pixels, read_pixels
from voxelecs.blocks.shapes import Shape
from voxelecs.checks import Voxel, VoxelLike
from voxelecs.features.voxel_overlay.cracks import stage_of
from voxelecs.features.voxel_overlay.drawing import Color, Drawing, Style
from voxelecs.features.voxel_overlay.group import OverlayGroup
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from panda3d.core import NodePath

ColorLike = Iterable[float] | str

_TINT_ALPHA = 0.35


class VoxelOverlay:
    """Draws an outline, a tint, a texture and cracks on the block at one voxel, in the shape of that block.

    Each argument but `world` is an attribute that can be set at any time. It follows a change of the block,
    and shows nothing on air, in a chunk that is not loaded, or from the world's `cut_away` up. Closing the
    world closes it.

    Args:
        world: The world.
        voxel: Where it is; None for nowhere.
        outline: The colour of the block's edges, as for `Blocks.add`; None for no outline.
        tint: A colour to lay over its faces. Its alpha is 0.35 unless it has one.
        texture: An image to lay over each face: a path, an array, a Pillow image or a Panda3D `Texture`.
        progress: How far the block is broken, from 0 (no cracks) to 1, in ten stages.
        shape: A `Shape` to draw in place of the block's, also on air: to show where a block would go.
    """

    @uninterrupted
    def __init__(
        self,
        world: VoxelWorld,
        voxel: VoxelLike | None = None,
        *,
        outline: ColorLike | None = (0.05, 0.05, 0.05),
        tint: ColorLike | None = None,
        texture: object = None,
        progress: float = 0.0,
        shape: Shape | None = None,
    ) -> None:
        if not isinstance(world, VoxelWorld):
            raise TypeError(f"world must be a VoxelWorld, not {world!r}")
        self._progress = checks.number(progress, "progress", 0, 1)
        colors = _color(outline, "outline", 1.0), _color(tint, "tint", _TINT_ALPHA)
        style = Style(*colors, _image(texture), stage_of(self._progress), _shape(shape))
        place = None if voxel is None else checks.voxel(voxel, "voxel")
        self._group, self._drawing = world.resource(OverlayGroup), Drawing(world, style)
        self._group.put(self._drawing, place)

    @property
    def voxel(self) -> Voxel | None:
        """Where it is, or None."""
        return self._drawing.voxel

    @voxel.setter
    @uninterrupted
    def voxel(self, value: VoxelLike | None) -> None:
        self._check()
        if (voxel := None if value is None else checks.voxel(value, "voxel")) != self.voxel:
            self._group.put(self._drawing, voxel)

    @property
    def outline(self) -> Color | None:
        """The edges' RGBA, or None."""
        return self._drawing.style.outline

    @outline.setter
    def outline(self, value: ColorLike | None) -> None:
        self._restyle(outline=_color(value, "outline", 1.0))

    @property
    def tint(self) -> Color | None:
        """The RGBA that is laid over the faces, or None."""
        return self._drawing.style.tint

    @tint.setter
    def tint(self, value: ColorLike | None) -> None:
        self._restyle(tint=_color(value, "tint", _TINT_ALPHA))

    @property
    def texture(self) -> Pixels | None:
        """The image that is laid over the faces, as RGBA bytes, or None."""
        texture = self._drawing.style.texture
        return None if texture is None else texture.images[0]

    @texture.setter
    def texture(self, value: object) -> None:
        self._restyle(texture=_image(value))

    @property
    def progress(self) -> float:
        """How far the block is broken, from 0 to 1."""
        return self._progress

    @progress.setter
    def progress(self, value: float) -> None:
        progress = checks.number(value, "progress", 0, 1)
        self._restyle(stage=stage_of(progress))
        self._progress = progress

    @property
    def shape(self) -> Shape | None:
        """What is drawn in place of the block's shape, or None."""
        return self._drawing.style.shape

    @shape.setter
    def shape(self, value: Shape | None) -> None:
        self._restyle(shape=_shape(value))

    @property
    def node(self) -> NodePath[Any]:
        """Its node, under `world.root`: to hide it from one camera, or to give it a colour scale."""
        return self._drawing.decal.node

    @property
    def closed(self) -> bool:
        """Whether it, or its world, has been closed."""
        return self._drawing not in self._group

    @uninterrupted
    def close(self) -> None:
        """Take it out of the scene for good. Twice is harmless."""
        if not self.closed:
            self._group.check()
            self._group.remove(self._drawing)
            self._drawing.decal.close()

    @uninterrupted
    def _restyle(self, **changes: Any) -> None:
        self._check()
        self._drawing.style = self._drawing.style._replace(**changes)
        self._drawing.refresh()

    def _check(self) -> None:
        self._group.check()
        if self.closed:
            raise UsageError("the overlay is closed")


def _color(value: Any, name: str, alpha: float) -> Color | None:
    if value is None:
        return None
    try:
        # The default alpha differs between these two kinds, and a given one does not.
        color, other = checked_color(value, "opaque", False), checked_color(value, "liquid", False)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
    return color if color == other else (*color[:3], alpha)


def _image(value: object) -> Pictures | None:
    try:
        return None if value is None else Pictures([read_pixels(value)])
    except (TypeError, ValueError) as error:
        raise type(error)(f"texture: {error}") from error.__cause__


def _shape(value: object) -> Shape | None:
    if value is not None and not isinstance(value, Shape):
        raise TypeError(f"shape must be a Shape or None, not {value!r}")
    return value
