"""Changing a voxel's state, and choosing the state in which a player places a block."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from voxelecs import checks
from voxelecs.blocks.block_type import CORNER, PART, SIDES, WATER, BlockType
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.names import split_level
from voxelecs.blocks.orientation import FRONT, Value
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.symmetry import DOWN, EAST, UP, Symmetry
from voxelecs.blocks.tables import SOURCE_LEVEL
from voxelecs.checks import Point, PointLike, Voxel, VoxelLike
from voxelecs.storage.boxes import EVERYWHERE, overlap
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.writes import PointWrite
from voxelecs.voxels.voxel_map import VoxelMap


def set_state(editor: Editor, voxel: VoxelLike, properties: Mapping[str, Any]) -> None:
    """See `VoxelWorld.set_state`."""
    (x, y, z), blocks = checks.voxel(voxel, "voxel"), editor.voxels.blocks
    old = editor.voxels.read((x, y, z), (x + 1, y + 1, z + 1)).item()
    new, kind = blocks.state(old, **properties), blocks.catalog.type_of(old)
    if kind is None or new == old:
        return
    if kind.imported:
        editor.write([_with_other_half(editor.voxels, (x, y, z), new, properties)])
        return
    derived = {*SIDES[: 4 * kind.has_sides], *[CORNER] * kind.corners, *[PART] * bool(kind.extends)}
    before, after = blocks.properties(old), blocks.properties(new)
    if fixed := sorted(key for key in derived if before[key] != after[key]):
        raise ValueError(f"{fixed[0]} of block {kind.name!r} depends on its neighbours, and cannot be set")
    editor.set_voxel(x, y, z, new)


def _with_other_half(voxels: VoxelMap, voxel: Voxel, new: int, properties: Mapping[str, Any]) -> PointWrite:
    """An imported door's halves are separate blocks, and must still open as one."""
    from voxelecs.blocks.imported.states import other_half

    blocks, (x, y, z), cells = voxels.blocks, voxel, {voxel: new}
    step = 0 if "half" in properties else other_half(blocks.name(new))
    box = (x, y, z + step), (x + 1, y + 1, z + step + 1)
    if step and overlap(box, voxels.bounds or EVERYWHERE):
        other = voxels.read(*box).item()
        is_pair = blocks.type_of(other) == blocks.type_of(new) and other_half(blocks.name(other)) == -step
        if is_pair and properties.keys() <= blocks.properties(other).keys():
            cells[box[0]] = blocks.state(other, **properties)
    return PointWrite(np.array(list(cells), np.int64), np.array(list(cells.values()), np.uint16))


def state_for(voxels: VoxelMap, block: BlockLike, hit: Any, view: PointLike) -> int:
    """See `VoxelWorld.state_for`."""
    blocks = voxels.blocks
    block, look = blocks.id_of(block), checks.point(view, "view")
    if not hasattr(hit, "adjacent"):
        raise TypeError(f"hit must be a Hit, as from world.raycast, not {hit!r}")
    if not any(look):
        raise ValueError("view must be a direction, and is zero")
    state, kind = blocks.catalog.states[block], blocks.catalog.type_of(block)
    if state is None or kind is None:
        return block
    values = {**state.values, **_pose_for(kind, hit, look)}
    if kind.liquid is not None:
        values[WATER] = _level_in(blocks, voxels.fetch_voxel(hit.adjacent), kind.liquid)
    return blocks[kind.name_of(values)]


def _pose_for(kind: BlockType, hit: Any, look: Point) -> dict[str, Value]:
    """The values of the pose that suits the click best. Each wish outweighs all those after it."""
    orientation = kind.orientation
    normal, to_player = np.array(hit.normal, np.float64), -np.divide(look, np.abs(look).max())
    if isinstance(hit.normal[0], float):  # on smooth ground, the face is the one towards the new voxel
        normal = np.subtract(hit.adjacent, hit.voxel, dtype=np.float64)
    offset = np.subtract(hit.point, hit.adjacent) - 0.5  # of the click, from the middle of the new voxel

    def along(vector: np.ndarray[Any, Any], face: int) -> float:
        return float(vector[face >> 1] * (1 - 2 * (face & 1)))

    def score(pose: Symmetry) -> tuple[float, ...]:
        if orientation.name == "axis":
            return abs(along(normal, pose.z)), abs(along(to_player, pose.z))
        front = pose.face(FRONT)
        if orientation.name == "rotation24" and not kind.mounted:
            return along(normal, pose.z), along(to_player, front)
        is_top = "half" in orientation.properties and (normal[2] < 0 or (normal[2] == 0 and offset[2] > 0))
        return (
            along(normal, front) * kind.mounted,
            along(to_player, front),
            pose.z == (DOWN if is_top else UP),
            -along(to_player, pose.z),
            along(offset, pose.face(EAST)) <= 0,  # a hinge is on the side that was clicked
        )

    best = max(orientation.poses, key=lambda values: score(orientation.poses[values]))
    return dict(zip(orientation.properties, best, strict=True))


def _level_in(blocks: Blocks, block: int, liquid: str) -> int:
    """How much of a liquid a block holds, from 0 to `SOURCE_LEVEL`."""
    name = blocks.name(block)
    if name == liquid:
        return SOURCE_LEVEL
    if blocks.waterlogs(block) == blocks[liquid]:
        return int(blocks.properties(block)[WATER])
    source, level = split_level(name)
    return level if source == liquid else 0
