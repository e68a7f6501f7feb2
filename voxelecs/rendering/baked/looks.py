"""`Looks`: decides which render state each baked quad is drawn with."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    ColorAttrib,
    ColorScaleAttrib,
    ColorWriteAttrib,
    CullBinAttrib,
    CullFaceAttrib,
    DepthOffsetAttrib,
    DepthTestAttrib,
    DepthWriteAttrib,
    RenderState,
    Texture,
    TextureAttrib,
    TextureStage,
    TransparencyAttrib,
)

from voxelecs.blocks.face_texture import MAX_PICTURES, Pictures
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.meshing import vertex
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.backend import pass_state
from voxelecs.rendering.baked import fixed_function
from voxelecs.rendering.baked.dome import BEFORE_FOG
from voxelecs.rendering.baked.textures import BakedTextures, Use
from voxelecs.rendering.blending.draw_order import PLACE_BITS
from voxelecs.rendering.blending.geoms import blended_bin
from voxelecs.rendering.playback import variants_at
from voxelecs.rendering.srgb import as_output

Quads = NDArray[np.void]  # (Q, 4) vertices
Keys = NDArray[np.int64]

_CUT_OUT_PASSES = (RenderPass.FOLIAGE, RenderPass.MODEL)
# In a key, in place of the pass: a liquid's face that is not seen from inside, and smooth ground.
_LIQUID_WALL, _GROUND, _KINDS = range(vertex.PASS_COUNT, vertex.PASS_COUNT + 3)
_PASS_OF = (*RenderPass, RenderPass.LIQUID, RenderPass.OPAQUE)
_TOP = 4
_FOG_CUTOFF = 0.3  # a transparent texel with less alpha is fogged like what is behind it
# By entry of the texture table.
_FACTS = np.dtype([("variants", np.int64), ("masks", np.int64), ("mean_glow", np.float32)])
_MASK_STAGE = TextureStage("voxel-glow-mask")
_MASK_STAGE.set_sort(-1)  # the software renderer takes alpha from the first texture alone


class Looks:
    """A quad's *key* stands for its texture, its variant and its pass. Main thread only.

    Args:
        blocks: The registry.
        textures: Its textures.
        core: Whether an OpenGL core profile draws.
        linear: Whether colours are linear.

    Attributes:
        on_planet: Whether any face of a liquid may be its surface.
    """

    def __init__(self, blocks: Blocks, textures: BakedTextures, core: bool, linear: bool) -> None:
        self._blocks, self._textures, self._core, self._linear = blocks, textures, core, linear
        self._states: dict[int, RenderState] = {}
        self._facts = np.zeros(64, _FACTS)
        self._seen = 0
        self.on_planet = False
        self._any_variants = self._any_masks = False
        self.refresh()

    def refresh(self) -> None:
        """Takes in the table's new entries."""
        table = self._blocks.textures
        if len(table.entries) > len(self._facts):
            self._facts = np.resize(self._facts, 2 * len(table.entries))
        for index, entry in enumerate(table.entries[self._seen :], self._seen):
            variants, masks = _variant_count(entry.texture.pictures), _variant_count(entry.texture.glow)
            glow = sum(table.means[image][0] for image in entry.glow_images) / max(len(entry.glow_images), 1)
            self._facts[index] = variants, masks, glow
            self._any_variants |= max(variants, masks) > 1
            self._any_masks |= masks > 0
        self._seen = len(table.entries)

    def has_variants(self, quads: Quads) -> NDArray[np.bool_]:
        """Which quads must be split into voxels, since each may show another picture."""
        if not self._any_variants:
            return np.zeros(len(quads), np.bool_)
        entries = self._entries(quads)
        return np.asarray((self._facts["variants"][entries] > 1) | (self._facts["masks"][entries] > 1))

    def keys(self, quads: Quads, passes: NDArray[np.integer], corner: Voxel, step: int) -> Keys:
        entries = self._entries(quads)
        variants = self._variants(quads, self._facts["variants"][entries], corner, step)
        if not self.on_planet:
            is_wall = (passes == RenderPass.LIQUID) & (quads["flags"][:, 0] & vertex.FACE_MASK != _TOP)
            passes = np.where(is_wall, _LIQUID_WALL, passes)
        return np.asarray((entries * MAX_PICTURES + variants) * _KINDS + passes)

    def ground_keys(self, quads: Quads) -> tuple[Keys, Keys | None]:
        """The keys and the overlays of smooth ground that has the pictures of some opaque quads."""
        keys = self.keys(quads, np.full(len(quads), RenderPass.OPAQUE), (0, 0, 0), 1)
        return keys + _GROUND, self.overlays(quads, keys, (0, 0, 0), 1)

    def mean_details(self, quads: Quads) -> NDArray[np.float64]:
        """For such quads, the mean RGB of the ground's textures, which leave the colour to vertices."""
        entries = [self._blocks.textures.entries[index] for index in self._entries(quads).tolist()]
        return np.array([self._textures.mean_detail(entry.images) for entry in entries])

    def state(self, key: int) -> RenderState:
        if key not in self._states:
            entry_index, variant, render_pass = _unpacked(key)
            entry, state = self._blocks.textures.entries[entry_index], pass_state(render_pass)
            if render_pass == RenderPass.LIQUID:  # the fog shells need the water's depth
                state = state.remove_attrib(DepthWriteAttrib)
            if key % _KINDS == _LIQUID_WALL:
                state = state.remove_attrib(CullFaceAttrib)
            if entry.images != (0,):
                use = Use.CUT_OUT if render_pass in _CUT_OUT_PASSES else Use.COLOR
                use = Use.DETAIL if key % _KINDS == _GROUND else use
                texture = self._texture(entry.images, entry.texture.pictures, variant, use)
                state = state.add_attrib(TextureAttrib.make(texture))
                if use is Use.CUT_OUT:
                    state = state.compose(fixed_function.cut_out_state(self._core))
            self._states[key] = state
        return self._states[key]

    def depth_states(self, keys: Keys) -> dict[int, RenderState]:
        """For the keys of transparent quads: how to draw their depth alone, just before the fog shells.

        Without that, the shells would cover a window wherever the sky is behind it.
        """
        only_depth = RenderState.make(
            ColorWriteAttrib.make(ColorWriteAttrib.C_off),
            DepthWriteAttrib.make(DepthWriteAttrib.M_on),
            CullBinAttrib.make("fixed", BEFORE_FOG),
        ).compose(fixed_function.cut_out_state(self._core, _FOG_CUTOFF))
        transparent = np.unique(keys[keys % _KINDS == RenderPass.TRANSPARENT])
        return {key: self.state(key).compose(only_depth) for key in transparent.tolist()}

    def glow(self, quads: Quads) -> NDArray[np.uint8]:
        """How much each whole quad glows, up to 255. A blended quad takes the mean of its mask."""
        blocks, tables = quads["block"][:, 0], self._blocks.tables
        red, green, blue = tables.light.take(blocks, axis=0).T
        glow: NDArray[np.uint8] = np.maximum(np.maximum(red, green), blue) * vertex.LIGHT_UNIT
        if self._any_masks:
            all_faces = self._blocks.textures.face_entries.take(blocks, axis=0, mode="clip")
            is_blended = np.isin(tables.render_pass[blocks], (RenderPass.TRANSPARENT, RenderPass.LIQUID))
            of_mask = self._facts["mean_glow"][self._entries(quads)] * is_blended * 255 + 0.5
            glow = np.where(self._facts["masks"][all_faces].any(axis=1), of_mask.astype(np.uint8), glow)
        return glow

    def overlays(self, quads: Quads, keys: Keys, corner: Voxel, step: int) -> Keys | None:
        """For each quad, the key of the overlay that draws its glowing pixels, or -1. None with no masks."""
        if not self._any_masks:
            return None
        counts = self._facts["masks"][self._entries(quads)]
        variants = self._variants(quads, np.maximum(counts, 1), corner, step)
        return np.where(counts > 0, (keys * MAX_PICTURES + variants) << 16 | quads["block"][:, 0], -1)

    def overlay_state(self, overlay: int) -> RenderState:
        """Unlit, and blended by the mask over the lit quad, before any blended face."""
        key, variant = divmod(overlay >> 16, MAX_PICTURES)
        entry, state = self._blocks.textures.entries[_unpacked(key)[0]], self.state(key)
        assert entry.texture.glow is not None
        mask = self._texture(entry.glow_images, entry.texture.glow, variant, Use.MASK)
        stages: Any = state.get_attrib(TextureAttrib) or TextureAttrib.make(self._textures.still(0))
        return pass_state(_unpacked(key)[2]).compose(
            RenderState.make(
                stages.add_on_stage(_MASK_STAGE, mask),
                ColorAttrib.make_flat(
                    (*as_output(self._blocks.tints[overlay & 0xFFFF, :3] / 255, self._linear), 1)
                ),
                ColorScaleAttrib.make_off(),
                TransparencyAttrib.make(TransparencyAttrib.M_alpha),
            )
            .add_attrib(DepthTestAttrib.make(DepthTestAttrib.M_less_equal))
            .add_attrib(DepthOffsetAttrib.make(1))  # the software renderer has no such test
            .add_attrib(DepthWriteAttrib.make(DepthWriteAttrib.M_off))
            .add_attrib(blended_bin(-1 << PLACE_BITS))
        )

    def _entries(self, quads: Quads) -> Keys:
        faces = quads["block"][:, 0].astype(np.intp) * 6 + (quads["flags"][:, 0] & vertex.FACE_MASK)
        return np.asarray(self._blocks.textures.face_entries.take(faces, mode="clip"), np.int64)

    def _variants(self, quads: Quads, counts: Keys, corner: Voxel, step: int) -> Keys | int:
        if not self._any_variants:
            return 0
        normals = (quads["shade"][:, :1] >> np.arange(vertex.NORMAL_SHIFT, 8, 2) & 3) - 1
        inside = (quads["position"].mean(axis=1) * step - normals / 2) // vertex.POSITION_UNIT
        return variants_at(inside.astype(np.int64) + corner, counts)

    def _texture(self, images: tuple[int, ...], pictures: Pictures, variant: int, use: Use) -> Texture:
        if pictures.durations:
            return self._textures.animated(images, pictures.durations, use)
        return self._textures.still(images[variant], use)


def _variant_count(pictures: Pictures | None) -> int:
    return 0 if pictures is None else 1 if pictures.durations else len(pictures.images)


def _unpacked(key: int) -> tuple[int, int, RenderPass]:
    """The entry, the variant and the pass."""
    rest, kind = divmod(key, _KINDS)
    return *divmod(rest, MAX_PICTURES), _PASS_OF[kind]
