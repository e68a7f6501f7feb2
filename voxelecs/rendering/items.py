"""One block as an item: its quads, away from any world."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.block_type import SIDES
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.shapes import Shape
from voxelecs.blocks.structure import split_liquids
from voxelecs.formats.files import no_progress
from voxelecs.formats.surfaces import Surface, grid_surfaces


def item_surfaces(block: BlockLike, blocks: Blocks | None) -> tuple[str, list[Surface]]:
    """A block's name, and its quads with those of its other part, but no liquid that it stands in.

    A lone post does not look like a fence, so a block that connects and has no arm is shown joined.
    """
    if blocks is None:
        blocks = Blocks.default()
        if isinstance(block, str) and block not in blocks:
            blocks.ensure(block if block.startswith("minecraft:") else block.partition("[")[0])
    elif not isinstance(blocks, Blocks):
        raise TypeError(f"blocks must be a Blocks, not {type(blocks).__name__}")
    state = blocks.id_of(block)
    if blocks.catalog.imported_type(state):
        blocks = blocks.copy()  # its other states may be new
        state = int(split_liquids(blocks, np.array([state], np.uint16))[0][0])
    elif blocks.waterlogs(state) is not None:
        state = blocks.state(state, water=0)
    if blocks.definition(state).smooth:
        from voxelecs.rendering.smooth.lumps import rounded

        cubes = blocks.copy()
        cubes.redefine(state, smooth=False)
        return blocks.name(state), [rounded(surface) for surface in item_surfaces(state, cubes)[1]]
    return blocks.name(state), grid_surfaces(_voxels_of(state, blocks), blocks, False, no_progress)


def _voxels_of(state: int, blocks: Blocks) -> NDArray[np.uint16]:
    properties, definition = blocks.properties(state), blocks.definition(state)
    if definition.shape is not None and all(properties.get(side) is False for side in SIDES):
        return _joined(state, definition.shape, blocks)
    if blocks.catalog.imported_type(state) and properties.get("half") in ("lower", "upper"):
        return np.array([[[blocks.state(state, half=half) for half in ("lower", "upper")]]], np.uint16)
    step = np.array(definition.other_part or (0, 0, 0))
    voxels = np.zeros(np.abs(step) + 1, np.uint16)
    voxels[tuple(np.maximum(-step, 0))] = state
    if step.any():
        parts = (blocks.properties(each)["part"] for each in blocks.variants(state))
        other = next(part for part in parts if part != properties["part"])
        voxels[tuple(np.maximum(step, 0))] = blocks.state(state, part=other)
    return voxels


def _joined(state: int, post: Shape, blocks: Blocks) -> NDArray[np.uint16]:
    """Two posts and the arms between them; or, if an arm is as thick as its post, one with two arms."""
    points = (blocks.definition(blocks.state(state, east=True)).shape or post).quads.reshape(-1, 5)
    arm_end = points[points[:, 0] == points[:, 0].max()]
    if np.ptp(arm_end[:, 1]) < np.ptp(post.quads[..., 1]):
        return np.array([[[blocks.state(state, east=True)]], [[blocks.state(state, west=True)]]], np.uint16)
    return np.array([[[blocks.state(state, east=True, west=True)]]], np.uint16)
